package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Position is how far a transfer has come.
type Position struct {
	Reached    int64 // in its input
	Records    int64 // the last number that it has given to a record
	Stacked    int64
	RedRequest int64 // the real-time request that has stopped the transfer, or 0

	transfer                 int
	lastRequest, openRequest int64
	grouping                 string // under which the stack's groups were computed
	acceptsGap               bool
	seal                     int64 // of what it last took in real time
}

// Positions gives every transfer's position, by id.
func Positions(ctx context.Context, from control.Reader) (map[int]Position, error) {
	const query = `select transfer, reached, records, stacked, last_request, open_request, red_request, grouping_rule,
		accepts_gap, seal from freshet.positions`
	all, err := control.Collect(ctx, control.Select(from, query), func(p *Position) []any {
		return []any{
			&p.transfer, &p.Reached, &p.Records, &p.Stacked, &p.lastRequest, &p.openRequest, &p.RedRequest, &p.grouping, &p.acceptsGap, &p.seal,
		}
	})
	byID := map[int]Position{}
	for _, position := range all {
		byID[position.transfer] = position
	}
	return byID, err
}

// Define implements plan.Positions.
func (*Runner) Define(ctx context.Context, tx warehouse.Tx, t *plan.Transfer) error {
	script := fmt.Sprintf(`insert into freshet.positions select %d, 0, 0, 0, 0, 0, 0, '', false, 0
		where not exists (select 1 from freshet.positions where transfer = %[1]d);`, t.ID)
	script += statements.Render("create recalled", &filling{Transfer: t, Dialect: tx.Dialect()})
	if t.Keeps() {
		script += statements.Render("create kept", keeping{Transfer: t, Dialect: tx.Dialect()})
	}
	if t.From.Source == nil {
		script += statements.Render("create copied", keeping{Transfer: t, Dialect: tx.Dialect()})
	}
	_, err := tx.Exec(ctx, script)
	return err
}

// book is a transfer's position and requests while a transaction changes them.
type book struct {
	*plan.Transfer
	Position
	tx       warehouse.Tx
	stored   Position
	requests map[int64]*Request
}

func openBooks(ctx context.Context, tx warehouse.Tx, transfers ...*plan.Transfer) ([]*book, error) {
	positions, err := Positions(ctx, tx)
	books := make([]*book, len(transfers))
	for i, t := range transfers {
		books[i] = &book{t, positions[t.ID], tx, positions[t.ID], map[int64]*Request{}}
	}
	return books, err
}

// change runs work on one transfer's book, in a transaction.
func (r *Runner) change(ctx context.Context, t *plan.Transfer, work func(*book) error) error {
	return r.Engine.Write(ctx, []string{t.To.Name}, func(tx warehouse.Tx) error {
		books, err := openBooks(ctx, tx, t)
		if err != nil {
			return err
		}
		if err := work(books[0]); err != nil {
			return err
		}
		return books[0].save(ctx)
	})
}

func (b *book) request(ctx context.Context, number int64) (request *Request, err error) {
	if b.requests[number] == nil {
		if request, err = FindRequest(ctx, b.tx, b.Transfer, number); err != nil {
			return nil, err
		}
		b.requests[number] = request
	}
	return b.requests[number], nil
}

// find gives the requests that met a condition when they were last saved, in order.
func (b *book) find(ctx context.Context, condition string) ([]*Request, error) {
	stored, err := selectRequests(ctx, b.tx, b.Transfer, condition+" order by number")
	found := make([]*Request, len(stored))
	for i := range stored {
		if b.requests[stored[i].Number] == nil {
			b.requests[stored[i].Number] = &stored[i]
		}
		found[i] = b.requests[stored[i].Number]
	}
	return found, err
}

// draft makes a request that is not in the book until it is entered.
func (b *book) draft(kind Kind) *Request {
	number := b.lastRequest + 1
	return &Request{
		Transfer: b.Transfer, ID: RequestID(b.Transfer, number), Number: number, Kind: kind, Status: Open, RulesVersion: b.Version,
		OpenedAt: control.Now(), Extent: store.Delta, reachedBefore: b.stored.Reached,
	}
}

func (b *book) enter(request *Request) {
	b.requests[request.Number], b.lastRequest = request, max(b.lastRequest, request.Number)
}

// noteBase comes before a request's first activation.
func (b *book) noteBase(ctx context.Context, request *Request) error {
	state, err := b.To.State(ctx, b.tx)
	request.base = state.LastActivation
	return err
}

// realtimeRequest gives the open request, or a new one if that is for another of the source's, and adds a batch to it.
func (b *book) realtimeRequest(ctx context.Context, sourceRequest int64, origin store.Origin, shift int64) (*Request, error) {
	if b.openRequest > 0 {
		open, err := b.request(ctx, b.openRequest)
		if err != nil {
			return nil, err
		}
		if open.sourceRequest == sourceRequest && open.shift == shift && origin.Extent == store.Delta {
			open.RulesVersion, open.Span.UpTo, open.Numbers.UpTo = b.Version, origin.Span.UpTo, origin.Records.UpTo
			return open, nil
		}
		b.close(open)
	}
	request := b.draft(Realtime)
	request.sourceRequest, b.openRequest = sourceRequest, request.Number
	request.Span, request.Numbers, request.Extent, request.shift = origin.Span, origin.Records, origin.Extent, shift
	b.enter(request)
	return request, b.noteBase(ctx, request)
}

// close ends a request.
func (b *book) close(request *Request) {
	if request.Status = Green; request.Undone == request.Records && request.Records > 0 {
		request.Status = Undone
	}
	if request.ClosedAt.IsZero() {
		request.ClosedAt = control.Now()
	}
	if b.openRequest == request.Number {
		b.openRequest = 0
	}
	if b.RedRequest == request.Number {
		b.RedRequest = 0
	}
}

// closeIfEnded closes the open request if its time has come. Otherwise it says when that is, if the time is known.
func (b *book) closeIfEnded(ctx context.Context, from log) (time.Time, error) {
	if b.openRequest == 0 || b.RedRequest > 0 {
		return time.Time{}, nil
	}
	open, err := b.request(ctx, b.openRequest)
	if err != nil {
		return time.Time{}, err
	}
	end, err := from.ends(ctx, open, b.Reached)
	if err != nil || end.IsZero() || end.After(time.Now()) {
		return end, err
	}
	b.close(open)
	return time.Time{}, nil
}

// move books entries that come onto the stack (sign 1) or leave it (-1), against another of their requests' counts.
func (b *book) move(ctx context.Context, tallies []errorstack.Tally, sign int64, other errorstack.State) error {
	for _, tally := range tallies {
		b.Stacked += sign * tally.Entries
	}
	return b.rebook(ctx, tallies, sign, other)
}

// rebook is move for the entries of the archive.
func (b *book) rebook(ctx context.Context, tallies []errorstack.Tally, sign int64, other errorstack.State) error {
	for _, tally := range tallies {
		request, err := b.request(ctx, tally.Request)
		if err != nil {
			return err
		}
		*request.in(tally.State) += sign * tally.Entries
		*request.in(other) -= sign * tally.Entries
	}
	return nil
}

// save writes what has changed. The position moves by compare-and-set: if anyone else has taken these records
// meanwhile, the whole transaction fails.
func (b *book) save(ctx context.Context) error {
	for _, number := range slices.Sorted(maps.Keys(b.requests)) {
		if err := b.requests[number].save(ctx, b.tx, b.Transfer); err != nil {
			return err
		}
	}
	if b.Position == b.stored {
		return nil
	}
	update := fmt.Sprintf("update freshet.positions set reached = %d, records = %d, stacked = %d, seal = %d", b.Reached, b.Records, b.Stacked, b.seal)
	rest := b.stored
	if rest.Reached, rest.Records, rest.Stacked, rest.seal = b.Reached, b.Records, b.Stacked, b.seal; rest != b.Position {
		update += fmt.Sprintf(", last_request = %d, open_request = %d, red_request = %d, grouping_rule = %s, accepts_gap = %t",
			b.lastRequest, b.openRequest, b.RedRequest, sqltext.String(b.grouping), b.acceptsGap)
	}
	changed, err := b.tx.Exec(ctx, fmt.Sprintf("%s where transfer = %d and reached = %d", update, b.ID, b.stored.Reached))
	if err == nil && changed != 1 {
		err = fmt.Errorf("transfer %q is no longer at position %d", b.Name, b.stored.Reached)
	}
	b.stored = b.Position
	return err
}
