package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"freshet/internal/problem"
)

// How long a file has to have been left alone. Someone who names a file says that it is complete; one that is merely
// found may have a writer who pauses.
const (
	NamedQuiet = 250 * time.Millisecond
	foundQuiet = 2 * time.Second
)

var errBeingWritten = errors.New("is still being written")

func beingWritten(name string) error {
	return problem.New(problem.Conflict, "%s %w, so nothing of it was staged; load it when it is complete", name, errBeingWritten)
}

// File is an open file that nobody was writing when it was opened.
type File struct {
	file  *os.File
	name  string
	stamp string
	size  int64
}

// Open opens a file once it has been left alone for a time. It waits for that, but not for a writer who goes on.
func Open(ctx context.Context, path, name string, quiet time.Duration) (*File, error) {
	info, err := statFile(path, name)
	if err != nil {
		return nil, err
	}
	opened, err := os.Open(path)
	if err != nil {
		return nil, unopened(name, err)
	}
	f := &File{opened, name, stampOf(info), info.Size()}
	wait := min(quiet-time.Since(info.ModTime()), quiet) // another machine's clock may be ahead
	if isOpenForWriting(opened) {
		wait = quiet
	}
	select {
	case <-time.After(wait):
		err = f.Unchanged()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Content reads the file. What it gives counts only if Unchanged says so afterwards.
func (f *File) Content() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.size) }

// Unchanged fails if the file has been written to since it was opened, or is about to be.
func (f *File) Unchanged() error {
	info, err := f.file.Stat()
	if err == nil && (stampOf(info) != f.stamp || isOpenForWriting(f.file)) {
		return beingWritten(f.name)
	}
	return err
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

func stampOf(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano(), " ", changedAt(info))
}

// CheckNames fails unless each path is that of a regular file.
func CheckNames(paths []string) error {
	for _, path := range paths {
		if _, err := statFile(path, path); err != nil {
			return err
		}
	}
	return nil
}

// statFile comes before opening, which would wait for ever on a pipe.
func statFile(path, name string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, unopened(name, err)
	} else if !info.Mode().IsRegular() {
		return nil, problem.New(problem.Invalid, "%s is a folder, pipe or device; name regular files", name)
	}
	return info, nil
}

func unopened(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return problem.New(problem.NotFound, "there is no file %s", name)
	} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return problem.New(problem.Invalid, "%s cannot be opened: %w", name, err)
}
