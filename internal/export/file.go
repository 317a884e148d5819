package export

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"freshet/internal/problem"
)

// WriteFile makes or replaces a file with what write gives, if that succeeds. Nobody ever finds half of it there.
func WriteFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe or a device must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return unwritable(path, err)
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return unwritable(path, err)
	}
	defer func() { _ = file.Cleanup() }() // the error that led here tells more
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func unwritable(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // its path may be the temporary one
	}
	return problem.New(problem.Invalid, "%s cannot be written: %w", path, err)
}
