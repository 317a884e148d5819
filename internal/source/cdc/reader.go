package cdc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/source"
	"freshet/internal/source/postgres"
)

// Reader implements source.Reader.
type Reader struct {
	source.Stream
	silences atomic.Int32 // sessions that have ended because the database sent nothing
	names    names
	turn     chan struct{} // is held during a session
	asking   chan *load    // which takes these

	mutex    sync.Mutex
	known    map[string]tableState // nil until it is first needed
	freshAt  time.Time
	position string
	knownAt  time.Time // the zero time while a session keeps these up
	waiting  string    // what all copies wait for

	measuring  sync.Mutex
	retained   int64
	measuredAt time.Time
}

// tableState is what a session has last said about a table.
type tableState struct {
	standing standing
	trouble  error
	progress *progress
}

// NewReader implements source.Kind.
func (Kind) NewReader(stream source.Stream) source.Reader {
	return &Reader{
		Stream: stream, names: namesOf(stream.Secret, stream.Connection().Name), turn: make(chan struct{}, 1), asking: make(chan *load),
	}
}

func (r *Reader) name() string { return r.Sources[0].Stream }

// Run implements source.Reader.
func (r *Reader) Run(ctx context.Context, recycle <-chan struct{}, works func()) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	isOver := func() bool {
		select {
		case <-recycle:
			return true
		default:
			return false
		}
	}
	return r.inSession(ctx, false, func(ctx context.Context, s *session) error {
		return s.run(ctx, recycle, isOver, works)
	})
}

// explain finds the cause of a failure in the database's settings, if it is there.
func (r *Reader) explain(ctx context.Context, err error) error {
	if _, blocked := errors.AsType[*source.Blocked](err); blocked || errors.Is(err, source.ErrOutdated) {
		return err
	}
	if findings, _ := r.checkSetUp(ctx); len(findings) > 0 { // without an answer the failure has to do
		return &findings[0].Blocked
	}
	return postgres.Explain(err)
}

// tell makes what is staged known to State.
func (s *session) tell() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.Reader.freshAt, s.knownAt = s.stagedFreshAt, (time.Time{}); s.known == nil {
		s.known = map[string]tableState{}
	}
	for _, t := range s.tables {
		state := tableState{standing: t.standing, trouble: t.trouble}
		if t.copying != nil {
			state.progress = t.copying.progress
		}
		s.known[t.Name] = state
	}
}

func (s *session) fallSilent() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.knownAt, s.position = time.Now(), s.stored.String()
}

func (r *Reader) waitFor(what string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.waiting = what
}

// State implements source.Reader.
func (r *Reader) State(ctx context.Context, name string) (source.State, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.recall(ctx); err != nil {
		return source.State{}, err
	}
	known := r.known[name]
	pulled := r.Sources[slices.IndexFunc(r.Sources, func(s source.Pulled) bool { return s.Name == name })]
	state := source.State{FreshAt: freshness(known.standing, r.freshAt), Paused: paused(pulled, known.standing, known.trouble)}
	if state.Paused != nil || known.standing.isInStep() {
		return state, nil
	}
	state.Copy = &source.Copy{Why: cmp.Or(known.standing.Why, "first copy"), Waiting: r.waiting}
	if p := known.progress; p != nil {
		state.Copy.Rows, state.Copy.Expected = p.rows.Load(), p.expected.Load()
		state.Copy.Waiting = *cmp.Or(p.waiting.Load(), new(string))
	}
	return state, nil
}

// recall reads what is stored, unless a session has said how things stand. Another server may have one since.
func (r *Reader) recall(ctx context.Context) error {
	const keptFor = 200 * time.Millisecond
	if r.known != nil && (r.knownAt.IsZero() || time.Since(r.knownAt) < keptFor || !r.Staging.Member.DB.IsShared()) {
		return nil
	}
	mark, err := r.Staging.Mark(ctx, r.name())
	if err != nil {
		return err
	}
	standings, err := loadStandings(ctx, r.Staging.Reader(), r.name())
	if err != nil {
		return err
	}
	if r.knownAt = time.Now(); r.known != nil && mark.Position == r.position && !mark.FreshAt.After(r.freshAt) {
		return nil
	}
	r.known, r.freshAt, r.position = map[string]tableState{}, mark.FreshAt, mark.Position
	for name, standing := range standings {
		r.known[name] = tableState{standing: standing}
	}
	return nil
}

// Retained implements source.Retainer. It has a connection of its own, since the log grows most while there is no session.
func (r *Reader) Retained(ctx context.Context) (bytes int64, known bool) {
	const keptFor, patience = 10 * time.Second, 2 * time.Second
	r.measuring.Lock()
	defer r.measuring.Unlock()
	if age := time.Since(r.measuredAt); age > keptFor || r.retained < 0 && age > patience {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		r.retained = -1
		if conn, err := connect(ctx, r.Connection().URL, nil); err == nil {
			if slot, err := readSlot(ctx, conn, r.names); err == nil {
				r.retained = slot.retained
			}
			postgres.Close(conn)
		}
		r.measuredAt = time.Now()
	}
	return r.retained, r.retained >= 0
}
