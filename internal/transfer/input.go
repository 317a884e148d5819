package transfer

import (
	"context"
	"fmt"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// input is where a transfer extracts records: a source's staging, a store's change log, or the copy that a standard
// request has made of a store or view.
type input interface {
	// extract loads records into a work table.
	extract(ctx context.Context, tx warehouse.Tx, table string, wanted stretch) (batch, error)
	// reach gives the positions that can be read. Those before it have been pruned.
	reach(ctx context.Context, from control.Reader) (store.Range, error)
}

// log is an input that can be followed in real time. A position in it is the number of a package or of an activation.
type log interface {
	input
	// cuts lists the first few places in a span at which a batch may end. There is one unless the span is empty.
	cuts(ctx context.Context, from control.Reader, span store.Range) ([]cut, error)
	// part gives the start of a span, as far as it has one extent.
	part(ctx context.Context, span store.Range) (store.Range, store.Extent, error)
	// ends says when a transfer's open request is to close. The zero time means that the input will tell.
	ends(ctx context.Context, request *Request, reached int64) (time.Time, error)
}

// stretch says which records to extract.
type stretch struct {
	span   store.Range
	extent store.Extent
	// taken is the last number that the transfer has given to a record. These go on from there, unless their own numbers
	// are higher. So a transfer's numbers rise even where it reads a record for the second time.
	taken int64
	only  store.Range // of those numbers; the zero Range for all
}

// cut is the end of a push, or of a commit to a store.
type cut struct {
	position      int64
	seal          int64 // puts the cuts of a stream's sources into one order
	size          int64 // since the cut before
	sourceRequest int64
	arrivedAt     time.Time
}

// cutsAtOnce bounds the look ahead, and with it a batch of very small packages.
const cutsAtOnce = 5000

// batch is records in a work table, or a subquery on one, which has record.NumberColumn and the columns of the input's schema.
type batch struct {
	table   string
	records int64
	size    int64 // in memory, or 0 if that is not known
	// numbers also has those of the records that are left out, because they were withdrawn, erased, or overtaken by a
	// full load among them.
	numbers                      store.Range
	withdrawn, erased, overtaken int64
	emptied                      int64 // the record of a full load that found its table empty is left out too
	shift                        int64 // from the numbers in staging
	fullIsUndone                 bool  // it was to replace, but every full load among them has been withdrawn
	// These are false if no record leaves a field out, has an old key, or is half of a pair. That saves steps.
	absent, moved, paired bool
}

// delivers reports whether the records can stand for all that their source has. Erased ones were delivered too.
func (b batch) delivers() bool { return b.records+b.erased+b.emptied > 0 && !b.fullIsUndone }

// where keeps the records i that meet a condition.
func (b batch) where(ctx context.Context, from control.Reader, condition string) (batch, error) {
	b.table = "(select * from " + b.table + " i where " + condition + ")"
	err := control.Select(from, "select count(*) from "+b.table+" i").Into(ctx, &b.records)
	return b, err
}

func (r *Runner) log(t *plan.Transfer) log {
	if t.From.Source != nil {
		return stagedInput{r.Staging, t.From.Source, r.BatchSize, t.Spec.Parallel}
	}
	return changeInput{t.From}
}

// inputKind is how the journal calls the input of a transfer.
func inputKind(t *plan.Transfer) store.Input {
	switch {
	case t.From.Source != nil:
		return store.FromStaging
	case t.From.Store != nil:
		return store.FromChanges
	default:
		return store.FromExtract
	}
}

// passGap gives the position from which a transfer reads, if it is to go on after the given one. What it has missed
// must not have been pruned, unless that does no harm or an operator has accepted it.
func (r *Runner) passGap(ctx context.Context, b *book, after int64, reach store.Range) (int64, error) {
	if after >= reach.After || b.canStartLate(after) {
		return after, nil
	}
	remedy := ""
	if b.From.Source != nil {
		// A full load replaces all that came before it.
		full, err := r.Staging.FullRequestAfter(ctx, b.From.Name, reach.After)
		if err == nil && full.Number > 0 && full.FirstPackage <= reach.After { // only its end is left
			full, err = r.Staging.FullRequestAfter(ctx, b.From.Name, full.LastPackage)
		}
		if remedy = "run freshet load " + b.From.Name + " --full, or "; err != nil || full.Number > 0 {
			return full.FirstPackage - 1, err
		}
	}
	switch {
	case b.From.Store != nil && b.Subtracts():
		return 0, problem.New(problem.Conflict, "changes of store %q that transfer %q has not taken have been pruned; "+
			"run freshet rebuild %s", b.From.Name, b.Name, b.To.Name)
	case !b.acceptsGap:
		return 0, problem.New(problem.Conflict, "the oldest records of %q have been pruned, so transfer %q would load only "+
			"a part; %sto go on with what is left, run freshet transfer %[2]s --accept-gap", b.From.Name, b.Name, remedy)
	case b.From.Store != nil:
		return after, nil
	default:
		return reach.After, nil
	}
}

// canStartLate reports whether reading from a position does without what has been pruned: all that is left of a change
// log still adds up to the rows.
func (b *book) canStartLate(after int64) bool {
	return b.From.Store != nil && after == 0 && (b.Keyed || b.Subtracts())
}

// AcceptGap lets a transfer start although its input has been partly pruned.
func (r *Runner) AcceptGap(ctx context.Context, t *plan.Transfer) error {
	return r.change(ctx, t, func(b *book) error {
		b.acceptsGap = true
		return nil
	})
}

func foreignPosition(b *book, head int64) error {
	return fmt.Errorf("transfer %q has read %q up to position %d, but that ends at %d; the data files do not belong "+
		"together, so restore them all from one backup", b.Name, b.From.Name, b.Reached, head)
}
