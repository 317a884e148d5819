package duckdb

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"freshet/internal/sqltext"
)

// scrubSuffix names the folder for the file that takes the database's place. One that a crash has left is no part of the data.
const scrubSuffix = ".scrubbed"

// Scrub implements warehouse.Engine. DuckDB overwrites neither deleted rows nor free blocks, so all that is left is
// copied to a new file. Writers wait meanwhile; readers wait only for the exchange.
func (e *Engine) Scrub(ctx context.Context, _ []string) error {
	if e.options.Path == "" {
		return nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	folder := e.options.Path + scrubSuffix
	copied := filepath.Join(folder, "copy.duckdb")
	err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700))
	if err == nil {
		err = e.withReader(ctx, func(s session) error { return s.copyTo(ctx, copied) })
	}
	if err == nil {
		err = e.exchange(copied)
	}
	return errors.Join(err, os.RemoveAll(folder))
}

func (s session) copyTo(ctx context.Context, path string) error {
	if _, err := s.exec(ctx, "attach "+sqltext.String(path)+" as scrubbed (type duckdb)"); err != nil {
		return err
	}
	_, err := s.exec(ctx, "copy from database warehouse to scrubbed; checkpoint scrubbed")
	_, detachErr := s.exec(context.WithoutCancel(ctx), "detach scrubbed")
	return errors.Join(err, detachErr)
}

// exchange closes the database, and puts another file in its place. The next user opens that.
func (e *Engine) exchange(path string) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.exchanged = make(chan struct{})
	defer func() {
		close(e.exchanged)
		e.exchanged = nil
	}()
	for e.users > 0 {
		e.unused.Wait()
	}
	old := e.current
	if e.current = nil; old == nil {
		return errClosed
	}
	// The checkpoint removes the log, which must never be replayed into the new file.
	if err := errors.Join(old.checkpoint(), old.close()); err != nil {
		return err
	}
	if err := os.RemoveAll(e.options.Path + ".wal"); err != nil {
		return err
	}
	if err := os.Rename(path, e.options.Path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(e.options.Path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// makeWay has a new user wait for an exchange, which overlapping readers would otherwise put off for ever. The wait is
// bounded, because the caller may be one of the users that the exchange waits for. It needs the mutex.
func (e *Engine) makeWay() {
	if exchanged := e.exchanged; exchanged != nil {
		e.mutex.Unlock()
		defer e.mutex.Lock()
		select {
		case <-exchanged:
		case <-time.After(2 * time.Second):
		}
	}
}
