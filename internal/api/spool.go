package api

import (
	"errors"
	"os"
	"syscall"

	"freshet/internal/problem"
)

// spooling lends out a file in the data folder, for what is too large for memory. The file has no name, so nobody else
// can open it, and its space is free again however the process ends.
func (s *server) spooling(use func(*os.File) error) error {
	file, err := os.CreateTemp(s.SpoolDir, "spool-")
	if err == nil {
		defer func() { _ = file.Close() }() // nothing in it has to last
		if err = os.Remove(file.Name()); err == nil {
			err = use(file)
		}
	}
	if errors.Is(err, syscall.ENOSPC) {
		return problem.New(problem.Unavailable, "the disk with the data folder has no room for a temporary copy; free some space and try again")
	}
	return err
}
