// Package repair puts stores right after the fact: it undoes requests, rebuilds, deletes and erases.
//
// Each of these is one warehouse transaction, and its preview is the same transaction rolled back. All but an erasure
// write ordinary changes, so the stores downstream follow by themselves.
package repair

import (
	"context"
	"errors"
	"slices"

	"freshet/internal/feed"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// Repair is one call.
type Repair struct {
	*transfer.Runner
	Feeds  *feed.Service
	DryRun bool
	By     string // who asks for it
}

// Report says what a repair has done, or would do.
type Report struct {
	transfer.Outcome
	Changes []Change
	Erased  *Erased
}

// Change is what has happened to one store's rows.
type Change struct {
	Store *store.Store
	store.Counts
	Sample *transfer.Stage // the first entries of the change log
}

const sampleSize = 20

var errPreview = errors.New("a preview is never committed")

// work is a repair's transaction.
type work struct {
	Repair
	Report
	tx   warehouse.Tx
	wary bool
}

func (r Repair) write(ctx context.Context, stores []*store.Store, do func(*work) error) (report Report, err error) {
	var names []string
	for _, s := range stores {
		names = append(names, s.Name)
	}
	err = transfer.Warily(func(wary bool) error {
		return r.Engine.Write(ctx, names, func(tx warehouse.Tx) error {
			w := &work{Repair: r, tx: tx, wary: wary}
			if err := do(w); err != nil {
				return err
			}
			if report = w.Report; r.DryRun {
				return errPreview
			}
			return nil
		})
	})
	if rejected, ok := errors.AsType[*warehouse.SQLError](r.Engine.Blame(err)); ok && rejected.Data {
		return report, problem.New(problem.Invalid, "nothing was changed, because SQL raises an error for some of the data: %w", rejected)
	} else if err != nil && !errors.Is(err, errPreview) {
		return report, err
	} else if r.DryRun {
		return report, nil
	}
	return report, r.followUp(ctx, stores)
}

// followUp wakes whatever follows the stores, and lets the records through that were held behind those that are gone.
func (r Repair) followUp(ctx context.Context, stores []*store.Store) error {
	var transfers []*plan.Transfer
	for _, s := range stores {
		r.OnChange(s.Name)
		transfers = append(transfers, r.Plan.Into(s)...)
	}
	return r.Resume(ctx, transfers)
}

// change runs something that activates a store, and notes what that has changed.
func (w *work) change(ctx context.Context, target *store.Store, activate func() (store.Counts, error)) error {
	before, err := target.State(ctx, w.tx)
	if err != nil {
		return err
	}
	change := Change{Store: target}
	if change.Counts, err = activate(); err != nil {
		return err
	}
	change.Sample, err = transfer.ShowChanges(ctx, w.tx, target, before.LastActivation, sampleSize)
	w.Changes = append(w.Changes, change)
	return err
}

// open begins revisions of some stores. That comes before the first write.
func (w *work) open(ctx context.Context, stores ...*store.Store) (revisions []*transfer.Revision, _ error) {
	for _, s := range stores {
		revision, err := w.OpenRevision(ctx, w.tx, s, w.wary)
		if err != nil {
			return nil, err
		}
		revisions = append(revisions, revision)
	}
	return revisions, nil
}

func (r *Report) add(outcome transfer.Outcome) {
	r.Undone = slices.Concat(r.Undone, outcome.Undone)
	r.Records, r.Unstacked = max(r.Records, outcome.Records), r.Unstacked+outcome.Unstacked
	r.DueAgain, r.Stacked = r.DueAgain+outcome.DueAgain, r.Stacked+outcome.Stacked
}
