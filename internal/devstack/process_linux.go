package devstack

import "syscall"

// dieWithParent covers the ends that run no clean-up: kill -9, a panic, a test's timeout.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
