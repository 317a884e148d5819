package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"freshet/internal/control"
)

// session is a connection in a transaction.
type session struct{ conn *sql.Conn }

// within runs work after the statements that begin a transaction, and rolls back unless work has committed.
func within(ctx context.Context, pool *sql.DB, begin string, work func(session) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return control.ExplainPostgres(err)
	}
	s := session{conn}
	defer s.end(ctx)
	if _, err = s.Exec(ctx, begin); err == nil {
		err = work(s)
	}
	return control.ExplainPostgres(explainWorker(err))
}

// end returns the connection to its pool, or drops it if it cannot be rolled back. Either way the transaction is over.
func (s session) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = s.raw(func(conn *pgx.Conn) error {
		if conn.PgConn().TxStatus() != 'I' && conn.PgConn().Exec(ctx, "rollback").Close() != nil || conn.IsClosed() {
			return driver.ErrBadConn
		}
		return nil
	})
	_ = s.conn.Close()
}

func (s session) raw(use func(*pgx.Conn) error) error {
	return s.conn.Raw(func(conn any) error { return use(conn.(*stdlib.Conn).Conn()) })
}

func (s session) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err() // the driver may report only a bad connection
	}
	return rows, err
}

func (s session) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	tag, err := s.run(ctx, statement, args...)
	return tag.RowsAffected(), err
}

func (s session) run(ctx context.Context, statement string, args ...any) (tag pgconn.CommandTag, err error) {
	err = s.raw(func(conn *pgx.Conn) error {
		if len(args) == 0 {
			tag, err = conn.Exec(ctx, statement) // which takes a script
			return err
		}
		var encoded pgx.ExtendedQueryBuilder
		if err := encoded.Build(conn.TypeMap(), nil, args); err != nil {
			return err
		}
		types := make([]uint32, len(args))
		for i, arg := range args {
			types[i] = parameterType(arg)
		}
		result := conn.PgConn().ExecParams(ctx, statement, encoded.ParamValues, types, encoded.ParamFormats, nil)
		tag, err = result.Close()
		return err
	})
	return tag, err
}

// parameterType is the type that the value would have as a constant. Left to itself, PostgreSQL takes a parameter for
// text wherever nothing next to it has a type.
func parameterType(value any) uint32 {
	switch value := value.(type) {
	case bool:
		return pgtype.BoolOID
	case int:
		return parameterType(int64(value))
	case int64:
		if value < math.MinInt32 || value > math.MaxInt32 {
			return pgtype.Int8OID
		}
		return pgtype.Int4OID
	default:
		return 0
	}
}

// pipeline runs statements in one round trip, up to the first that fails. Unlike a script, each is parsed only when
// its turn comes, and none can be more than one statement.
func (s session) pipeline(ctx context.Context, statements ...string) (results []*pgconn.Result, err error) {
	var batch pgconn.Batch
	for _, statement := range statements {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	err = s.raw(func(conn *pgx.Conn) error {
		results, err = conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
		return err
	})
	return results, err
}
