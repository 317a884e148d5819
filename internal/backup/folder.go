package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/zstd"

	"freshet/internal/problem"
	"freshet/internal/record"
)

// Folder is a backup that has been found complete and undamaged.
type Folder struct {
	*Manifest
	dir string
}

// Open reads all of a backup, and refuses one that is incomplete or damaged.
func Open(ctx context.Context, dir string) (*Folder, error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if _, absent := os.Stat(dir); errors.Is(absent, fs.ErrNotExist) {
		return nil, problem.New(problem.NotFound, "there is no folder %s", dir)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.Invalid, "%s has no %s, so it is not a backup, or one that was not finished; use another", dir, manifestFile)
	} else if err != nil {
		return nil, err
	}
	f := &Folder{dir: dir}
	if f.Manifest, err = decodeManifest(text); errors.Is(err, errLater) {
		return nil, problem.New(problem.Conflict, "the backup in %s cannot be read: %w", dir, err)
	} else if err != nil {
		return nil, f.damaged(err)
	}
	return f, f.verify(ctx)
}

func (f *Folder) damaged(cause error) error {
	return problem.New(problem.Invalid, "the backup in %s is damaged: %w; use another copy of it, or another backup", f.dir, cause)
}

func (f *Folder) verify(ctx context.Context) error {
	for _, t := range f.Tables {
		for _, part := range t.Parts {
			if _, err := f.read(part); err != nil {
				return err
			} else if ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return nil
}

func (f *Folder) read(part Part) ([]byte, error) {
	if !partName.MatchString(part.File) {
		return nil, f.damaged(fmt.Errorf("%q is not the name of a part", part.File))
	}
	content, err := os.ReadFile(filepath.Join(f.dir, part.File))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, f.damaged(errors.New(part.File + " is missing"))
	case err != nil:
		return nil, err
	case len(content) != part.Size:
		return nil, f.damaged(fmt.Errorf("%s has %d bytes, and should have %d", part.File, len(content), part.Size))
	case checksum(content) != part.SHA256:
		return nil, f.damaged(errors.New(part.File + " does not match its checksum"))
	default:
		return content, nil
	}
}

// Batch gives the rows of a part.
func (f *Folder) Batch(t Table, part Part) (batch record.Batch, _ error) {
	content, err := f.read(part)
	if err != nil {
		return batch, err
	}
	if content, err = zstd.DecodeTo(nil, content); err == nil {
		batch, err = record.DecodeBatch(content, t.batchColumns())
	}
	if err != nil {
		return batch, f.damaged(fmt.Errorf("%s: %w", part.File, err))
	}
	return batch, nil
}

// Save makes a new or empty folder a backup, from the stream that Take writes. It opens that only once it has the
// folder. If it fails, it removes what it has written.
func Save(ctx context.Context, dir string, open func() (io.ReadCloser, error)) (_ *Folder, err error) {
	s := &saving{Folder: Folder{dir: dir}}
	if entries, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) {
		s.made = []string{dir}
	} else if err != nil {
		return nil, err
	} else if len(entries) > 0 {
		return nil, problem.New(problem.Conflict, "%s is not empty; give each backup a new folder", dir)
	}
	defer func() {
		for i := len(s.made) - 1; err != nil && i >= 0; i-- {
			_ = os.Remove(s.made[i]) // without a manifest, whatever stays is taken for no backup
		}
	}()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	} else if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // it is a folder
		return nil, err
	}
	stream, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }() // the manifest has said that all is there
	if err := s.unpack(ctx, tar.NewReader(stream)); err != nil {
		return nil, fmt.Errorf("no backup was made: %w", err)
	}
	_, _ = io.Copy(io.Discard, stream) // or the server would take its last bytes for a failure
	return &s.Folder, nil
}

type saving struct {
	Folder
	made []string
}

func (s *saving) unpack(ctx context.Context, stream *tar.Reader) error {
	for {
		var content []byte
		header, err := stream.Next()
		if err == nil {
			content, err = io.ReadAll(stream)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("the server broke off (%w); see that it is running, and try again", err)
		case header.Name == failureFile:
			return errors.New(string(content))
		case header.Name == manifestFile:
			return s.finish(ctx, content)
		case !partName.MatchString(header.Name):
			return fmt.Errorf("the server sent %q, which is no part of a backup", header.Name)
		}
		if err := s.write(header.Name, content); err != nil {
			return err
		}
	}
}

// write fails if the file exists, as it does when two backups are given one folder.
func (s *saving) write(name string, content []byte) error {
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	s.made = append(s.made, file.Name())
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

// finish writes the manifest once all that it lists is on disk.
func (s *saving) finish(ctx context.Context, manifest []byte) (err error) {
	if s.Manifest, err = decodeManifest(manifest); err != nil {
		return err
	} else if err := errors.Join(s.verify(ctx), syncFolder(s.dir)); err != nil {
		return err
	}
	path := filepath.Join(s.dir, manifestFile)
	s.made = append(s.made, path)
	if err := renameio.WriteFile(path, manifest, 0o600, renameio.WithTempDir(s.dir)); err != nil {
		return err
	}
	if err := syncFolder(filepath.Join(s.dir, "..")); !errors.Is(err, fs.ErrPermission) && err != nil {
		return err
	}
	return syncFolder(s.dir)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
