package control

import (
	"context"
	"fmt"
	"io/fs"

	"freshet/internal/problem"
)

const scriptNames = "migrations/*.sql"

// CheckFormat fails unless Migrate would have nothing to do.
func CheckFormat(ctx context.Context, from Reader, table string, files fs.FS) error {
	scripts, err := fs.Glob(files, scriptNames)
	if err != nil {
		return err
	}
	return Select(from, "select true from "+table+" having max(version) = $1", len(scripts)).Into(ctx, new(bool))
}

// Migrate brings stored data to this release's format. The format's version is the number of .sql files under
// migrations/ that have been run, in name order; it is kept in the given table. All of it happens in tx or none.
func Migrate(ctx context.Context, tx Tx, table string, files fs.FS) error {
	scripts, err := fs.Glob(files, scriptNames)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "create table if not exists "+table+" (version integer not null)"); err != nil {
		return err
	}
	var stored int
	if err := Select(tx, "select coalesce(max(version), 0) from "+table).Into(ctx, &stored); err != nil {
		return err
	}
	if stored > len(scripts) {
		return problem.New(problem.Conflict, "the data has format version %d, and this release reads up to version %d; "+
			"run the release that wrote it, or a later one", stored, len(scripts))
	}
	for version := stored + 1; version <= len(scripts); version++ {
		script, err := fs.ReadFile(files, scripts[version-1])
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, string(script)); err != nil {
			return fmt.Errorf("migrating to format version %d: %w", version, err)
		}
		if _, err := tx.Exec(ctx, "insert into "+table+" values ($1)", version); err != nil {
			return err
		}
	}
	return nil
}
