package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// publish makes sure that the log has every change to the table by a transaction that has not ended when this returns.
// None of its locks keeps anyone from writing.
func (c *copier) publish(ctx context.Context) error {
	s := c.session
	if c.shape.Published[c.publication] == 0 {
		c.waitFor("a lock on the table")
		if err := s.pool.with(ctx, func(conn *pgx.Conn) error { return c.addToPublication(ctx, conn) }); err != nil {
			return err
		}
	}
	// One that is prepared while it is waited for goes on under another name.
	for range 2 {
		if err := c.awaitWriters(ctx); err != nil {
			return err
		}
	}
	c.waitFor("its turn")
	// Before the minor releases of May 2025, decoding such a writer could leave the server believing that the table is not
	// published. Any change to a publication makes it look again.
	return s.pool.with(ctx, func(conn *pgx.Conn) error {
		s.altering.Lock() // two at once would fail
		defer s.altering.Unlock()
		_, err := conn.Exec(ctx, "alter publication "+c.publication+" set (publish_via_partition_root = true)")
		return err
	})
}

func (c *copier) addToPublication(ctx context.Context, conn *pgx.Conn) error {
	// Under the lock that publishing takes, the table keeps its key. No other is taken first: holding that while waiting
	// would deadlock with a migration that indexes the table and then alters it.
	if _, err := conn.Exec(ctx, "begin"); err != nil {
		return err
	}
	read := func() (*shape, error) {
		shapes, err := readShapes(ctx, conn, []uint32{c.shape.OID}, c.session.names.publications())
		if now := shapes[c.shape.OID]; err != nil || isAsBound(c.session.Connection(), now, c.table.Spec.Pull.Found) {
			return now, err
		}
		return nil, errChanged
	}
	now, err := read()
	if err == nil && now.Published[c.publication] == 0 {
		if _, err = conn.Exec(ctx, fmt.Sprintf("alter publication %s add table only %s", c.publication, now.quoted())); err == nil {
			now, err = read()
		} else if isDuplicate(err) { // another source of the table was quicker
			return errChanged
		}
	}
	if err == nil {
		c.shape = now
		_, err = conn.Exec(ctx, "commit")
	}
	return err
}

// awaitWriters returns once the transactions have ended that are writing the table now.
func (c *copier) awaitWriters(ctx context.Context) error {
	type writer struct {
		Transaction string
		Process     int32
	}
	var awaited []writer
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := c.session.pool.with(ctx, func(conn *pgx.Conn) error {
			rows, _ := conn.Query(ctx, statements.Render("writers", nil), []uint32{c.shape.OID}) // the rows have the error
			now, err := pgx.CollectRows(rows, pgx.RowToStructByPos[writer])
			awaited = slices.DeleteFunc(now, func(w writer) bool { return awaited != nil && !slices.Contains(awaited, w) })
			return err
		})
		switch {
		case err != nil || len(awaited) == 0:
			return err
		case awaited[0].Process == 0:
			c.waitFor("a prepared transaction that has written the table (see pg_prepared_xacts)")
		default:
			c.waitFor(fmt.Sprintf("the open transaction of process %d, which has written the table", awaited[0].Process))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func isDuplicate(err error) bool {
	refused, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refused.Code == "42710" || refused.Code == "23505")
}
