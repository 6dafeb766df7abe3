// Package manual tests the docs. It checks that every Go sample is compiled
// somewhere in the repository and that every relative link has a target, and it
// measures the figures of docs/shared-pool.md in virtual time.
package manual
