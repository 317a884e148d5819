// Package sourcetest gives tests real databases to read: PostgreSQL, MariaDB and SQLite.
package sourcetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"freshet/internal/testmariadb"
	"freshet/internal/warehouse/enginetest"
)

// The kinds of database.
const (
	Postgres = "postgres"
	MariaDB  = "mariadb"
	SQLite   = "sqlite"
)

// Database is an empty one, which goes when its test ends.
type Database struct {
	*sql.DB
	Kind, URL string
	t         *testing.T
}

// Each runs a parallel subtest for each kind.
func Each(t *testing.T, test func(t *testing.T, db Database)) {
	t.Helper()
	for _, kind := range []string{Postgres, MariaDB, SQLite} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, kind))
		})
	}
}

// One server serves all tests of a package, and stops with that of enginetest.
var (
	startMariaDB = sync.OnceValues(func() (*testmariadb.Server, error) {
		server, err := testmariadb.Start(context.Background())
		if err == nil {
			enginetest.AtStop(server.Close)
		}
		return server, err
	})
	databases atomic.Int64
)

// New makes a database, or skips the test.
func New(t *testing.T, kind string) Database {
	t.Helper()
	db := Database{Kind: kind, t: t}
	switch kind {
	case Postgres:
		db.URL = enginetest.Postgres(t).URL
		db.DB = db.open("pgx", db.URL)
	case SQLite:
		path := filepath.Join(t.TempDir(), "shop #1.db")
		db.URL, db.DB = "sqlite:"+path, db.open("sqlite3", path+"?_journal_mode=wal&_synchronous=off")
	default:
		if testing.Short() {
			t.Skip("-short leaves out MariaDB")
		}
		server, err := startMariaDB()
		if errors.Is(err, testmariadb.ErrNotInstalled) && os.Getenv("CI") == "" {
			t.Skip(err)
		}
		db.must(err)
		name := fmt.Sprint("test", databases.Add(1))
		db.DB = db.open("mysql", server.DSN(""))
		db.Run("create database %s", name)
		db.URL, db.DB = server.URL(name), db.open("mysql", server.DSN(name))
	}
	db.must(db.Ping())
	return db
}

func (db Database) open(driver, address string) *sql.DB {
	opened, err := sql.Open(driver, address)
	db.must(err)
	db.t.Cleanup(func() { db.must(opened.Close()) })
	return opened
}

// Run runs a script. In it, STAMP is the type of a timestamp without a zone, and NUMBERS(n) a table of i from 1 to n.
func (db Database) Run(format string, args ...any) {
	db.t.Helper()
	stamp, numbers := "datetime(6)", "(select seq as i from seq_1_to_"
	switch db.Kind {
	case Postgres:
		stamp, numbers = "timestamp", "(select generate_series(1, 100000000) as i limit "
	case SQLite:
		numbers = "(with recursive n(i) as (select 1 union all select i + 1 from n) select i from n limit "
	}
	script := strings.NewReplacer(" STAMP", " "+stamp, "NUMBERS(", numbers).Replace(fmt.Sprintf(format, args...))
	if _, err := db.Exec(script); err != nil {
		db.t.Fatalf("%s: %v", script, err)
	}
}

func (db Database) must(err error) {
	db.t.Helper()
	if err != nil {
		db.t.Fatal(err)
	}
}
