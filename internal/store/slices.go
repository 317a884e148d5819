package store

import (
	"context"

	"freshet/internal/control"
)

// Sliced reports whether there are too many records to join all their values at once. An engine with indexes spills
// a join well, and would read all records for each slice.
func (a *activation) Sliced() bool {
	return !a.Indexed && a.AtOnce > 0 && a.Count > a.PerSlice() && !a.IsAggregate()
}

// PerSlice is less for a fold, whose state takes several times the room of the values.
func (a *activation) PerSlice() int64 {
	if a.Folds() {
		return max(a.AtOnce/4, 1)
	}
	return a.AtOnce
}

// WithinSlice reports whether a slice is at hand.
func (a *activation) WithinSlice() bool { return a.slice.Len() > 0 }

// InSlice is the condition that the _order of a key's last record is in the slice at hand.
func (a *activation) InSlice(last string) string { return a.slice.Holds(last) }

// computeSorted is compute for a table that slices read by _last. The wide rows of a large fold are sorted by a statement
// of their own, because a sort and a join that both spill can each take half of the memory.
func (a *activation) computeSorted(ctx context.Context, statement string) (int64, error) {
	if !a.Sliced() {
		return a.compute(ctx, statement)
	}
	const unsorted = "_unsorted"
	query := statements.Render(statement, a)
	if a.Folds() && a.Count > a.AtOnce {
		if _, err := a.tx.Compute(ctx, unsorted, query); err != nil {
			return 0, err
		}
		query = "select * from " + unsorted
	}
	rows, err := a.tx.Compute(ctx, "_"+statement, query+" order by _last")
	if err != nil {
		return 0, err
	}
	return rows, a.tx.Drop(ctx, unsorted)
}

// writeSlices takes the keys a slice at a time, by their last records. DuckDB can run out of memory on a join of wide
// rows that it has to spill.
func (a *activation) writeSlices(ctx context.Context) error {
	if a.Folds() && !a.Unique {
		if _, err := a.compute(ctx, "early"); err != nil {
			return err
		}
		if _, err := a.computeSorted(ctx, "earlier"); err != nil {
			return err
		}
	}
	starts, err := control.Collect(ctx, a.query("slices"), func(after *int64) []any { return []any{after} })
	for i := 0; i < len(starts) && err == nil; i++ {
		a.slice = Range{starts[i], starts[i] + a.PerSlice()}
		err = a.write(ctx)
	}
	if err != nil || a.closing == 0 {
		return err
	}
	return a.closeLate(ctx)
}

// ClosesLate reports whether versions are closed only after the last slice. A slice's rows lie all over the store, and
// for each DuckDB would read back from disk all that it has noted of the updates before.
func (a *activation) ClosesLate() bool { return a.Sliced() && a.ChangesAtOnce > 0 }

// putOffClosing adds the versions that the slice at hand ends to _closing.
func (a *activation) putOffClosing(ctx context.Context) error {
	fill := a.tx.Extend
	if a.closing == 0 {
		fill = a.tx.Compute
	}
	rows, err := fill(ctx, "_closing", statements.Render("closing", a))
	a.closing += rows
	return err
}

func (a *activation) closeLate(ctx context.Context) error {
	pages, err := a.pages(ctx, a.tx, "_closing", "_row", a.closing)
	if err != nil {
		return err
	}
	var closed int64
	for _, a.Page = range pages {
		rows, err := a.exec(ctx, "close versions")
		if err != nil {
			return err
		}
		closed += rows
	}
	return a.check("close versions", closed, a.closing)
}
