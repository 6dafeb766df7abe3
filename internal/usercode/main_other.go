//go:build !linux

package usercode

// isOnMainOSThread cannot detect the main OS thread, as only Linux exposes it without cgo.
func isOnMainOSThread() bool { return false }
