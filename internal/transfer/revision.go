package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Revision changes the past of one store, within one transaction. First some records are taken out of its transfers'
// books: see Withdraw and Undo. Then Replay makes the rows what they would have been without them.
type Revision struct {
	*Runner
	Store *store.Store
	// Histories has every transfer that has written the store, by id.
	Histories map[int]*plan.History
	Outcome

	tx    warehouse.Tx
	wary  bool
	books map[int]*book
	// base is the last activation that is not affected. In an append store it may be enough to delete the rows that meet
	// one of the removals.
	base     int64
	removals []string
	replays  map[int]*Request // by transfer
}

// Outcome is what a revision has done to the transfers' books.
type Outcome struct {
	Undone    []string // the ids of the requests that are undone as a whole
	Records   int64    // that had been taken
	Unstacked int64    // of those
	DueAgain  int64    // of those
	Stacked   int64    // other records, that had taken effect or been superseded
}

const unaffected = math.MaxInt64

// OpenRevision begins a revision. The transaction has to name the store, and to run within Warily.
func (r *Runner) OpenRevision(ctx context.Context, tx warehouse.Tx, target *store.Store, wary bool) (_ *Revision, err error) {
	v := &Revision{Runner: r, Store: target, tx: tx, wary: wary, books: map[int]*book{}, base: unaffected, replays: map[int]*Request{}}
	if v.Histories, err = r.Plan.Histories(ctx, tx, target); err != nil {
		return nil, err
	}
	var latest []*plan.Transfer
	for id, history := range v.Histories {
		latest = append(latest, history.Latest())
		for _, version := range history.Versions {
			// An engine may be able to prepare a quick way in for these columns only before its first write.
			schema := version.From.Schema
			if err := tx.Load(ctx, fmt.Sprint("_empty", id, "_", schema.Version), append(schema.Columns(), record.NumberColumn)); err != nil {
				return nil, err
			}
		}
	}
	books, err := openBooks(ctx, tx, latest...)
	for _, b := range books {
		v.books[b.ID] = b
	}
	return v, err
}

func (v *Revision) eachBook() []*book {
	return slices.SortedFunc(maps.Values(v.books), func(a, b *book) int { return a.ID - b.ID })
}

func (v *Revision) save(ctx context.Context) error {
	for _, b := range v.eachBook() {
		if err := b.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Withdraw takes the records with these numbers in a source's staging out of every request that has them.
func (v *Revision) Withdraw(ctx context.Context, source string, staged store.Range) error {
	for _, b := range v.eachBook() {
		if b.From.Source == nil || b.From.Name != source {
			continue
		}
		requests, err := b.find(ctx, "status <> 'undone' and "+took(staged))
		for _, request := range requests {
			if err == nil {
				err = v.withdraw(ctx, b, request, staged.Shifted(request.shift).Within(request.Numbers))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *Revision) withdraw(ctx context.Context, b *book, request *Request, numbers store.Range) error {
	v.affect(b, request, numbers)
	before := request.Undone
	if err := v.forget(ctx, b, numbers); err != nil {
		return err
	}
	rest := numbers.Len() - (request.Undone - before)
	deduct(rest, &request.Waiting, &request.Fetched, &request.Applied, &request.Filtered, &request.Discarded)
	if request.Undone += rest; request.Undone == request.Records {
		v.markUndone(b, request)
	} else if request.IsPending() && request.Status == Red && request.Failed == 0 {
		request.Status, request.Warnings = Open, 0 // it is judged again when it is activated
	}
	return v.restore(ctx, b, numbers.Holds("_left_by"))
}

// affect notes how far back the rows depend on some records of a request.
func (v *Revision) affect(b *book, request *Request, numbers store.Range) {
	if v.Records += numbers.Len(); request.Kind == Fetched || request.IsPending() {
		return
	}
	removal := ""
	if v.Store.IsAppend() && request.Takes() && request.Extent != store.Replacing {
		removal = fmt.Sprintf("s._writers = %d and %s", v.Store.WriterBit(b.ID), numbers.Holds("s._record"))
	}
	v.base, v.removals = min(v.base, request.base), append(v.removals, removal)
}

func (v *Revision) markUndone(b *book, request *Request) {
	b.close(request)
	request.Status, request.Counts = Undone, Counts{Records: request.Records, Undone: request.Records}
	v.Undone = append(v.Undone, request.ID)
}

// forget removes what a transfer has of some records outside the store.
func (v *Revision) forget(ctx context.Context, b *book, numbers store.Range) error {
	stacked, err := b.remove(ctx, numbers.Holds("s._record"), func(c *Counts) *int64 { return &c.Undone })
	v.Unstacked += stacked
	for _, table := range RecordTables(v.Histories[b.ID]) {
		if err == nil {
			_, err = v.tx.Exec(ctx, "delete from "+table+" where "+numbers.Holds("_record"))
		}
	}
	return err
}

// RecordTables lists the tables with kept rows and copied records that a transfer has, over all its versions.
func RecordTables(history *plan.History) (tables []string) {
	for _, version := range history.Versions {
		if version.Keeps() {
			tables = append(tables, KeptTable(version))
		}
		if version.From.Source == nil && !slices.Contains(tables, CopiedTable(version)) {
			tables = append(tables, CopiedTable(version))
		}
	}
	return tables
}

// remove deletes the entries s that meet a condition from the stack and its archive, and books them to one of their
// requests' counts. It counts those that were on the stack.
func (b *book) remove(ctx context.Context, condition string, to func(*Counts) *int64) (stacked int64, err error) {
	for _, part := range []errorstack.Stack{b.Stack(), b.Stack().Archive()} {
		tallies, err := part.Remove(ctx, b.tx, condition)
		if err != nil {
			return 0, err
		}
		for _, tally := range tallies {
			request, err := b.request(ctx, tally.Request)
			if err != nil {
				return 0, err
			}
			*request.in(tally.State) -= tally.Entries
			if *to(&request.Counts) += tally.Entries; !part.Settled {
				stacked += tally.Entries
			}
		}
	}
	b.Stacked -= stacked
	return stacked, nil
}

// restore puts entries of the archive back on the stack, because what took them off it is undone.
func (v *Revision) restore(ctx context.Context, b *book, condition string) error {
	before := b.Stacked
	were, are, err := b.Stack().Restore(ctx, v.tx, condition)
	if err == nil {
		err = errors.Join(b.rebook(ctx, were, -1, errorstack.Retried), b.move(ctx, are, 1, errorstack.Retried))
	}
	if v.Stacked += b.Stacked - before; before == 0 && b.Stacked > 0 {
		b.grouping = v.Plan.Grouping(b.Transfer)
	}
	return err
}

// Undo takes one of a transfer's requests out of the store, with its later ones. In an append store it can go by itself.
func (v *Revision) Undo(ctx context.Context, t *plan.Transfer, number int64) error {
	b := v.books[t.ID]
	request, err := b.request(ctx, number)
	switch {
	case err != nil:
		return err
	case request.Status == Undone:
		return problem.New(problem.Conflict, "request %s is undone already", request.ID)
	case request.Kind == Replay:
		return problem.New(problem.Conflict, "request %s only holds the records that an undo or a rebuild has stacked; "+
			"retry or discard them", request.ID)
	}
	requests, err := b.find(ctx, fmt.Sprint("status <> 'undone' and kind <> 'replay' and number >= ", number))
	if err != nil {
		return err
	}
	// What is delivered again has to keep its place before or after a full load of the source.
	ordered := !t.Spec.Once && !t.Spec.Full && slices.ContainsFunc(requests, func(r *Request) bool { return r.Extent == store.Replacing })
	if v.Store.IsAppend() && !request.IsPending() && !ordered {
		requests = requests[:1]
	}
	return v.takeBack(ctx, b, requests, !t.Spec.Once)
}

// UndoUpTo takes a transfer's activated requests out of the store, up to a number. Nothing is due again.
func (v *Revision) UndoUpTo(ctx context.Context, t *plan.Transfer, number int64) error {
	b := v.books[t.ID]
	requests, err := b.find(ctx, fmt.Sprint("status = 'green' and kind in ('realtime', 'standard') and number <= ", number))
	if err != nil || len(requests) == 0 {
		return err
	}
	return v.takeBack(ctx, b, requests, false)
}

// takeBack undoes requests that follow one another. With again, their records are to be delivered once more; those that
// never reached the store always are.
func (v *Revision) takeBack(ctx context.Context, b *book, requests []*Request, again bool) error {
	var numbers store.Range
	var ids, retries []string
	var due []*Request
	for _, request := range requests {
		if ids = append(ids, sqltext.String(request.ID)); !request.Takes() {
			retries = append(retries, fmt.Sprint(request.Number))
			v.affect(b, request, store.Range{})
			continue
		}
		if v.affect(b, request, request.Numbers); numbers.Len() == 0 {
			numbers.After = request.Numbers.After
		}
		if numbers.UpTo = request.Numbers.UpTo; again || len(due) > 0 || request.IsPending() || request.Kind == Fetched {
			due = append(due, request)
		}
	}
	if err := v.makeDue(ctx, b, due, again); err != nil {
		return err
	}
	if err := v.forget(ctx, b, numbers); err != nil {
		return err
	}
	left := fmt.Sprintf("(%s or _outcome = 'retried' and _left_in in (%s))", numbers.Holds("_left_by"), strings.Join(append(retries, "0"), ", "))
	if err := v.restore(ctx, b, left); err != nil {
		return err
	}
	for _, request := range requests {
		v.markUndone(b, request)
	}
	return v.Store.Amend(ctx, v.tx, "void = true", fmt.Sprintf("transfer = %d and request in (%s)", b.ID, strings.Join(ids, ", ")))
}

// makeDue moves the position back to before some requests. Where later ones stay, these are delivered out of turn.
func (v *Revision) makeDue(ctx context.Context, b *book, due []*Request, again bool) error {
	if len(due) == 0 {
		return nil
	}
	first, last := due[0], due[len(due)-1]
	staying, err := b.find(ctx, fmt.Sprintf("%s and status <> 'undone' and number > %d", takingKinds, last.Number))
	if err != nil {
		return err
	}
	if last.Numbers.UpTo == b.Records || again && len(staying) == 0 {
		b.Reached, b.Records = first.reachedBefore, first.Numbers.After
	}
	outOfTurn, err := b.find(ctx, "due_again")
	if err != nil {
		return err
	}
	for _, request := range due {
		if request.Extent == store.Delta {
			outOfTurn = append(outOfTurn, request)
		}
		if request.Extent == store.Delta || !b.Spec.Full {
			v.DueAgain += request.Records - request.Undone
		}
	}
	for _, request := range outOfTurn {
		request.DueAgain = request.Span.After < b.Reached
	}
	if b.From.View != nil || first.Extent != store.Delta && (b.Spec.Full || b.From.Store != nil) {
		return nil
	}
	reach, err := v.log(b.Transfer).reach(ctx, v.tx)
	if err == nil && first.Span.After < reach.After && !b.canStartLate(first.Span.After) {
		return problem.New(problem.Conflict, "the records of request %s have been pruned from %q, so they cannot be delivered "+
			"again; to take them out for good, undo their source's request, or give the transfer once: true", first.ID, b.From.Name)
	}
	return err
}
