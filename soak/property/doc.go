// Package property holds ctxpool's property tests. They compare a pool with a model step by
// step, run task trees on a fake clock, and run the soak's rounds. They shrink a failure to a
// small one, and take -rapid.checks and -rapid.seed, where 0 is a random seed.
package property
