package control

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Reader runs queries, with parameters written $1, $2 and so on. The warehouse's connections are Readers too.
type Reader interface {
	Query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Tx is a transaction that may write. Exec gives the number of rows that the statement changed.
type Tx interface {
	Reader
	Exec(ctx context.Context, statement string, args ...any) (int64, error)
}

// Statement is a query with its parameters.
type Statement struct {
	from  Reader
	query string
	args  []any
}

// Select prepares to read from a query.
func Select(from Reader, query string, args ...any) Statement { return Statement{from, query, args} }

// Each calls visit for every row.
func (s Statement) Each(ctx context.Context, visit func(*sql.Rows) error) error {
	rows, err := s.from.Query(ctx, s.query, s.args...)
	if err != nil {
		return explainSQLite(err)
	}
	defer func() { _ = rows.Close() }() // Err reports whatever Close would
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return explainSQLite(rows.Err())
}

// Into scans the query's only row. It returns sql.ErrNoRows if there is none.
func (s Statement) Into(ctx context.Context, targets ...any) error {
	found, err := s.Find(ctx, targets...)
	if err == nil && !found {
		return sql.ErrNoRows
	}
	return err
}

// Find scans the query's only row, if there is one.
func (s Statement) Find(ctx context.Context, targets ...any) (found bool, err error) {
	err = s.Each(ctx, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(targets...)
	})
	return found, err
}

// Collect scans every row into a T. The function targets says where in a T the columns go.
func Collect[T any](ctx context.Context, s Statement, targets func(*T) []any) ([]T, error) {
	all := []T{}
	err := s.Each(ctx, func(rows *sql.Rows) error {
		var one T
		if err := rows.Scan(targets(&one)...); err != nil {
			return err
		}
		all = append(all, one)
		return nil
	})
	return all, err
}

// Times are stored as microseconds since 1970, which all three databases hold and compare alike.

// Now is the time as precisely as it is stored.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Time is the scan target for a stored time. NULL gives the zero time.
func Time(target *time.Time) sql.Scanner { return timeTarget{target} }

type timeTarget struct{ *time.Time }

func (t timeTarget) Scan(value any) error {
	switch micros := value.(type) {
	case nil:
		*t.Time = time.Time{}
	case int64:
		*t.Time = time.UnixMicro(micros).UTC()
	default:
		return errors.New("a stored time is not a whole number")
	}
	return nil
}
