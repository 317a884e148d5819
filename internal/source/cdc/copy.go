package cdc

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/source"
	"freshet/internal/source/postgres"
)

// A copy runs beside the stream, and needs no slot of its own.
//
// The table is published first. The transactions that were writing it by then may be left out of the log, so the copy
// waits for them. It then reads the table in one snapshot. From the moment that this is taken, the session keeps those
// changes to the table that the snapshot does not see. At the end the copy marks the log. Once the stream has passed the
// mark, it has passed all that the snapshot sees, and the rows with the changes that were kept are the table as it is at
// the stream's position. They are staged as one full load, and the table is in step.

// copying is one attempt. The session's goroutine owns it, but for the progress.
type copying struct {
	abandon  func()
	progress *progress
	snapshot *snapshot // nil before it is taken
	standing standing  // that the table will have
	rows     []*backlog
	mark     pglogrepl.LSN // 0 before the rows are read
	doneAt   time.Time
}

// progress is what others may know of a copy.
type progress struct {
	rows, expected atomic.Int64
	waiting        atomic.Pointer[string]
}

var errChanged = errors.New("the table has changed since the last look")

// copier is the goroutine of one attempt.
type copier struct {
	session     *session
	table       *table // only for what does not change, except within session.call
	copying     *copying
	shape       *shape
	publication string
	withRows    bool
}

func (s *session) beginCopy(ctx context.Context, t *table) {
	ctx, abandon := context.WithCancel(ctx)
	t.copying = &copying{abandon: abandon, progress: &progress{}}
	c := &copier{session: s, table: t, copying: t.copying, shape: t.shape, publication: s.publications[t.shape.OID], withRows: t.needsRows()}
	s.copiers.Go(func() {
		rows, mark, err := c.run(ctx)
		_ = s.call(ctx, func(ctx context.Context) error { // it fails only if this is abandoned
			if t.copying != c.copying {
				return nil
			}
			t.copying.rows, rows = rows, nil // from here on only the session may touch them
			return c.end(ctx, mark, err)
		})
		_ = clearAll(ctx, rows) // what is left goes when the project is next opened
	})
}

// endCopy gives up whatever of the table's copy has not been staged.
func (t *table) endCopy(ctx context.Context) error {
	c := t.copying
	if t.copying = nil; c == nil {
		return nil
	}
	c.abandon()
	return clearAll(ctx, c.rows)
}

// end runs in the session.
func (c *copier) end(ctx context.Context, mark pglogrepl.LSN, err error) error {
	const retryAfter = 5 * time.Second
	switch t := c.table; {
	case errors.Is(err, errChanged):
		c.session.lookedAt, t.shape = time.Time{}, nil
	case err != nil:
		t.trouble, t.retryAt = err, time.Now().Add(retryAfter)
	default:
		t.copying.mark, t.copying.doneAt = mark, time.Now()
		return nil
	}
	return c.session.fallOut(ctx, c.table, "")
}

func (c *copier) run(ctx context.Context) (rows []*backlog, mark pglogrepl.LSN, err error) {
	if err := c.publish(ctx); err != nil {
		return nil, 0, err
	}
	err = c.session.pool.with(ctx, func(conn *pgx.Conn) (err error) {
		if err := c.enterSnapshot(ctx, conn); err != nil {
			return err
		}
		if c.withRows {
			rows, err = c.readRows(ctx, conn)
		}
		if err == nil {
			_, err = conn.Exec(ctx, "commit")
		}
		if err == nil {
			mark, err = markLog(ctx, conn)
		}
		return err
	})
	return rows, mark, err
}

// enterSnapshot begins the transaction in which the table is read.
func (c *copier) enterSnapshot(ctx context.Context, conn *pgx.Conn) error {
	for {
		// The lock comes first, since an older snapshot finds a table empty that has been truncated or rewritten.
		c.waitFor("a lock on the table")
		begin := "begin isolation level repeatable read read only; lock table " + c.shape.rows() + " in access share mode"
		if err := conn.PgConn().Exec(ctx, begin).Close(); err != nil {
			return err
		}
		c.waitFor("")
		var taken bool
		var failure error
		err := c.session.call(ctx, func(context.Context) error {
			taken, failure = c.takeSnapshot(ctx, conn)
			return nil
		})
		if err = errors.Join(err, failure); err != nil || taken {
			return err
		} else if _, err := conn.Exec(ctx, "rollback; select pg_sleep(0.01)"); err != nil {
			return err
		}
	}
}

// takeSnapshot runs in the session, between two transactions. It reports false if the snapshot misses one that has passed.
func (c *copier) takeSnapshot(ctx context.Context, conn *pgx.Conn) (bool, error) {
	s, t := c.session, c.table
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	taken, err := takeSnapshot(ctx, conn)
	if err != nil || slices.ContainsFunc(s.unseen, func(xid uint32) bool { return !taken.sees(xid) }) {
		return false, err
	}
	shapes, err := readShapes(ctx, conn, []uint32{c.shape.OID}, s.names.publications())
	now := shapes[c.shape.OID]
	if err != nil {
		return false, err
	} else if !isAsBound(s.Connection(), now, t.Spec.Pull.Found) || now.Published[c.publication] != c.shape.Published[c.publication] {
		return false, errChanged
	}
	t.trouble, c.copying.snapshot = nil, &taken
	c.copying.standing = standing{Shape: now, Takes: t.takes, Had: t.standing.having(t.takes), Masked: t.standing.masked(), HasAllRows: c.withRows}
	return true, nil
}

func (c *copier) waitFor(what string) { c.copying.progress.waiting.Store(&what) }

// explainCopy words the failure of a copy, which is tried again.
func explainCopy(err error) *source.Blocked {
	blocked := &source.Blocked{Cause: "its table cannot be copied: " + err.Error(), Remedy: "it is tried again by itself"}
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == postgres.InsufficientPrivilege {
		blocked.Cause, blocked.Remedy = "its table cannot be copied: "+refused.Message, "for the statement that mends it: freshet check"
	}
	return blocked
}

// isCopying reports whether any table is being read, or has been and is not staged yet.
func (s *session) isCopying() bool {
	return slices.ContainsFunc(s.tables, func(t *table) bool { return t.copying != nil && t.copying.snapshot != nil })
}

// finishedCopies gives the tables that can be staged now. They wait a little for the others, so that a small database
// appears all at once.
func (s *session) finishedCopies() (finished []*table) {
	const longestWait = 5 * time.Second
	all, overdue := true, false
	for _, t := range s.tables {
		switch c := t.copying; {
		case c == nil:
		case c.mark == 0 || c.mark > s.reached:
			all = false
		default:
			finished, overdue = append(finished, t), overdue || time.Since(c.doneAt) > longestWait
		}
	}
	if !all && !overdue {
		return nil
	}
	return finished
}
