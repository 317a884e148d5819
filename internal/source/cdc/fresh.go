package cdc

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/internal/control"
	"freshet/internal/source"
)

// probeEvery is how often a session asks where the log ends. The stream itself never says that it has caught up.
const probeEvery = time.Second

// probe is the end of the log at some time.
type probe struct {
	at  time.Time
	end pglogrepl.LSN
}

func (s *session) probe(ctx context.Context) error {
	const mostKept = 1000
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := probe{at: time.Now()}
	var theirs time.Time
	if err := s.catalog.QueryRow(ctx, "select pg_current_wal_flush_lsn()::text, clock_timestamp()").Scan(&p.end, &theirs); err != nil {
		return err
	}
	s.probes, s.probedAt, s.clockOffset = append(s.probes[:min(len(s.probes), mostKept)], p), p.at, p.at.Sub(theirs)
	return nil
}

// ourTime gives a time of the database's by this machine's clock, a little early rather than late.
func (s *session) ourTime(theirs time.Time) time.Time { return theirs.Add(s.clockOffset) }

// noteFreshness moves the time up to which the session has all changes, and reports whether it has reached a probe.
func (s *session) noteFreshness() (caughtUp bool) {
	for len(s.probes) > 0 && s.probes[0].end <= s.reached {
		s.advance(s.probes[0].at)
		s.probes, caughtUp = s.probes[1:], true
	}
	return caughtUp
}

func (s *session) advance(to time.Time) {
	if to.After(s.freshAt) || control.IsAhead(s.freshAt) {
		s.freshAt = to
	}
}

// freshness gives the time up to which a table is staged, given that of its stream.
func freshness(s standing, stream time.Time) time.Time {
	if !s.isInStep() {
		stream = s.FreshAt
	}
	if stream.IsZero() {
		return source.Never
	}
	return stream
}
