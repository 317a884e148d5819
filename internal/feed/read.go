package feed

import (
	"cmp"
	"context"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/store"
)

// The bounds of a page. It has at least one record, however large that is.
const (
	defaultLimit = 10_000
	pageSize     = 8 << 20
)

// Question is one call of a subscriber.
type Question struct {
	Store      *store.Store
	Zone       *time.Location
	Subscriber string
	After      string // a token, or empty for the first read
	Limit      int64  // of records, or 0
}

// Page is the answer to a Question.
type Page struct {
	Records   []byte // JSON objects, with commas between
	Token     string
	More      bool
	FirstRead bool
}

// reading is one run of Read. It sees one state of the warehouse.
type reading struct {
	*Service
	Question
	seat  *seat
	from  control.Reader
	state store.State
	who   *subscriber
	page  Page
}

// Read confirms all up to the question's token, and gives what follows. That is on disk before Read returns, so the
// same token gives the same page again.
func (s *Service) Read(ctx context.Context, q Question) (_ Page, err error) {
	if err := vetName(q.Subscriber); err != nil {
		return Page{}, err
	}
	at, err := s.parse(q.After)
	if err != nil {
		return Page{}, err
	}
	own, leave, err := s.sit(ctx, seatName{q.Store.ID, q.Subscriber})
	if err != nil {
		return Page{}, err
	}
	defer func() { err = cmp.Or(err, leave()) }() // without its turn, the page may be from before an erasure
	ctx, cancel := s.outlastingClient(ctx)
	defer cancel()
	r := &reading{Service: s, Question: q, seat: own}
	err = r.run(ctx, at)
	if err != nil && s.halted.Err() != nil {
		err = problem.New(problem.Unavailable, "the server is stopping; ask again with the same token")
	}
	return r.page, err
}

// outlastingClient lets a stretch be read to its end for a client that has given up, which would otherwise never get
// past one that takes longer than its patience. An interruption, which has a cause of its own, still ends it.
func (s *Service) outlastingClient(call context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(s.halted)
	stop := context.AfterFunc(call, func() {
		if problem.KindOf(context.Cause(call)) != problem.Internal {
			cancel()
		}
	})
	return ctx, func() { stop(); cancel() }
}

func (r *reading) run(ctx context.Context, at *position) error {
	err := r.engine.Read(ctx, func(from control.Reader) (err error) {
		r.who, err = r.find(ctx, from, r.Store, r.Subscriber)
		return err
	})
	if err != nil {
		return err
	}
	confirmed, offered := r.token(r.who.confirmed), r.token(r.who.offered)
	if at == nil || !r.who.holds(at) { // from before the state is read until the position is stored
		r.arriving.Add(1)
		defer r.arriving.Add(-1)
		if err := r.seat.held.Add(ctx, control.Lock{Name: arrivals(r.Store), Shared: true}); err != nil {
			return err
		}
	}
	var end *position
	err = r.engine.Read(ctx, func(from control.Reader) (err error) {
		r.from = from
		if r.state, err = r.Store.State(ctx, from); err == nil && at != nil {
			err = r.vet(ctx, at)
		}
		if err != nil {
			return err
		}
		if last := r.who.offered; r.After == confirmed && last != nil && last.records > 0 && r.vet(ctx, last) == nil {
			end, err = r.repeat(ctx, at, *last)
		} else {
			end, err = r.advance(ctx, at)
		}
		return err
	})
	if err == nil && r.engine.Dialect().Distributed() {
		err = r.refuseOvertaken(ctx)
	}
	if r.page.Token = cmp.Or(r.token(end), r.After); err != nil || r.After == confirmed && r.token(end) == offered {
		return err
	}
	return r.note(ctx, at, end)
}

// refuseOvertaken is for an engine whose nodes may show a later state than the journal. An erasure in between would
// have shifted the records of the page.
func (r *reading) refuseOvertaken(ctx context.Context) error {
	return r.engine.Read(ctx, func(from control.Reader) error {
		erased, err := r.Store.HasErasedAfter(ctx, from, r.state.LastActivation)
		if erased {
			return problem.New(problem.Unavailable, "store %q had an erasure while it was read; ask again with the same token", r.Store.Name)
		}
		return err
	})
}

// vet refuses a token from which the subscriber's copy would not come out right.
func (r *reading) vet(ctx context.Context, at *position) error {
	refuse := func(format string, args ...any) error {
		return problem.New(problem.Conflict, format+"; "+startOver, args...)
	}
	returned := slices.IndexFunc(r.Store.Fields, func(f record.Field) bool { return slices.Contains(at.lacks, int64(f.ID)) })
	switch {
	case at.born != r.who.born:
		return refuse("the token is of another store, or of store %q before it was dropped and created again", r.Store.Name)
	case at.subscriber != r.who.id:
		return refuse("the token is of another subscriber, or of %q before that was removed, or lost in a restore", r.Subscriber)
	case r.who.isFromBeforeRestore(at):
		return refuse("store %q has been restored from a backup, and this is not the token that %q had then", r.Store.Name, r.Subscriber)
	case at.serial > r.who.serial || at.Cut > r.state.LastActivation:
		return refuse("the token is newer than store %q, whose data has been replaced by an earlier copy", r.Store.Name)
	case at.reached() < r.state.PrunedUpTo:
		return refuse("the history of store %q after this token has been pruned, since a later one was confirmed; send that", r.Store.Name)
	case returned >= 0:
		return refuse("field %q is back in store %q with its earlier values, which the feed has left out meanwhile",
			r.Store.Fields[returned].Name, r.Store.Name)
	case r.who.holds(at):
		return nil
	}
	erased, err := r.Store.HasErasedAfter(ctx, r.from, at.reached())
	if erased {
		return refuse("store %q has had an erasure since this token, and a later one was confirmed; send that", r.Store.Name)
	}
	return err
}

// repeat gives the last answer again. Only a lower limit shortens it.
func (r *reading) repeat(ctx context.Context, at *position, last position) (*position, error) {
	end := last
	if end.offset = 0; at != nil && at.stretch == last.stretch {
		end.offset = at.offset
	}
	start := end.offset
	if err := r.take(ctx, &end, last.offset, cmp.Or(r.Limit, last.records), false); err != nil {
		return nil, err
	}
	if end.offset < last.offset {
		end.serial, end.more, end.left = r.who.serial+1, true, last.left+last.offset-end.offset
	} else if end = last; start < last.offset && len(r.page.Records) == 0 {
		r.page.More = true // all were erased, and their deletes follow
	}
	r.page.More = r.page.More || end.more
	return &end, nil
}

// advance gives the next records, and passes over stretches that have none. It gives nil if nothing is new.
func (r *reading) advance(ctx context.Context, at *position) (_ *position, err error) {
	end := position{born: r.who.born, subscriber: r.who.id, done: true, left: r.state.Rows}
	if end.First, end.Start = true, r.state.LastActivation; at != nil {
		end = *at
	}
	if end.more, err = r.hasMore(ctx, &end); err != nil || !end.more && at != nil {
		return nil, err
	}
	r.page.FirstRead = at == nil
	for end.records = 0; end.more && end.records == 0; {
		if end.done {
			if end.stretch, err = r.cut(ctx, &end); err != nil {
				return nil, err
			}
			end.offset = 0
		}
		start := end.offset
		if err := r.take(ctx, &end, endless, cmp.Or(r.Limit, defaultLimit), true); err != nil {
			return nil, err
		}
		end.left = max(end.left-(end.offset-start), 0)
		if end.more, err = r.hasMore(ctx, &end); err != nil {
			return nil, err
		}
	}
	end.serial, end.lacks = r.who.serial+1, nil
	for _, field := range r.Store.Retired {
		end.lacks = append(end.lacks, int64(field.ID))
	}
	r.page.More = end.more
	return &end, nil
}

const endless = 1 << 62

// take fills the page from a position's stretch, up to an offset, and moves the position on.
func (r *reading) take(ctx context.Context, p *position, upTo, limit int64, bounded bool) error {
	records, err := r.spoolOf(ctx, p.stretch)
	if err != nil {
		return err
	}
	left := upTo - p.offset
	// Growing the page record by record would cost more than all else that a page does.
	likely := min(limit, left, records.count-p.offset) * (records.size/max(records.count, 1) + 8)
	r.page.Records = slices.Grow(r.page.Records, int(min(max(likely, 0), pageSize)))
	p.records, r.page.FirstRead = 0, p.First
	p.offset, err = records.read(p.offset, func(record []byte) bool {
		full := p.records == limit || bounded && p.records > 0 && len(r.page.Records)+len(record) > pageSize
		if left == 0 || full && len(record) > 0 {
			return false
		}
		if left--; len(record) > 0 {
			if p.records++; p.records > 1 {
				r.page.Records = append(r.page.Records, ',')
			}
			r.page.Records = append(r.page.Records, record...)
		}
		return true
	})
	p.done = p.offset >= records.count
	return err
}

func (r *reading) hasMore(ctx context.Context, p *position) (bool, error) {
	if !p.done || p.inFirstRead() {
		return true, nil
	}
	changes, _, err := due(ctx, r.from, r.Store, r.who, store.Range{After: p.reached(), UpTo: r.state.LastActivation})
	return changes > 0, err
}

// note stores what the subscriber has confirmed, and what it is given now.
func (r *reading) note(ctx context.Context, at, end *position) error {
	who := r.who
	if end == nil {
		r.seat.keep(nil)
	} else if who.served = max(who.served, end.UpTo); who.serial == 0 {
		who.started = end.Start
	}
	if end != nil {
		who.serial = max(who.serial, end.serial)
	}
	return r.save(ctx, who, "confirmed = $2, offered = $3, serial = $4, started = $5, served = $6, moved_at = $7",
		r.token(at), r.token(end), who.serial, who.started, who.served, control.Now().UnixMicro())
}
