// Package postgres is what cdc and poll have in common in reading PostgreSQL. Both take values as text, in the one
// notation that Connect asks for.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/problem"
	"freshet/internal/source"
)

// The server's, the database's and the role's own settings must not change how a value is written.
const settings = `set datestyle = iso; set intervalstyle = postgres; set extra_float_digits = 3; set bytea_output = hex;
	set lc_monetary = 'C'; set client_encoding = utf8; set standard_conforming_strings = on;
	set statement_timeout = 0; set idle_in_transaction_session_timeout = 0`

// Connect opens a connection, after adjust has seen its configuration.
func Connect(ctx context.Context, url string, adjust func(*pgconn.Config)) (*pgx.Conn, error) {
	const patience = 15 * time.Second
	config, err := pgx.ParseConfig(url)
	if err != nil { // it may quote the password
		return nil, &source.Blocked{
			Cause:  "its url is not one like postgres://USER:PASSWORD@HOST/DATABASE, or names a file that cannot be read",
			Remedy: "write characters such as @, / and # in a password as %40, %2F and %23",
		}
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, patience)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "freshet")
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may stand in between
	if adjust != nil {
		adjust(&config.Config)
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, problem.New(problem.Unavailable, "connecting to the database: %s", firstCause(err))
	}
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout) // a pooler lets clients in before it has a server for them
	defer cancel()
	if err := conn.PgConn().Exec(ctx, settings).Close(); err != nil {
		Close(conn)
		return nil, Explain(err)
	}
	return conn, nil
}

// firstCause leaves out the driver's list of attempts, and the names of the user and the database.
func firstCause(err error) string {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refused.Message
	} else if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Error()
	}
	cause, _, _ := strings.Cut(cmp.Or(errors.Unwrap(err), err).Error(), "\n")
	return cause
}

// Close ends a connection, whatever has become of the context that it was used with.
func Close(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // there is nothing left to lose
}

// Explain makes a problem of kind Unavailable of an error that says nothing about the statement.
func Explain(err error) error {
	refused, isRefusal := errors.AsType[*pgconn.PgError](err)
	_, isNetwork := errors.AsType[net.Error](err)
	// The classes are: connection, rollback, resources, an object in use, the operator.
	passing := func(code string) bool { return strings.HasPrefix(refused.Code, code) }
	switch {
	case err == nil || problem.KindOf(err) != problem.Internal:
		return err
	case isRefusal && slices.ContainsFunc([]string{"08", "40", "53", "55006", "55P03", "57"}, passing):
		return problem.New(problem.Unavailable, "the database says: %w", err)
	case errors.Is(err, context.DeadlineExceeded):
		return problem.New(problem.Unavailable, "the database does not answer: %w", err)
	case !isRefusal && (isNetwork || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed)):
		return problem.New(problem.Unavailable, "the connection to the database was lost: %w", err)
	default:
		return err
	}
}
