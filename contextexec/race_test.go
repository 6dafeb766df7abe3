//go:build race

package contextexec_test

// scaleDivisor divides the sizes of the large tests, which the race detector
// slows about tenfold.
const scaleDivisor = 20
