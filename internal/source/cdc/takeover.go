package cdc

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/problem"
	"freshet/internal/staging"
)

// A stream's last owner may be frozen or cut off, with the slot in use and locks on tables. Its database cannot tell that
// from a slow reader. So where there can be several servers, a session's connections bear its name, and the next ends them.

func (r *Reader) newSessionName() string {
	if !r.Staging.Member.DB.IsShared() {
		return ""
	}
	return r.names.slot + " " + rand.Text()[:8]
}

// identify adjusts the configuration of one of the session's connections.
func (s *session) identify(config *pgconn.Config) {
	if s.label != "" {
		config.RuntimeParams["application_name"] = s.label
	}
}

func (s *session) connect(ctx context.Context) (*pgx.Conn, error) {
	return connect(ctx, s.Connection().URL, s.identify)
}

// takeOver returns once no earlier session of the stream has a connection left.
func (s *session) takeOver(ctx context.Context) error {
	const earlier = "from pg_stat_activity where starts_with(application_name, $1) and application_name <> $2 and usename = session_user"
	for deadline := time.Now().Add(5 * time.Second); s.label != ""; time.Sleep(10 * time.Millisecond) {
		var processes []int32
		err := s.catalog.QueryRow(ctx, "select array_agg(pid) "+earlier, s.names.slot+" ", s.label).Scan(&processes)
		if err != nil || len(processes) == 0 {
			return err
		} else if time.Now().After(deadline) {
			return problem.New(problem.Unavailable, "process %d of the database still reads connection %q, and does not end", processes[0], s.Connection().Name)
		}
		// The fence comes after the listing, so that an owner which has been replaced never ends its successor.
		if err := s.Staging.Write(ctx, s.name(), func(*staging.Writer) error { return nil }); err != nil {
			return err
		}
		if _, err := s.catalog.Exec(ctx, "select pg_terminate_backend(pid) "+earlier+" and pid = any($3)", s.names.slot+" ", s.label, processes); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) overtaken() error {
	return problem.New(problem.Unavailable, "another process is reading connection %q", s.Connection().Name)
}
