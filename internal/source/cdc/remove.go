package cdc

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/source/postgres"
	"freshet/internal/staging"
)

// Remains is what a stream has in its database.
type Remains struct {
	Stream, Connection string
	Sources            []string // that have been in step with it, and have not been dropped
	names              names
}

// AllRemains lists the streams that have a slot, given what their names start with.
func AllRemains(ctx context.Context, log *staging.Staging, secret []byte, prefix string) ([]Remains, error) {
	query := control.Select(log.Reader(), "select name from streams where name like $1 order by name", prefix+"%")
	all, err := control.Collect(ctx, query, func(r *Remains) []any { return []any{&r.Stream} })
	for i := 0; i < len(all) && err == nil; i++ {
		r := &all[i]
		r.Connection = r.Stream[len(prefix):]
		r.names = namesOf(secret, r.Connection)
		query := control.Select(log.Reader(), "select source from captured_tables where stream = $1", r.Stream)
		r.Sources, err = control.Collect(ctx, query, func(name *string) []any { return []any{name} })
	}
	return all, err
}

// Slot is the name of the replication slot.
func (r Remains) Slot() string { return r.names.slot }

// ByHand is the statements that remove the remains.
func (r Remains) ByHand() string {
	return fmt.Sprintf("select pg_drop_replication_slot('%s'); %s", r.names.slot, r.names.dropPublications())
}

// Remove takes the slot and the publications out of the database. Nothing may be reading the stream.
func (r Remains) Remove(ctx context.Context, url string) error {
	conn, err := connect(ctx, url, nil)
	if err != nil {
		return err
	}
	defer postgres.Close(conn)
	// The server may not have noticed yet that the last session has ended.
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := postgres.Explain(removeSlot(ctx, conn, r.names))
		if problem.KindOf(err) != problem.Unavailable {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(5*time.Second))
	return backoff.LastError(err)
}

// Forget removes the stream's position. If it is read again, it begins with a copy of each table.
func (r Remains) Forget(ctx context.Context, log *staging.Staging) error {
	return log.EndStream(ctx, r.Stream, func(w *staging.Writer) error {
		return leaveBehind(ctx, w, r.Stream, "its connection was dropped", func(string) bool { return true })
	})
}
