// Package control is the database that holds everything but the stores: SQLite in the data folder, or the warehouse's
// PostgreSQL. It supplies durable transactions and the format's migrations. The packages above own the tables.
package control

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"sync"
)

//go:embed migrations/*.sql
var migrations embed.FS

// DB is the control database.
type DB struct {
	writer, reader *sql.DB
	holders        *sql.DB // of locks; nil for SQLite
	adapt          func(statement string) string
	explain        func(error) error
	scrub          func(context.Context, *DB, []string) error
	tablesWith     string
	backup         sync.RWMutex // SQLite's; see backup.go
	between        Interposer

	// Secret is made with the data and stays with it. It keys the digests of users' values.
	Secret []byte
}

// Query reads outside any transaction.
func (db *DB) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return db.reader.QueryContext(ctx, db.adapt(query), args...)
}

// Write runs work in a transaction, which is on disk when Write returns nil.
func (db *DB) Write(ctx context.Context, work func(Tx) error) error {
	if db.between != nil {
		return db.between(func(work func(Tx) error) error { return db.write(ctx, work) }, work)
	}
	return db.write(ctx, work)
}

func (db *DB) write(ctx context.Context, work func(Tx) error) error {
	tx, err := db.writer.BeginTx(ctx, nil)
	if err != nil {
		return db.explain(err)
	}
	defer func() { _ = tx.Rollback() }() // it does nothing after a commit
	if err := work(transaction{tx, db}); err != nil {
		return db.explain(err)
	}
	return db.explain(tx.Commit())
}

// Close closes the connections.
func (db *DB) Close() (err error) {
	if db.holders != nil {
		err = db.holders.Close()
	}
	return errors.Join(err, db.reader.Close(), db.writer.Close())
}

// prepare migrates a database that has just been opened, and closes it if that fails.
func (db *DB) prepare(ctx context.Context, first ...string) (*DB, error) {
	db.between = InterposerOf(ctx)
	err := db.Write(ctx, func(tx Tx) error {
		for _, statement := range first {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		if err := Migrate(ctx, tx, "control_format", migrations); err != nil {
			return err
		}
		const insert = "insert into settings values ('secret', $1) on conflict do nothing"
		if _, err := tx.Exec(ctx, insert, rand.Text()+rand.Text()); err != nil {
			return err
		}
		return Select(tx, "select value from settings where name = 'secret'").Into(ctx, &db.Secret)
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

type transaction struct {
	tx *sql.Tx
	db *DB
}

func (t transaction) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.tx.QueryContext(ctx, t.db.adapt(query), args...)
}

func (t transaction) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	return Changed(t.tx.ExecContext(ctx, t.db.adapt(statement), args...))
}

// Changed turns what database/sql returns for a statement into what Tx.Exec does.
func Changed(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
