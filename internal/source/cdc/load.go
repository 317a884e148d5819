package cdc

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
)

// load is a caller who waits until a source has all that its table had.
type load struct {
	source string
	full   bool
	done   chan error

	table *table
	mark  pglogrepl.LSN
}

var errAskAgain = errors.New("the session has ended")

// Load implements source.Reader. The stream has one position, so its other tables come along.
func (r *Reader) Load(ctx context.Context, source string, full bool) error {
	for {
		l := &load{source: source, full: full, done: make(chan error, 1)}
		select {
		case r.asking <- l:
		case r.turn <- struct{}{}:
			defer func() { <-r.turn }()
			return r.loadAlone(ctx, l)
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case err := <-l.done:
			if !errors.Is(err, errAskAgain) {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Reader) loadAlone(ctx context.Context, l *load) error {
	err := r.inSession(ctx, l.full, func(ctx context.Context, s *session) error {
		if err := s.accept(ctx, l); err != nil {
			return err
		}
		isOver := func() bool {
			return len(l.done) > 0 && !slices.ContainsFunc(s.tables, func(t *table) bool { return t.copying != nil && t.trouble == nil })
		}
		return s.run(ctx, nil, isOver, func() {})
	})
	if err != nil {
		return err
	}
	return <-l.done
}

func (s *session) accept(ctx context.Context, l *load) (err error) {
	l.table = s.tables[slices.IndexFunc(s.tables, func(t *table) bool { return t.Name == l.source })]
	t := l.table
	s.loads, t.trouble, t.retryAt = append(s.loads, l), nil, s.stagedAt
	if l.full {
		t.asked = true
		err = s.fallOut(ctx, t, "a full load was asked for")
		t.standing.Held = false
	}
	for _, step := range []func(context.Context) error{s.probe, s.look} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err == nil {
		l.mark, err = markLog(ctx, s.catalog)
	}
	return err
}

// answer reports whether the load has ended.
func (s *session) answer(l *load) bool {
	if blocked := paused(l.table.Pulled, l.table.standing, l.table.trouble); blocked != nil {
		l.done <- blocked
	} else if l.table.standing.isInStep() && s.stored.lsn >= l.mark {
		l.done <- nil
	} else {
		return false
	}
	return true
}
