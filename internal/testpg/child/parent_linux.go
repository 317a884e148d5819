package child

import "syscall"

// dieWithParent covers the endings in which the parent cannot clean up: a panic, a test timeout, SIGKILL.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
