package control

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/mattn/go-sqlite3"

	"freshet/internal/problem"
)

func init() {
	// The page size can be set only before the journal mode, which rules out the connection string for both. Packages
	// are large, and go in twice as fast with these pages as with the default ones.
	const settings = `pragma page_size = 16384; pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on;
		pragma wal_autocheckpoint = 1000; pragma journal_size_limit = 67108864; pragma secure_delete = fast`
	sql.Register("freshet-sqlite", &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(settings, nil)
		return err
	}})
}

// OpenSQLite opens or creates the control database in the file with this absolute path.
func OpenSQLite(ctx context.Context, path string) (*DB, error) {
	address := (&url.URL{Scheme: "file", Path: path}).String() + "?_busy_timeout=30000&_stmt_cache_size=64"
	writer, err := sql.Open("freshet-sqlite", address+"&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1) // writers queue here, which is fairer and quicker than SQLite's busy handler
	reader, err := sql.Open("freshet-sqlite", address)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader.SetMaxOpenConns(8)
	reader.SetMaxIdleConns(8)
	db := &DB{writer: writer, reader: reader, adapt: numberParameters, explain: explainSQLite, scrub: scrubSQLite, tablesWith: sqliteTablesWith}
	if db, err = db.prepare(ctx); err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return db, nil
}

// numberParameters is needed because SQLite takes $2 for a name, and numbers names as they first appear.
func numberParameters(statement string) string { return strings.ReplaceAll(statement, "$", "?") }

func explainSQLite(err error) error {
	switch failure, ok := errors.AsType[sqlite3.Error](err); {
	case !ok:
		return err
	case failure.Code == sqlite3.ErrFull, problem.IsNoRoom(failure.SystemErrno):
		return problem.ErrDiskFull
	case failure.Code == sqlite3.ErrCorrupt, failure.Code == sqlite3.ErrNotADB:
		return fmt.Errorf("control.sqlite is damaged (%s); restore the data from a backup", failure.Error())
	default:
		return err
	}
}
