package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/store"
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
	wary      bool                          // see member.wary

	request   *Request    // nil until it has been entered
	tried     store.Range // in the last transaction
	variables Values      // of those records' request
	done      bool
	// staysRed is true once the entries of a red full load have turned out to fail still, so that it deletes nothing yet.
	staysRed bool
}

// errFruitless rolls back an automatic retry that would change nothing.
var errFruitless = errors.New("the retry changes nothing")

// errStaysRed rolls back what a full load has deleted.
var errStaysRed = errors.New("the full load is still red")

// Retry tries the chosen entries again, each with the rest of its group. If there are none, the request has no ID. A
// standard request that is red is tried as a whole, and is the one that is given.
func (r *Runner) Retry(ctx context.Context, t *plan.Transfer, selection *errorstack.Selection) (*Request, error) {
	try := &retry{Runner: r, transfer: t}
	if selection != nil {
		try.chosen = func(s errorstack.Stack) string { return s.Selected(*selection) + " union (" + s.Orphans() + ")" }
	}
	request, err := try.run(ctx)
	if err == nil && selection != nil {
		err = r.releaseHeld(ctx, t)
	}
	if err != nil || t.IsRealtime() {
		return request, err
	}
	queue, err := r.queue(ctx, []*plan.Transfer{t})
	for _, pending := range queue {
		if pending.Status == Red {
			return r.reconsider(ctx, t, pending.Number, false)
		} else if request.ID == "" && pending.Failed+pending.Held > 0 {
			return nil, problem.New(problem.Conflict, "the stacked records belong to request %s, and can be retried once that "+
				"is activated; first run %s", pending.ID, pending.Awaits())
		}
	}
	return request, err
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

// RetryAll tries every entry again, and leaves a request only if that changes any.
func (r *Runner) RetryAll(ctx context.Context, t *plan.Transfer) error {
	_, err := (&retry{Runner: r, transfer: t, automatic: true}).run(ctx)
	return err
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

// Release applies the valid records of a request that is red or waits for its release, and lets its transfer go on.
func (r *Runner) Release(ctx context.Context, t *plan.Transfer, number int64) error {
	request, err := r.Request(ctx, t, number)
	switch {
	case err != nil:
	case request.IsPending():
		request, err = r.reconsider(ctx, t, number, true)
	case request.Status == Red:
		if _, err = (&retry{Runner: r, transfer: t, release: t.Spec.Errors.Mode != project.Stop}).run(ctx); err == nil {
			request, err = r.Request(ctx, t, number)
		}
	}
	if err == nil && request.Status == Red {
		return problem.New(problem.Conflict, "request %s still has %d failed records, and transfer %q has errors.mode stop; "+
			"edit or discard them first (freshet errors list %[3]s)", request.ID, request.Failed, t.Name)
	}
	return err
}

func (try *retry) run(ctx context.Context) (*Request, error) {
	for !try.done {
		switch err := try.change(ctx, try.transfer, func(b *book) error { return try.next(ctx, b) }); {
		case errors.Is(err, errFruitless):
		case errors.Is(err, errStaysRed):
			try.staysRed, try.done, try.request = true, false, nil
		case err != nil:
			return nil, err
		case try.request != nil:
			try.OnChange(try.transfer.To.Name)
		}
	}
	return cmp.Or(try.request, new(Request)), nil
}

// next tries as many entries as go into one transaction.
func (try *retry) next(ctx context.Context, b *book) error {
	red := b.RedRequest > 0
	if try.done = true; b.Stacked == 0 && !red || red && try.automatic {
		return nil
	}
	// A red request's entries go all at once, since it is loaded whole or not at all.
	condition, err := "true", error(nil)
	if try.tried = (store.Range{After: try.tried.UpTo, UpTo: b.Records}); !red {
		if condition, err = try.choose(ctx, b); err != nil || condition == "" {
			return err
		}
	}
	replaced, err := try.replaceIfRed(ctx, b)
	if err != nil {
		return err
	}
	entries, err := b.entries(ctx, b.Stack(), b.Transfer, condition, "_retried_entries")
	if err != nil {
		return err
	} else if entries.records == 0 {
		return b.resume(ctx)
	}
	if err = try.apply(ctx, b, entries); err == nil && replaced && b.RedRequest > 0 {
		return errStaysRed
	}
	return err
}

// replaceIfRed deletes the rows that a red request lacks, if that is a full load and has any record left.
func (try *retry) replaceIfRed(ctx context.Context, b *book) (bool, error) {
	if b.RedRequest == 0 || try.staysRed {
		return false, nil
	}
	red, err := b.request(ctx, b.RedRequest)
	if err != nil || red.Extent != store.Replacing || red.Waiting+red.Failed+red.Held == 0 {
		return false, err
	}
	try.wary = true
	return true, try.replaceLate(ctx, b, red)
}

// choose gives the condition on the next entries, or "" if there are none.
func (try *retry) choose(ctx context.Context, b *book) (string, error) {
	stack, condition := b.Stack(), "true"
	if try.chosen != nil {
		chosen, err := b.tx.Compute(ctx, "_chosen_entries", try.chosen(stack))
		if err != nil || chosen == 0 {
			return "", err
		}
		if _, err := b.tx.Compute(ctx, "_chosen_groups", stack.WithGroups("_chosen_entries")); err != nil {
			return "", err
		}
		condition = errorstack.Among("_chosen_groups")
	}
	if !b.IsRealtime() { // those of a request that has not been activated would overtake it
		pending, err := b.find(ctx, IsPending)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(pending, (*Request).IsPending); i >= 0 {
			try.tried.UpTo = pending[i].Numbers.After
		}
	}
	const next = `select count(*), coalesce(min(_record), 0), coalesce(max(_record + case when _paired then 1 else 0 end), 0)
		from (select _record, _paired from %s s where %s and %s order by _record limit %d) next_entries`
	var count, first, last int64
	query := fmt.Sprintf(next, stack.Table(), condition, try.tried.Holds("s._record"), entriesPerRetry)
	if err := control.Select(b.tx, query).Into(ctx, &count, &first, &last); err != nil || count == 0 {
		return "", err
	}
	try.done, try.tried.UpTo = count < entriesPerRetry, last
	if len(b.Variables) > 0 {
		owners, err := b.find(ctx, fmt.Sprintf("%s and status <> 'undone' and record_after < %d and record_up_to >= %[2]d", takingKinds, first))
		if try.variables = nil; len(owners) > 0 {
			try.variables, try.tried.UpTo = owners[0].Variables, min(last, owners[0].Numbers.UpTo)
			try.done = try.done && try.tried.UpTo == last
		}
		if err == nil {
			try.variables, err = try.variables.complete(ctx, b.tx, b.Transfer)
		}
		if err != nil {
			return "", err
		}
	}
	return condition + " and " + try.tried.Holds("s._record"), nil
}

// entries loads those of a stack or its archive that meet a condition, for one version of the transfer.
func (b *book) entries(ctx context.Context, from errorstack.Stack, version *plan.Transfer, condition, table string) (entries batch, err error) {
	entries = batch{table: table, absent: version.From.Partial(), moved: version.From.Source != nil, paired: true}
	entries.records, err = from.Extract(ctx, b.tx, version.From.Layout, condition, table)
	return entries, err
}

func (try *retry) apply(ctx context.Context, b *book, entries batch) (err error) {
	request := b.draft(Retry)
	if try.request == nil {
		err = b.noteBase(ctx, request)
	} else {
		request, err = b.request(ctx, try.request.Number)
	}
	first := int64(math.MaxInt64)
	if err == nil && b.RedRequest > 0 && !try.release {
		first, err = b.firstOfRed(ctx)
	}
	if err != nil {
		return err
	}
	m := try.newMember(b, request, entries)
	m.alone, m.wary, m.again, m.variables = b.Shares(), try.wary, true, try.variables
	m.redFrom, m.halts = first, func(v *errorstack.Verdicts) bool { return exceeded(b.Spec.Errors, v.Recent.Count, 0) }
	origin := store.Origin{Input: store.FromErrorStack, Records: try.tried, Extent: store.Delta, ArrivedAt: control.Now()}
	changed, err := m.restate(ctx, func() error { return run(ctx, []*step{{tx: b.tx, members: []*member{m}, origin: origin}}) })
	if err != nil {
		return err
	} else if changed == 0 && try.automatic {
		return errFruitless
	}
	if err := m.settle(ctx); err != nil {
		return err
	}
	request.Add(m.outcome())
	b.close(request)
	b.enter(request)
	if try.request = request; !m.halted {
		m.noteWarnings()
		return b.resume(ctx)
	}
	red, err := b.request(ctx, b.RedRequest)
	if err == nil {
		red.stop(m.verdicts.Recent)
		request.stop(m.verdicts.Recent)
	}
	return err
}

// restate has a member's entries judged, and brings the stack and their requests' counts up to date with the verdicts.
func (m *member) restate(ctx context.Context, judge func() error) (changed int64, err error) {
	stack, among := m.Stack(), errorstack.Among(m.batch.table)
	before, err := stack.Tally(ctx, m.tx, among)
	if err == nil {
		err = judge()
	}
	if err != nil {
		return 0, err
	}
	verdicts, err := m.verdictsTable(ctx)
	if err != nil {
		return 0, err
	}
	if changed, err = stack.Restate(ctx, m.tx, m.batch.table, verdicts, m.request.Number, m.halted); err != nil {
		return 0, err
	}
	after, err := stack.Tally(ctx, m.tx, among)
	if err == nil {
		err = errors.Join(m.book.move(ctx, before, -1, errorstack.Retried), m.book.move(ctx, after, 1, errorstack.Retried))
	}
	if err != nil || m.verdicts.Superseded == 0 {
		return changed, err
	}
	superseded, err := stack.Archive().Tally(ctx, m.tx, among+" and _outcome = 'superseded'")
	if err == nil {
		err = m.book.rebook(ctx, superseded, 1, errorstack.Retried)
	}
	return changed, err
}

// firstOfRed gives the first entry of the red request. Older entries of the stack do not keep it red.
func (b *book) firstOfRed(ctx context.Context) (first int64, err error) {
	query := fmt.Sprintf("select coalesce(min(_record), %d) from %s where _request = %d", b.Records+1, b.Stack().Table(), b.RedRequest)
	err = control.Select(b.tx, query).Into(ctx, &first)
	return first, err
}

// resume ends the red status of a transfer's real-time request, if it has one.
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
