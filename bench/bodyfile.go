package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// A bodyFile hands bodies to an embedded engine's own JSON reader. Each is removed before it reaches the disk.
type bodyFile struct{ path string }

func newBodyFile(dir string) bodyFile { return bodyFile{filepath.Join(dir, "body.ndjson")} }

// literal is the path in SQL.
func (f bodyFile) literal() string { return "'" + strings.ReplaceAll(f.path, "'", "''") + "'" }

// holding runs read while the file holds the body.
func (f bodyFile) holding(body []byte, read func() error) error {
	if err := os.WriteFile(f.path, body, 0o600); err != nil {
		return err
	}
	return errors.Join(read(), os.Remove(f.path))
}
