// Package enginetest runs a test on each engine.
package enginetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/internal/control"
	"freshet/internal/testpg"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/duckdb"
	"freshet/internal/warehouse/postgres"
)

// One server serves all tests of a package. It starts when the first of them needs it.
var (
	server      *testpg.Server
	startServer = sync.OnceValue(func() (err error) {
		server, err = testpg.Start(context.Background(), settings...)
		return err
	})
	settings  = []string{"fsync=off", "max_connections=300", "wal_level=logical", "max_replication_slots=50", "max_wal_senders=50"}
	databases atomic.Int64
)

// Main is the TestMain of a package that uses Each.
func Main(m *testing.M) {
	status := m.Run()
	if err := Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stopping PostgreSQL:", err)
		status = 1
	}
	os.Exit(status)
}

// Stop ends the server, for a TestMain that has more to do than Main.
func Stop() (err error) {
	if err = dropCitusDatabases(); server != nil {
		err = errors.Join(err, server.Close())
	}
	if stop := stopOther.Load(); stop != nil {
		err = errors.Join(err, (*stop)())
	}
	return err
}

var stopOther atomic.Pointer[func() error]

// AtStop has Stop end one other server too.
func AtStop(stop func() error) { stopOther.Store(&stop) }

// Site is an empty place for a project's data.
type Site struct {
	Dir string
	URL string // of a PostgreSQL database; empty for the embedded engine
}

// Each runs the subtests duckdb and postgres, or else citus if FRESHET_TEST_CITUS_URL is set.
func Each(t *testing.T, test func(t *testing.T, site Site)) {
	t.Helper()
	if OnCitus() {
		t.Run("citus", func(t *testing.T) { test(t, Citus(t)) })
		return
	}
	t.Run("duckdb", func(t *testing.T) { test(t, Site{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Embedded gives a site for a test in which the engine plays no part, or that is about DuckDB.
func Embedded(t testing.TB) Site {
	t.Helper()
	NotOnCitus(t)
	return Site{Dir: t.TempDir()}
}

// Postgres gives a site with a new database, or skips the test.
func Postgres(t testing.TB) Site {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out PostgreSQL")
	}
	err := startServer()
	if errors.Is(err, testpg.ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	name := fmt.Sprintf("test%d", databases.Add(1))
	must(t, administer("create database "+name))
	t.Cleanup(func() { must(t, administer("drop database "+name+" with (force)")) })
	return Site{Dir: t.TempDir(), URL: server.URL(name)}
}

// Program gives the path of one that belongs to the server, which has to be running.
func Program(name string) string { return server.Program(name) }

// RestartPostgres restarts the server, which all of the package's tests share, with further settings.
func RestartPostgres(t testing.TB, more ...string) {
	t.Helper()
	must(t, server.Restart(t.Context(), slices.Concat(settings, more)...))
}

func administer(statement string) error {
	_, err := run(server.URL("postgres"), statement)
	return err
}

// Engine opens and migrates the site's warehouse, in UTC. It is closed when the test ends, if not before.
func (s Site) Engine(t testing.TB) warehouse.Engine {
	t.Helper()
	return s.EngineIn(t, time.UTC)
}

// EngineIn is Engine with another time zone.
func (s Site) EngineIn(t testing.TB, zone *time.Location) (engine warehouse.Engine) {
	t.Helper()
	var err error
	if s.URL == "" {
		path := filepath.Join(s.Dir, "warehouse.duckdb")
		engine, err = duckdb.Open(t.Context(), duckdb.Options{Path: path, Zone: zone})
	} else {
		engine, err = postgres.Open(t.Context(), s.URL, zone)
	}
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	must(t, warehouse.Migrate(t.Context(), engine))
	return engine
}

// Control opens the site's control database. It is closed when the test ends, if not before.
func (s Site) Control(t testing.TB) (db *control.DB) {
	t.Helper()
	var err error
	if s.URL == "" {
		db, err = control.OpenSQLite(t.Context(), filepath.Join(s.Dir, "control.sqlite"))
	} else {
		db, err = control.OpenPostgres(t.Context(), s.URL)
	}
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
