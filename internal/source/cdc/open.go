package cdc

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/internal/source"
	"freshet/internal/source/postgres"
	"freshet/internal/staging"
)

// inSession opens a session for use. If anew is true and there is a gap, the stream begins again.
func (r *Reader) inSession(ctx context.Context, anew bool, use func(context.Context, *session) error) (err error) {
	s := &session{Reader: r, label: r.newSessionName(), calls: make(chan func(context.Context) error), relations: map[uint32]*announced{}}
	if s.catalog, err = s.connect(ctx); err != nil {
		return err
	}
	defer postgres.Close(s.catalog)
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = r.explain(ctx, err)
		}
	}()
	if err = s.takeOver(ctx); err != nil {
		return err
	}
	if s.wire, err = dialWire(ctx, r.Connection().URL, s.identify); err != nil {
		return err
	}
	defer s.wire.close()
	// A server can be silent while it decodes a huge transaction, which would begin again with each session.
	s.wire.patience = patience << min(r.silences.Load(), 6)
	defer func() {
		if s.wire.gaveUp.Load() {
			r.silences.Add(1)
		}
	}()
	if err = s.resume(ctx); errors.As(err, new(gapError)) && anew {
		if err = s.forget(ctx); err == nil {
			err = s.resume(ctx)
		}
	}
	if err != nil {
		return err
	}
	s.pool = newPool(s.connect)
	inner, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		s.end(ctx, err)
	}()
	return use(inner, s)
}

func (s *session) end(ctx context.Context, cause error) {
	s.copiers.Wait()
	s.pool.Close()
	for _, t := range s.tables {
		_ = errors.Join(t.endCopy(ctx), t.backlog.clear(ctx)) // what is left goes when the project is next opened
	}
	s.tell()
	s.fallSilent()
	if !errors.Is(cause, source.ErrOutdated) {
		cause = errAskAgain
	}
	for _, l := range s.loads {
		l.done <- cause
	}
}

// resume starts the stream at its stored position, and creates the slot if there is none.
func (s *session) resume(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server, err := pglogrepl.IdentifySystem(limited, s.wire.conn.PgConn())
	if err != nil {
		return err
	}
	mark, err := s.Staging.Mark(ctx, s.name())
	if err == nil && mark.Position == "" {
		mark, err = s.beginStream(ctx, server.SystemID)
	}
	if err != nil {
		return err
	} else if s.stored, err = parsePosition(mark.Position); err != nil {
		return err
	} else if s.stored.system != server.SystemID {
		return newGap("the url leads to another server than it did", s.Stream)
	}
	s.reached, s.freshAt, s.stagedFreshAt, s.stagedAt = s.stored.lsn, mark.FreshAt, mark.FreshAt, time.Now()
	if err := s.read(ctx, true); err != nil {
		return err
	}
	return s.loadTables(ctx)
}

func (s *session) refuseGap(ctx context.Context) (slot, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	slot, err := readSlot(ctx, s.catalog, s.names)
	if gap := slot.gap(s.names, s.stored.lsn); err == nil && gap != "" {
		err = newGap(gap, s.Stream)
	}
	return slot, err
}

func (s *session) beginStream(ctx context.Context, system string) (mark staging.Mark, _ error) {
	s.waitFor("the transactions that are open in the database (see pg_stat_activity)")
	defer s.waitFor("")
	// From here on the stream is known to have something in its database.
	if err := s.Staging.Write(ctx, s.name(), func(*staging.Writer) error { return nil }); err != nil {
		return mark, err
	}
	start, err := createSlot(ctx, s.catalog, s.names)
	if err != nil {
		return mark, err
	}
	mark.Position = position{system, start}.String()
	return mark, s.Staging.Write(ctx, s.name(), func(w *staging.Writer) error {
		if w.Position != "" {
			return s.overtaken()
		}
		w.Mark = mark
		return nil
	})
}

// forget gives up the position, and with it every table's being in step.
func (s *session) forget(ctx context.Context) error {
	return s.Staging.Write(ctx, s.name(), func(w *staging.Writer) error {
		w.Position = ""
		return leaveBehind(ctx, w, s.name(), "there was a gap in the changes", func(string) bool { return true })
	})
}

// leaveBehind takes the tables of some sources out of step.
func leaveBehind(ctx context.Context, w *staging.Writer, stream, why string, chosen func(source string) bool) error {
	standings, err := loadStandings(ctx, w.Tx, stream)
	for name, standing := range standings {
		if err == nil && standing.isInStep() && chosen(name) {
			standing.Why, standing.FreshAt = why, w.FreshAt
			err = standing.save(ctx, w.Tx, stream, name)
		}
	}
	return err
}

func (s *session) loadTables(ctx context.Context) error {
	standings, err := loadStandings(ctx, s.Staging.Reader(), s.name())
	if err != nil {
		return err
	}
	for _, pulled := range s.Sources {
		t := &table{Pulled: pulled, takes: takesOf(pulled.Spec), standing: standings[pulled.Name]}
		t.backlog = backlog{source: &t.Pulled, log: s.Staging}
		// Whatever held it up for a mask is found again by the first look, unless that has been mended.
		t.standing.Held, t.standing.Leaks = t.standing.Shape != nil && !t.standing.isInStep() && !t.needsRows(), false
		s.tables = append(s.tables, t)
	}
	isLeftOut := func(name string) bool {
		return !slices.ContainsFunc(s.tables, func(t *table) bool { return t.Name == name })
	}
	for name, standing := range standings {
		if standing.isInStep() && isLeftOut(name) { // the position is about to move on without it
			return s.Staging.Write(ctx, s.name(), func(w *staging.Writer) error {
				return leaveBehind(ctx, w, s.name(), "it was left out of the project", isLeftOut)
			})
		}
	}
	return nil
}
