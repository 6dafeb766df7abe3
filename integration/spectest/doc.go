// Package spectest tests factory.Spec against real YAML and TOML libraries. It
// is in this module so that they stay out of ctxpool's go.mod.
package spectest
