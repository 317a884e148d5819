package transfer

import (
	"context"
	"errors"
	"maps"
	"math"

	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// A standard request goes through three stages, each in transactions of its own, so that real time goes on between them:
//
//	begin      fixes its records and variables, and moves the transfer's position (this file)
//	packages   judge the records, and stack those that fail; nothing reaches the store (packages.go)
//	activate   takes all the others to the store at once, when no operator is waited for (queue.go)
//
// Whatever is interrupted goes on from its last transaction.

// Order is what an operator asks of a standard transfer.
type Order struct {
	Set         map[string]string // variables
	MarkFetched bool
}

// standardRun is one call of Run.
type standardRun struct {
	*Runner
	Order
	transfer *plan.Transfer
	given    Values
	head     int64 // of the input when the run began; -1 before that
	loaded   bool  // a full extraction has been made
}

// Run runs a standard transfer, and gives its requests. There are none if nothing is due.
func (r *Runner) Run(ctx context.Context, t *plan.Transfer, order Order) (requests []Request, err error) {
	if t.IsRealtime() {
		return nil, problem.New(problem.Invalid, "transfer %q runs in real time, by itself; add --simulate to see what it does", t.Name)
	}
	if order.MarkFetched && t.Follows() && t.Subtracts() {
		return nil, problem.New(problem.Conflict, "transfer %q would later subtract rows that it never added to store %q, "+
			"so nothing can be marked as fetched", t.Name, t.To.Name)
	}
	run := &standardRun{Runner: r, Order: order, transfer: t, head: -1}
	if run.given, err = r.given(t, order.Set); err != nil {
		return nil, err
	}
	if err := r.abandon(ctx, t, run.differs); err != nil {
		return nil, err
	}
	if err := r.Resume(ctx, []*plan.Transfer{t}); err != nil {
		return nil, err
	}
	for {
		var request *Request
		if err := r.change(ctx, t, func(b *book) (err error) { request, err = run.next(ctx, b); return err }); err != nil || request == nil {
			return requests, OperatorError(r.Engine.Blame(err))
		}
		if request, err = r.carryOut(ctx, request); err != nil {
			return requests, err
		}
		if requests = append(requests, *request); request.Status == Red {
			return requests, nil
		}
	}
}

// differs reports whether a request that is pending has to start again: the transfer has changed since, or it was
// interrupted and is now to have other variables, or to be marked as fetched.
func (run *standardRun) differs(request *Request) bool {
	asGiven := maps.Clone(request.Variables)
	maps.DeleteFunc(asGiven, func(name string, _ *string) bool { return run.given[name] == nil })
	return request.RulesVersion != run.transfer.Version || request.Status == Open && (run.MarkFetched || asGiven.String() != run.given.String())
}

// next gives the request to work on, or nil.
func (run *standardRun) next(ctx context.Context, b *book) (*Request, error) {
	pending, err := b.find(ctx, "(status = 'red' and kind = 'realtime' or "+IsPending+")")
	if err != nil {
		return nil, err
	}
	for i, request := range pending {
		switch {
		case request.Status == Red:
			return nil, problem.New(problem.Conflict, "request %s is red: it %s; %s", request.ID, request.StoppedAt(), request.RedRemedy())
		case request.Status == Open || i == 0 && request.Awaits() == "":
			run.loaded = true
			return request, nil
		}
	}
	kind := Standard
	if run.MarkFetched {
		kind = Fetched
	}
	if request, err := run.redeliver(ctx, b, kind, run.given); request != nil || err != nil {
		return request, err
	}
	wanted, err := run.choose(ctx, b)
	if err != nil || wanted == nil {
		return nil, err
	}
	request, err := run.begin(ctx, b, kind, *wanted, run.given)
	if err != nil {
		return nil, err
	}
	if wanted.extent == store.Replacing && b.From.Source != nil && b.Reached < wanted.span.After {
		_, older, err := run.Staging.Count(ctx, b.From.Source.Source, b.Reached, wanted.span.After)
		if request.note("older records were passed over, since replace takes the newest request alone", older); err != nil {
			return nil, err
		}
	}
	b.Reached = max(b.Reached, wanted.span.UpTo)
	if request.Records == 0 && wanted.extent == store.Delta { // the store's activations changed nothing
		return nil, nil
	}
	b.enter(request)
	return request, nil
}

// choose says what the next request takes, or gives nil if nothing is due.
func (run *standardRun) choose(ctx context.Context, b *book) (_ *stretch, err error) {
	wanted, reach := &stretch{extent: store.Delta}, store.Range{}
	if b.From.View == nil {
		if reach, err = run.log(b.Transfer).reach(ctx, b.tx); err != nil {
			return nil, err
		}
	}
	if run.head < 0 {
		if run.head = reach.UpTo; b.From.Source != nil {
			if run.head, err = run.Staging.ClosedHead(ctx, b.From.Name); err != nil {
				return nil, err
			}
		}
	}
	if b.Spec.Full {
		if run.loaded && (b.From.Source == nil || b.Reached >= run.head) {
			return nil, nil
		}
		if run.loaded, wanted.extent = true, store.Full; b.Spec.Replace {
			wanted.extent = store.Replacing
		}
	}
	switch wanted.span = (store.Range{After: b.Reached, UpTo: run.head}); {
	case b.Spec.Full && b.From.Source == nil:
		wanted.span = store.Range{UpTo: reach.UpTo}
		return wanted, nil
	case b.Spec.Replace:
		return run.chooseNewest(ctx, b, reach)
	case b.Spec.Full && !b.Spec.Once:
		wanted.span.After = 0
	}
	if wanted.span.After, err = run.passGap(ctx, b, wanted.span.After, reach); err != nil || wanted.span.Len() == 0 {
		return nil, err
	}
	if b.Spec.Full {
		return wanted, nil
	}
	if b.Spec.RequestByRequest && b.From.Source != nil {
		first, err := run.Staging.RequestAfter(ctx, b.From.Name, wanted.span.After)
		if wanted.span.UpTo = first.LastPackage; err != nil {
			return nil, err
		}
	}
	wanted.span, wanted.extent, err = run.log(b.Transfer).part(ctx, wanted.span)
	return wanted, err
}

// chooseNewest picks the source's newest closed request that has not been undone.
func (run *standardRun) chooseNewest(ctx context.Context, b *book, reach store.Range) (*stretch, error) {
	withdrawals, err := Withdrawals(ctx, b.tx, b.From.Name)
	newest := staging.Request{Number: math.MaxInt64}
	for withdrawn := true; withdrawn && err == nil; _, withdrawn = withdrawals[newest.Number] {
		newest, err = run.Staging.ClosedBefore(ctx, b.From.Name, newest.Number)
	}
	wanted := &stretch{span: store.Range{After: newest.FirstPackage - 1, UpTo: newest.LastPackage}, extent: store.Replacing}
	switch {
	case err != nil || newest.Number == 0 || b.Spec.Once && newest.LastPackage <= b.Reached:
		return nil, err
	case newest.Records == 0:
		wanted.span = store.Range{After: run.head, UpTo: run.head}
	case wanted.span.After < reach.After:
		return nil, problem.New(problem.Conflict, "request %s has been pruned from staging; load source %q again", newest.ID(), b.From.Name)
	}
	return wanted, nil
}

// redeliver begins a request for the records of an undone one that later requests have gone past. It gives nil if there is none.
func (r *Runner) redeliver(ctx context.Context, b *book, kind Kind, given Values) (*Request, error) {
	undone, err := b.find(ctx, "due_again")
	if err != nil || len(undone) == 0 {
		return nil, err
	}
	undone[0].DueAgain = false
	request, err := r.begin(ctx, b, kind, stretch{span: undone[0].Span, extent: store.Delta}, given)
	if err == nil {
		b.enter(request)
	}
	return request, err
}

// begin drafts a request, and numbers its records.
func (r *Runner) begin(ctx context.Context, b *book, kind Kind, wanted stretch, given Values) (_ *Request, err error) {
	request := b.draft(kind)
	request.Span, request.Extent, wanted.taken = wanted.span, wanted.extent, b.Records
	if request.Variables, err = given.complete(ctx, b.tx, b.Transfer); err != nil {
		return nil, err
	}
	switch {
	case b.From.Source != nil:
		err = r.number(ctx, b, request)
	case kind == Fetched && b.From.Store != nil && wanted.extent == store.Delta:
		var changes int64
		changes, _, err = b.From.Store.Backlog(ctx, b.tx, wanted.span)
		request.Numbers = store.Range{After: b.Records, UpTo: b.Records + changes}
	case kind == Fetched:
		request.Numbers = store.Range{After: b.Records, UpTo: b.Records}
	default:
		request.Numbers, err = copiedInput{b.Transfer}.add(ctx, b.tx, wanted)
	}
	b.Records, request.judged, request.Records = request.Numbers.UpTo, request.Numbers.After, request.Numbers.Len()
	if kind == Fetched {
		request.Fetched = request.Records - request.Undone
		b.close(request)
	} else {
		request.Waiting = request.Records - request.Undone
	}
	return request, err
}

// number gives a request the numbers of its staged records, and counts those that have been withdrawn.
func (r *Runner) number(ctx context.Context, b *book, request *Request) error {
	first, records, err := r.Staging.Count(ctx, b.From.Source.Source, request.Span.After, request.Span.UpTo)
	if err != nil {
		return err
	}
	after := max(b.Records, first-1)
	request.Numbers, request.shift = store.Range{After: after, UpTo: after + records}, after-(first-1)
	withdrawals, err := Withdrawals(ctx, b.tx, b.From.Name)
	for _, withdrawn := range withdrawals {
		request.Undone += withdrawn.Within(request.Staged()).Len()
	}
	return err
}

// Warily runs a transaction, and again if an expression has aborted it. See member.wary.
func Warily(transaction func(wary bool) error) error {
	if err := transaction(false); !errors.Is(err, warehouse.ErrAborted) {
		return err
	}
	return transaction(true)
}
