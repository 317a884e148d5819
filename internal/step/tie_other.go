//go:build !linux

package step

import "syscall"

// tiedToParent does nothing: only Linux ends a process with its parent.
func tiedToParent(attributes *syscall.SysProcAttr) *syscall.SysProcAttr { return attributes }
