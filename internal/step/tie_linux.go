package step

import "syscall"

// tiedToParent has a command end when Freshet is killed, so that it does not run beside its own repetition.
func tiedToParent(attributes *syscall.SysProcAttr) *syscall.SysProcAttr {
	attributes.Pdeathsig = syscall.SIGKILL
	return attributes
}
