package transfer

import (
	"context"
	"errors"
	"fmt"
	"math"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// entriesPerRetry bounds one transaction of a retry, so that real time goes on between them.
const entriesPerRetry = 100_000

// retry takes entries of an error stack through the transfer again, in order, as a request of its own.
type retry struct {
	*Runner
	transfer  *plan.Transfer
	chosen    func(errorstack.Stack) string // a query for their _record; nil for all
	automatic bool                          // it leaves a request only if it gets somewhere
	release   bool                          // valid records are applied although the request is red

	request *Request
	entered bool
	after   int64 // the last entry that has been tried
	done    bool
}

// errFruitless rolls back an automatic retry that would change nothing.
var errFruitless = errors.New("the retry changes nothing")

// Retry tries the chosen entries again, each with the rest of its group. If there are none, the request has no ID.
func (r *Runner) Retry(ctx context.Context, t *plan.Transfer, selection *errorstack.Selection) (*Request, error) {
	try := &retry{Runner: r, transfer: t}
	if selection == nil {
		return try.run(ctx)
	}
	try.chosen = func(s errorstack.Stack) string { return s.Selected(*selection) + " union (" + s.Orphans() + ")" }
	request, err := try.run(ctx)
	if err != nil {
		return nil, err
	}
	return request, r.releaseHeld(ctx, t)
}

// RetryLookups tries again the records that a lookup did not find a row for.
func (r *Runner) RetryLookups(ctx context.Context, t *plan.Transfer) error {
	missed := errorstack.Selection{State: errorstack.Failed, Step: errorstack.AtLookup}
	request, err := (&retry{Runner: r, transfer: t, automatic: true, chosen: func(s errorstack.Stack) string {
		return s.Selected(missed)
	}}).run(ctx)
	if err != nil || request.ID == "" {
		return err
	}
	return r.releaseHeld(ctx, t)
}

// releaseHeld applies the held records that have nothing in front of them any more. Each round can free further ones.
func (r *Runner) releaseHeld(ctx context.Context, t *plan.Transfer) error {
	for {
		request, err := (&retry{Runner: r, transfer: t, automatic: true, chosen: errorstack.Stack.Orphans}).run(ctx)
		if err != nil || request.Records == request.Failed+request.Held+request.Waiting {
			return err
		}
	}
}

// Resume finishes what error stacks may have been in the middle of when the process stopped, and brings their groups
// up to date with the project. It comes before the transfers' first job.
func (r *Runner) Resume(ctx context.Context, transfers []*plan.Transfer) error {
	var positions map[int]Position
	err := r.Engine.Read(ctx, func(from control.Reader) (err error) {
		positions, err = Positions(ctx, from)
		return err
	})
	for _, t := range transfers {
		if err == nil {
			err = r.resume(ctx, t, positions[t.ID])
		}
	}
	return err
}

func (r *Runner) resume(ctx context.Context, t *plan.Transfer, position Position) error {
	if err := r.forgetUnused(ctx, t); err != nil || position.Stacked == 0 {
		return err
	}
	if grouping := r.Plan.Grouping(t); position.grouping != grouping {
		if _, err := (&retry{Runner: r, transfer: t}).run(ctx); err != nil {
			return err
		}
		return r.change(ctx, t, func(b *book) error {
			b.grouping = grouping
			return nil
		})
	}
	return errors.Join(r.RetryLookups(ctx, t), r.releaseHeld(ctx, t))
}

// Release applies the valid records of a red request, and lets its transfer go on.
func (r *Runner) Release(ctx context.Context, t *plan.Transfer, number int64) error {
	request, err := r.Request(ctx, t, number)
	if err != nil || request.Status != Red {
		return err
	}
	_, err = (&retry{Runner: r, transfer: t, release: t.Spec.Errors.Mode != project.Stop}).run(ctx)
	if err == nil {
		request, err = r.Request(ctx, t, number)
	}
	if err == nil && request.Status == Red {
		return problem.New(problem.Conflict, "request %s still has %d failed records, and transfer %q has errors.mode stop; "+
			"edit or discard them first (freshet errors list %[3]s)", request.ID, request.Failed, t.Name)
	}
	return err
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

func (try *retry) run(ctx context.Context) (*Request, error) {
	for try.request = new(Request); !try.done; {
		switch err := try.change(ctx, try.transfer, func(b *book) error { return try.next(ctx, b) }); {
		case errors.Is(err, errFruitless):
		case err != nil:
			return nil, err
		case try.entered:
			try.OnChange(try.transfer.To.Name)
		}
	}
	return try.request, nil
}

// next tries as many entries as go into one transaction.
func (try *retry) next(ctx context.Context, b *book) error {
	red := b.RedRequest > 0
	if try.done = true; b.Stacked == 0 && !red || red && try.automatic {
		return nil
	}
	entries, err := try.extract(ctx, b)
	if err != nil {
		return err
	}
	if entries.records > 0 {
		if err := try.apply(ctx, b, entries); err != nil {
			return err
		}
	} else if red {
		return b.resume(ctx)
	}
	return nil
}

// extract loads the next entries. A red request's go all at once, since it is loaded whole or not at all.
func (try *retry) extract(ctx context.Context, b *book) (batch, error) {
	stack, condition := b.Stack(), "true"
	if b.RedRequest == 0 {
		condition = fmt.Sprint("s._record > ", try.after)
		if try.chosen != nil {
			chosen, err := b.tx.Compute(ctx, "_chosen_entries", try.chosen(stack))
			if err != nil || chosen == 0 {
				return batch{}, err
			}
			if _, err := b.tx.Compute(ctx, "_chosen_groups", stack.WithGroups("_chosen_entries")); err != nil {
				return batch{}, err
			}
			condition += " and " + errorstack.Among("_chosen_groups")
		}
		const last = `select count(*), coalesce(max(_record + case when _paired then 1 else 0 end), 0)
			from (select _record, _paired from %s s where %s order by _record limit %d) next_entries`
		var count int64
		err := control.Select(b.tx, fmt.Sprintf(last, stack.Table(), condition, entriesPerRetry)).Into(ctx, &count, &try.after)
		if err != nil {
			return batch{}, err
		}
		try.done, condition = count < entriesPerRetry, fmt.Sprint(condition, " and s._record <= ", try.after)
	}
	entries := batch{table: "_retried_entries", absent: b.From.Partial(), moved: b.From.Source != nil, paired: true}
	var err error
	entries.records, err = stack.Extract(ctx, b.tx, b.From.Layout, condition, entries.table)
	return entries, err
}

func (try *retry) apply(ctx context.Context, b *book, entries batch) (err error) {
	m := &member{Transfer: b.Transfer, tx: b.tx, book: b, batch: entries, alone: b.Shares(), request: b.draft(retryKind)}
	if try.entered {
		if m.request, err = b.request(ctx, try.request.number); err != nil {
			return err
		}
	}
	first := int64(math.MaxInt64)
	if b.RedRequest > 0 && !try.release {
		if first, err = b.firstOfRed(ctx); err != nil {
			return err
		}
	}
	m.halts = func(v *errorstack.Verdicts) bool { return exceeded(b.Spec.Errors, int64(len(v.FailedFrom(first))), 0) }
	stack, among := b.Stack(), errorstack.Among(entries.table)
	before, err := stack.Tally(ctx, b.tx, among)
	if err != nil {
		return err
	}
	s := &step{tx: b.tx, members: []*member{m}, origin: store.Origin{Input: store.FromErrorStack, ArrivedAt: control.Now()}}
	if err := run(ctx, []*step{s}); err != nil {
		return err
	}
	verdicts, err := m.verdictsTable(ctx)
	if err != nil {
		return err
	}
	changed, err := stack.Restate(ctx, b.tx, entries.table, verdicts, m.halted)
	if err != nil {
		return err
	}
	if changed == 0 && try.automatic {
		return errFruitless
	}
	after, err := stack.Tally(ctx, b.tx, among)
	if err != nil {
		return err
	}
	retried := func(c *Counts) *int64 { return &c.Retried }
	if err := errors.Join(b.move(ctx, before, -1, retried), b.move(ctx, after, 1, retried), m.settle(ctx)); err != nil {
		return err
	}
	m.request.add(m.outcome())
	m.request.Status, m.request.ClosedAt = Green, control.Now()
	b.enter(m.request)
	if try.request, try.entered = m.request, true; !m.halted {
		return b.resume(ctx)
	}
	red, err := b.request(ctx, b.RedRequest)
	if err == nil {
		failed := m.verdicts.FailedFrom(first)
		red.stop(failed)
		m.request.stop(failed)
	}
	return err
}

// firstOfRed gives the first entry of the red request. Older entries of the stack do not keep it red.
func (b *book) firstOfRed(ctx context.Context) (first int64, err error) {
	query := fmt.Sprintf("select coalesce(min(_record), %d) from %s where _request = %d", b.Records+1, b.Stack().Table(), b.RedRequest)
	err = control.Select(b.tx, query).Into(ctx, &first)
	return first, err
}

// resume ends the red status of a transfer's request, if it has one.
func (b *book) resume(ctx context.Context) error {
	if b.RedRequest == 0 {
		return nil
	}
	request, err := b.request(ctx, b.RedRequest)
	if err == nil {
		request.Status, b.RedRequest = Open, 0
	}
	return err
}
