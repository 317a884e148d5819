package database

import (
	"context"
	"sync/atomic"
	"time"

	"freshet/internal/problem"
)

// How long a database may send nothing. TCP notices a machine that is gone, but not a server or a proxy that hangs.
const (
	patienceForFacts = time.Minute
	patienceForRows  = time.Hour // a query may have to read and sort a large table first
)

// silence measures how long a statement has been waiting for its database.
type silence struct {
	heard   atomic.Bool
	seconds atomic.Int64
}

// watch gives a context that ends once the database has been silent for too long. Its cause then says so.
func (s *silence) watch(ctx context.Context, patience time.Duration) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.seconds.Store(0)
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if s.heard.Swap(false) {
				s.seconds.Store(0)
			} else if time.Duration(s.seconds.Add(1))*time.Second >= patience {
				cancel(problem.New(problem.Unavailable, "the database has sent nothing for %s; look there for a lock or a slow query", patience))
			}
		}
	}()
	return ctx, func() { cancel(nil); <-done }
}

// SilentFor says how long the statement that runs has been waiting for the database. Any goroutine may ask.
func (c *Conn) SilentFor() time.Duration {
	return time.Duration(c.silence.seconds.Load()) * time.Second
}
