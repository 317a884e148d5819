package export

import (
	"errors"
	"os"

	"freshet/internal/problem"
)

// NewSpool makes a file for what is too large for memory. It has no name, so nobody else can open it, and its space is
// free again however the process ends.
func NewSpool(folder string) (*os.File, error) {
	file, err := os.CreateTemp(folder, "spool-")
	if err != nil {
		return nil, ExplainSpool(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ExplainSpool says what to do if an error is that a spool has filled the disk.
func ExplainSpool(err error) error {
	if problem.IsNoRoom(err) {
		return problem.New(problem.Unavailable, "the disk with the data folder has no room for a temporary copy; free some space and try again")
	}
	return err
}
