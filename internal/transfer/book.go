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
	"freshet/internal/warehouse"
)

// Position is how far a transfer has come.
type Position struct {
	Reached    int64 // in its input
	Records    int64 // taken from there
	Stacked    int64
	RedRequest int64 // the request that has stopped the transfer, or 0

	transfer                 int
	lastRequest, openRequest int64
	grouping                 string // under which the stack's groups were computed
}

// Positions gives every transfer's position, by id.
func Positions(ctx context.Context, from control.Reader) (map[int]Position, error) {
	const query = `select transfer, reached, records, stacked, last_request, open_request, red_request, grouping_rule
		from freshet.positions`
	all, err := control.Collect(ctx, control.Select(from, query), func(p *Position) []any {
		return []any{&p.transfer, &p.Reached, &p.Records, &p.Stacked, &p.lastRequest, &p.openRequest, &p.RedRequest, &p.grouping}
	})
	byID := map[int]Position{}
	for _, position := range all {
		byID[position.transfer] = position
	}
	return byID, err
}

// Start implements plan.Positions.
func (*Runner) Start(ctx context.Context, tx warehouse.Tx, id int) error {
	const script = `insert into freshet.positions select %d, 0, 0, 0, 0, 0, 0, ''
			where not exists (select 1 from freshet.positions where transfer = %[1]d);
		update freshet.positions set reached = 0, stacked = 0, open_request = 0, red_request = 0 where transfer = %[1]d;
		update freshet.requests
			set status = 'green', closed_at = coalesce(closed_at, %[2]d),
				superseded = superseded + failed + held + waiting, failed = 0, held = 0, waiting = 0
			where transfer = %[1]d and kind = '%[3]s'`
	create := statements.Render("create recalled", struct {
		warehouse.Dialect
		ID    int
		Table string
	}{tx.Dialect(), id, recalledTable(id)})
	_, err := tx.Exec(ctx, create+fmt.Sprintf(script, id, control.Now().UnixMicro(), realtimeKind))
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

func (b *book) request(ctx context.Context, number int64) (request *Request, err error) {
	if b.requests[number] == nil {
		if request, err = FindRequest(ctx, b.tx, b.Transfer, number); err != nil {
			return nil, err
		}
		b.requests[number] = request
	}
	return b.requests[number], nil
}

// draft makes a request that is not in the book until it is entered.
func (b *book) draft(kind string) *Request {
	number := b.lastRequest + 1
	return &Request{
		ID: RequestID(b.Transfer, number), number: number, Kind: kind, Status: Open, RulesVersion: b.Version, OpenedAt: control.Now(),
	}
}

func (b *book) enter(request *Request) {
	b.requests[request.number], b.lastRequest = request, max(b.lastRequest, request.number)
}

// realtimeRequest gives the open request, or a new one if that is for another of the source's.
func (b *book) realtimeRequest(ctx context.Context, sourceRequest int64) (*Request, error) {
	if b.openRequest > 0 {
		open, err := b.request(ctx, b.openRequest)
		if err != nil {
			return nil, err
		}
		if open.sourceRequest == sourceRequest {
			open.RulesVersion = b.Version
			return open, nil
		}
		b.close(open)
	}
	request := b.draft(realtimeKind)
	request.sourceRequest, b.openRequest = sourceRequest, request.number
	b.enter(request)
	return request, nil
}

func (b *book) close(request *Request) {
	request.Status, request.ClosedAt, b.openRequest = Green, control.Now(), 0
}

// closeIfEnded closes the open request if its time has come. Otherwise it says when that is, if the time is known.
func (b *book) closeIfEnded(ctx context.Context, from input) (time.Time, error) {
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
func (b *book) move(ctx context.Context, tallies []errorstack.Tally, sign int64, other func(*Counts) *int64) error {
	for _, tally := range tallies {
		request, err := b.request(ctx, tally.Request)
		if err != nil {
			return err
		}
		*request.in(tally.State) += sign * tally.Entries
		*other(&request.Counts) -= sign * tally.Entries
		b.Stacked += sign * tally.Entries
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
	update := fmt.Sprintf("update freshet.positions set reached = %d, records = %d, stacked = %d", b.Reached, b.Records, b.Stacked)
	if p, was := b.Position, b.stored; p.lastRequest != was.lastRequest || p.openRequest != was.openRequest ||
		p.RedRequest != was.RedRequest || p.grouping != was.grouping {
		update += fmt.Sprintf(", last_request = %d, open_request = %d, red_request = %d, grouping_rule = %s",
			p.lastRequest, p.openRequest, p.RedRequest, sqltext.String(p.grouping))
	}
	changed, err := b.tx.Exec(ctx, fmt.Sprintf("%s where transfer = %d and reached = %d", update, b.ID, b.stored.Reached))
	if err == nil && changed != 1 {
		err = fmt.Errorf("transfer %q is no longer at position %d", b.Name, b.stored.Reached)
	}
	return err
}
