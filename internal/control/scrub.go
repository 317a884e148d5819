package control

import (
	"context"
	"errors"
	"strings"
)

// Scrub makes sure that what has been deleted from some tables is in none of the database's own files.
func (db *DB) Scrub(ctx context.Context, tables ...string) error { return db.scrub(ctx, db, tables) }

func scrubPostgres(ctx context.Context, db *DB, tables []string) error {
	_, err := db.writer.ExecContext(ctx, Rewrite(tables))
	return db.explain(err)
}

// Rewrite is PostgreSQL's statement that writes tables anew, and forgets the values that it had sampled from them.
func Rewrite(tables []string) string { return "vacuum (full, analyze) " + strings.Join(tables, ", ") }

// scrubSQLite overwrites the free pages, by filling them all. SQLite clears what it deletes within a page (secure_delete).
// Unlike VACUUM, this lets pushes go on.
func scrubSQLite(ctx context.Context, db *DB, _ []string) error {
	for free := int64(1); free > 0; {
		err := db.Write(ctx, func(tx Tx) error {
			if _, err := tx.Exec(ctx, "create table if not exists scrubbing (zeros blob)"); err != nil {
				return err
			}
			const fill = "insert into scrubbing select zeroblob(min(freelist_count + 1, 2048) * page_size) from pragma_freelist_count, pragma_page_size"
			if _, err := tx.Exec(ctx, fill); err != nil {
				return err
			}
			return Select(tx, "pragma freelist_count").Into(ctx, &free)
		})
		if err != nil {
			return err
		}
	}
	if _, err := db.writer.ExecContext(ctx, "drop table scrubbing"); err != nil {
		return db.explain(err)
	}
	var busy, frames, moved int
	err := db.writer.QueryRowContext(ctx, "pragma wal_checkpoint(truncate)").Scan(&busy, &frames, &moved)
	if err == nil && busy != 0 {
		err = errors.New("a long read keeps staging's write-ahead log from being emptied")
	}
	return db.explain(err)
}
