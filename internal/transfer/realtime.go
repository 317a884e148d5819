package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Rest is where transfers stand when they have caught up.
type Rest struct {
	Deadline time.Time                 // when a request is next due to close; the zero time for never
	Red      map[*plan.Transfer]string // the id of the request that has stopped each
	Took     bool                      // any records
}

// Pace is asked before each job.
type Pace struct {
	UpTo func() int64 // the last position to take, or 0 for no end
	GoOn func() bool
}

// CatchUp runs the real-time ones among transfers of one input until they have taken all that it has now, or have turned
// red. Those that are at the same position share their transactions.
func (r *Runner) CatchUp(ctx context.Context, transfers []*plan.Transfer, pace Pace) (Rest, error) {
	if transfers = slices.DeleteFunc(slices.Clone(transfers), func(t *plan.Transfer) bool { return !t.IsRealtime() }); len(transfers) == 0 {
		return Rest{}, nil
	}
	var target int64
	var took bool
	var stores []string
	for _, t := range transfers {
		stores = append(stores, t.To.Name)
	}
	for round, limit, wary := 0, int64(0), false; ; round++ {
		j := &job{Runner: r, input: r.log(transfers[0]), leadersFirst: round%2 == 0 && limit == 0, limit: limit, wary: wary, pace: pace}
		err := r.Engine.Write(ctx, stores, func(tx warehouse.Tx) error { return j.run(ctx, tx, transfers) })
		switch aborted := errors.Is(err, warehouse.ErrAborted); {
		case err == nil:
		case aborted && !wary:
			wary = true
			continue
		case !aborted && j.half > 0 && ctx.Err() == nil:
			// Half as much may fit the engine's memory, or end before the push that turns the request red.
			limit = j.half
			continue
		default:
			return Rest{}, err
		}
		for _, s := range j.steps {
			r.OnChange(s.store().Name)
		}
		if limit = 0; target == 0 {
			target = j.head
		}
		took = took || len(j.steps) > 0
		if !pace.GoOn() || !slices.ContainsFunc(j.books, func(b *book) bool { return b.RedRequest == 0 && b.Reached < min(target, j.head) }) {
			j.Took = took
			return j.Rest, nil
		}
	}
}

// CloseRequests closes the open requests of real-time transfers, whatever is still due. A red one stays as it is.
func (r *Runner) CloseRequests(ctx context.Context, transfers []*plan.Transfer) error {
	for _, t := range transfers {
		if !t.IsRealtime() {
			continue
		} else if err := r.closeOpen(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) closeOpen(ctx context.Context, t *plan.Transfer) error {
	return r.change(ctx, t, func(b *book) error {
		if b.openRequest == 0 || b.RedRequest > 0 {
			return nil
		}
		open, err := b.request(ctx, b.openRequest)
		if err == nil {
			b.close(open)
		}
		return err
	})
}

// errTooLong has a job done again, with half its batch.
var errTooLong = errors.New("the batch has to be cut shorter")

// job takes what is waiting, in one transaction.
type job struct {
	*Runner
	input log
	pace  Pace
	// leadersFirst takes turns, so that a transfer that is far behind and those that are up to date all get on.
	leadersFirst bool
	limit        int64 // 0 for none
	wary         bool  // see member.wary

	books []*book
	head  int64
	half  int64 // where the first half of the batch ends; 0 if it cannot be cut
	steps []*step
	Rest
}

func (j *job) run(ctx context.Context, tx warehouse.Tx, transfers []*plan.Transfer) (err error) {
	j.Red = map[*plan.Transfer]string{}
	if j.books, err = openBooks(ctx, tx, transfers...); err != nil {
		return err
	}
	reach, err := j.input.reach(ctx, tx)
	if err != nil {
		return err
	}
	j.head = reach.UpTo
	for _, b := range j.books {
		if b.Reached > j.head {
			return foreignPosition(b, j.head)
		}
		if b.Reached, err = b.passGap(b.Reached, reach); err != nil {
			return err
		}
	}
	if upTo := j.pace.UpTo(); upTo > 0 {
		j.head = min(j.head, upTo)
	}
	if due, upTo, alone := j.choose(); len(due) > 0 {
		if err := j.take(ctx, tx, due, upTo, alone); err != nil {
			return err
		}
	}
	for _, b := range j.books {
		end, err := b.closeIfEnded(ctx, j.input)
		if err != nil {
			return err
		}
		if !end.IsZero() && (j.Deadline.IsZero() || end.Before(j.Deadline)) {
			j.Deadline = end
		}
		if b.RedRequest > 0 {
			j.Red[b.Transfer] = RequestID(b.Transfer, b.RedRequest)
		}
		if err := b.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// choose picks transfers that are at one position, and how far they may go: to the next ones, which they then join.
func (j *job) choose() (due []*book, upTo int64, alone bool) {
	running := slices.DeleteFunc(slices.Clone(j.books), func(b *book) bool { return b.RedRequest > 0 })
	// A transfer that is behind those with which it shares rows catches up first, and in one go. In several, it would
	// write over what they have made of later records.
	for _, b := range running {
		for _, other := range running {
			if b.Shares() && slices.Contains(b.Siblings, other.Transfer) && other.Reached > b.Reached {
				return []*book{b}, other.Reached, true
			}
		}
	}
	due = slices.DeleteFunc(slices.Clone(running), func(b *book) bool { return b.Reached >= j.head })
	if len(due) == 0 {
		return nil, 0, false
	}
	byPosition := func(a, b *book) int { return cmp.Compare(a.Reached, b.Reached) }
	from := slices.MinFunc(due, byPosition).Reached
	if j.leadersFirst {
		from = slices.MaxFunc(due, byPosition).Reached
	}
	upTo = j.head
	for _, b := range running {
		if b.Reached > from {
			upTo = min(upTo, b.Reached)
		}
	}
	if j.limit > from {
		upTo = min(upTo, j.limit)
	}
	return slices.DeleteFunc(due, func(b *book) bool { return b.Reached != from }), upTo, false
}

// bound keeps the cuts that go into one batch: those of one source request, as far as the batch size allows.
func (j *job) bound(cuts []cut) []cut {
	size := cuts[0].size
	for i := 1; i < len(cuts); i++ {
		if size += cuts[i].size; size > j.BatchSize || cuts[i].sourceRequest != cuts[0].sourceRequest {
			return cuts[:i]
		}
	}
	return cuts
}

func (j *job) take(ctx context.Context, tx warehouse.Tx, due []*book, upTo int64, alone bool) (err error) {
	origin := store.Origin{Input: inputKind(due[0].Transfer)}
	span := store.Range{After: due[0].Reached, UpTo: upTo}
	if origin.Span, origin.Extent, err = j.input.part(ctx, span); err != nil {
		return err
	} else if alone && origin.Span != span { // in one go across full loads too: the last of them and all after it replace
		origin.Span, origin.Extent = span, store.Replacing
	}
	cuts, err := j.input.cuts(ctx, tx, origin.Span)
	if err != nil {
		return err
	}
	if !alone && origin.Extent == store.Delta {
		cuts = j.bound(cuts)
		if origin.Span.UpTo = cuts[len(cuts)-1].position; len(cuts) > 1 {
			j.half = cuts[len(cuts)/2-1].position
		}
	}
	taken := slices.MaxFunc(due, func(a, b *book) int { return cmp.Compare(a.Records, b.Records) }).Records
	extracted, err := j.input.extract(ctx, tx, "_extracted_records", stretch{span: origin.Span, extent: origin.Extent, taken: taken})
	if err != nil {
		return err
	}
	origin.Records = extracted.numbers
	origin.ArrivedAt = slices.MinFunc(cuts, func(a, b cut) int { return a.arrivedAt.Compare(b.arrivedAt) }).arrivedAt
	var members []*member
	for _, b := range due {
		if b.Reached, b.Records = origin.Span.UpTo, extracted.numbers.UpTo; extracted.numbers.Len() == 0 {
			continue
		}
		request, err := b.realtimeRequest(ctx, cuts[0].sourceRequest, origin, extracted.shift)
		if err != nil {
			return err
		}
		m := j.newMember(b, request, extracted)
		m.alone, m.wary, m.extent = alone, j.wary, origin.Extent
		m.halts = func(v *errorstack.Verdicts) bool { return exceeded(m.Spec.Errors, v.Failed, m.request.Failed) }
		members = append(members, m)
		j.join(m, origin)
	}
	if err := run(ctx, j.steps); err != nil {
		return err
	}
	for _, m := range members {
		if m.halted && j.half > 0 { // what came before the push with the bad record is loaded
			return errTooLong
		}
		if err := m.account(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) join(m *member, origin store.Origin) {
	for _, s := range j.steps {
		if s.store() == m.To {
			s.members = append(s.members, m)
			return
		}
	}
	j.steps = append(j.steps, &step{tx: m.tx, members: []*member{m}, origin: origin})
}

// account stacks the records that were kept back, and counts all of them in the request.
func (m *member) account(ctx context.Context) error {
	m.request.Add(m.outcome())
	m.request.Add(Counts{
		Records: m.batch.withdrawn + m.batch.erased + m.batch.overtaken,
		Undone:  m.batch.withdrawn, Discarded: m.batch.erased, Filtered: m.batch.overtaken,
	})
	if err := m.stack(ctx, m.batch.table, m.halted); err != nil {
		return err
	}
	if m.halted {
		m.book.RedRequest = m.request.Number
		m.request.stop(m.verdicts.Recent)
	} else {
		m.noteWarnings()
	}
	return m.settle(ctx)
}
