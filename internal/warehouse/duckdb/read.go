package duckdb

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"freshet/internal/control"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// session is a connection whose errors the instance gets to see.
type session struct {
	in   *instance
	conn *sql.Conn
}

func (s session) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	return rows, s.in.notice(err)
}

func (s session) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	changed, err := control.Changed(s.conn.ExecContext(ctx, statement, args...))
	return changed, s.in.notice(err)
}

// Read implements warehouse.Engine. Work must not wait for a Write, which may be waiting for it: see checkpoint.go.
func (e *Engine) Read(ctx context.Context, work func(control.Reader) error) error {
	if warehouse.IsLongRead(ctx) {
		e.longReads.Add(1)
		defer e.longReads.Add(-1)
	}
	return e.withReader(ctx, func(s session) error {
		begin, end := "begin transaction read only", "rollback"
		if zone := warehouse.ZoneOf(ctx); zone != "" {
			const set = "; set session TimeZone = " // RESET would give the machine's zone, not the project's
			begin, end = begin+set+sqltext.String(zone), end+set+sqltext.String(e.options.Zone.String())
		}
		defer func() {
			if _, err := s.exec(context.WithoutCancel(ctx), end); err != nil {
				_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // which makes the pool drop it
			}
		}()
		if _, err := s.exec(ctx, begin); err != nil {
			return err
		}
		return work(s)
	})
}

func (e *Engine) withReader(ctx context.Context, work func(session) error) error {
	in, err := e.acquire(ctx)
	if err != nil {
		return err
	}
	defer e.release()
	defer e.readers.leave(e.readers.enter())
	conn, err := in.pool.Conn(ctx)
	if err != nil {
		return in.notice(err)
	}
	defer func() { _ = conn.Close() }() // it fails only if the connection was dropped already
	return work(session{in, conn})
}
