//go:build !race

package contextexec_test

// scaleDivisor divides the sizes of the large tests under the race detector only.
const scaleDivisor = 1
