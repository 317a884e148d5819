package problem

import (
	"errors"
	"slices"
	"strings"
	"syscall"
)

// ErrDiskFull is for whatever could not be written to the data folder.
var ErrDiskFull = New(Unavailable, "the disk with the data folder is full; free some space and try again")

// noRoom is what a write fails with at the end of a disk, of a quota, and of the size that a file may have.
var noRoom = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}

// IsNoRoom reports whether a write has failed for lack of room.
func IsNoRoom(err error) bool {
	number, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(noRoom, number)
}

// SaysNoRoom is IsNoRoom for a library that gives only the system's words.
func SaysNoRoom(message string) bool {
	message = strings.ReplaceAll(strings.ToLower(message), "disc", "disk") // macOS has a disc quota
	return slices.ContainsFunc(noRoom, func(number syscall.Errno) bool {
		return strings.Contains(message, strings.ReplaceAll(number.Error(), "disc", "disk"))
	})
}
