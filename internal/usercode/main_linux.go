package usercode

import "syscall"

func isOnMainOSThread() bool { return syscall.Gettid() == syscall.Getpid() }
