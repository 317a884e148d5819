package control

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"freshet/internal/problem"
)

// The first key of each of Freshet's advisory locks. They spell "frs" and a number, to keep clear of other programs'.
const (
	lockMigration = 0x66727300 + iota
	LockDefinitions
	LockStore
	lockNamed
)

// OpenPostgres opens or creates the control database in the schema freshet.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := PostgresConfig(url, map[string]string{"search_path": "freshet"})
	if err != nil {
		return nil, err
	}
	holding := config.Copy()
	holding.RuntimeParams["idle_in_transaction_session_timeout"] = "0"
	db := &DB{
		writer: PostgresPool(config, 8), reader: PostgresPool(config, 8), holders: HastyPool(holding, 12),
		adapt: func(statement string) string { return statement }, explain: explainControl, scrub: scrubPostgres, tablesWith: postgresTablesWith,
	}
	// The process is no member yet, so nobody would expel it if it froze here.
	return db.prepare(ctx, "set local idle_in_transaction_session_timeout = '5s'", fmt.Sprintf("select pg_advisory_xact_lock(%d, 0)", lockMigration),
		"create schema if not exists freshet")
}

// The parser's own error quotes the address, and cannot always tell which part of a broken one is the password.
var errAddress = problem.New(problem.Invalid, "the warehouse's address is not valid; write it as "+
	"postgres://user:password@host:5432/database, with signs such as @ and / in the password percent-encoded")

// PostgresConfig reads an address. The settings replace the address's and the server's.
func PostgresConfig(url string, settings map[string]string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	// An @ in these is the end of a password that was cut short, and a failure to connect would show them.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, errAddress
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "freshet"
	}
	maps.Copy(config.RuntimeParams, map[string]string{
		"client_encoding": "UTF8", "standard_conforming_strings": "on", "jit": "off",
		"default_transaction_isolation": "read committed",
	})
	maps.Copy(config.RuntimeParams, settings)
	config.DialFunc = severable(config.DialFunc, config.RuntimeParams["application_name"])
	return config, nil
}

// These depend on the server. A stricter synchronous_commit stays, and pglz would be the slowest step of a push.
const adjustSession = `
	select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
	select set_config(name, 'lz4', false) from pg_settings
	where name = 'default_toast_compression' and 'lz4' = any(enumvals)`

// PostgresPool makes up to size connections as they are needed. Their commits are durable.
func PostgresPool(config *pgx.ConnConfig, size int) *sql.DB {
	pool := stdlib.OpenDB(*config,
		stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, adjustSession)
			return err
		}),
		// For a round trip, no caller is handed a connection that a restart of the server has ended.
		stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return pool
}

// HastyPool is for what need not outlast a crash of the database, and does not wait for its disk.
func HastyPool(config *pgx.ConnConfig, size int) *sql.DB {
	config = config.Copy()
	config.RuntimeParams["synchronous_commit"] = "off"
	pool := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(time.Minute)
	return pool
}

// explainControl knows that the transactions of the control database use no other connection.
func explainControl(err error) error {
	_, broken := errors.AsType[*net.OpError](err)
	if err = ExplainPostgres(err); problem.KindOf(err) == problem.Internal && (broken || errors.Is(err, io.ErrUnexpectedEOF)) {
		return problem.New(problem.Unavailable, "the connection to PostgreSQL was lost: %w", err)
	}
	return err
}

// ExplainPostgres makes a problem of an error that says the server cannot work just now.
func ExplainPostgres(err error) error {
	if problem.KindOf(err) != problem.Internal {
		return err
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return problem.New(problem.Unavailable, "PostgreSQL cannot be reached: %w", err)
	}
	if errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, driver.ErrBadConn) {
		return problem.New(problem.Unavailable, "the connection to PostgreSQL was lost: %w", err)
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case failure.Code == "53100":
			return problem.New(problem.Unavailable, "PostgreSQL's disk is full; free some space and try again")
		case strings.HasPrefix(failure.Code, "57P"):
			return problem.New(problem.Unavailable, "PostgreSQL ended the connection: %w", err)
		}
	}
	return err
}
