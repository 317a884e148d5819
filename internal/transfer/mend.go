package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"

	"freshet/internal/warehouse"
)

// Edit changes fields of the chosen stacked records, and counts those. They stay on the stack until they are retried.
func (r *Runner) Edit(ctx context.Context, t *plan.Transfer, selection errorstack.Selection, edits map[string]string, by string) (int64, error) {
	if t.Follows() && t.Subtracts() {
		return 0, problem.New(problem.Conflict, "transfer %q will later subtract these records as store %q has them, so they "+
			"cannot be edited here; correct the rows there, or the transfer's rules", t.Name, t.From.Name)
	}
	var detail []string
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		if value := edits[name]; t.From.Masks(name) {
			detail = append(detail, name+"=(masked)")
		} else {
			detail = append(detail, name+"="+strings.ReplaceAll(problem.Excerpt(value), "\x00", `\0`))
		}
	}
	return r.mend(ctx, t, selection, func(b *book, chosen string) error {
		if err := t.Stack().Reconvert(ctx, b.tx, t.Stack(), t.From.Layout, chosen, edits); err != nil {
			return err
		}
		return t.Stack().Log(ctx, b.tx, chosen, "edit", strings.Join(detail, " "), by)
	})
}

// Discard takes the chosen records off the stack for good, and counts them. The records held behind them flow on.
func (r *Runner) Discard(ctx context.Context, t *plan.Transfer, selection errorstack.Selection, by string) (int64, error) {
	count, err := r.mend(ctx, t, selection, func(b *book, chosen string) error {
		if err := t.Stack().Log(ctx, b.tx, chosen, "discard", "", by); err != nil {
			return err
		}
		tallies, err := t.Stack().Settle(ctx, b.tx, chosen, errorstack.Discarded, 0, "null")
		if err != nil {
			return err
		}
		return b.move(ctx, tallies, -1, errorstack.Discarded)
	})
	if err != nil {
		return 0, err
	}
	return count, r.releaseHeld(ctx, t)
}

// mend runs work on the entries of a selection, which it is given as a condition.
func (r *Runner) mend(ctx context.Context, t *plan.Transfer, selection errorstack.Selection, work func(*book, string) error) (count int64, err error) {
	err = r.change(ctx, t, func(b *book) error {
		if count, err = b.tx.Compute(ctx, "_chosen_entries", t.Stack().Selected(selection)); err != nil {
			return err
		}
		if asked := len(slices.Compact(slices.Sorted(slices.Values(selection.IDs)))); int(count) < asked {
			return problem.New(problem.NotFound, "%s not on the error stack of transfer %q; see freshet errors list %[2]s",
				missingEntries(selection.IDs, count), t.Name)
		}
		if count == 0 {
			return nil
		}
		return work(b, errorstack.Among("_chosen_entries"))
	})
	return count, OperatorError(err)
}

func missingEntries(asked []int64, found int64) string {
	if len(asked) == 1 {
		return fmt.Sprintf("record %d is", asked[0])
	}
	return fmt.Sprintf("%d of these records are", int64(len(asked))-found)
}

// OperatorError makes an error that an operator's own condition raised a problem of theirs.
func OperatorError(err error) error {
	if rejected, ok := errors.AsType[*warehouse.SQLError](err); ok && rejected.Data {
		return problem.New(problem.Invalid, "%w", rejected)
	}
	return err
}

// Entries lists the chosen records on a transfer's error stack, in the order of arrival.
func (r *Runner) Entries(ctx context.Context, t *plan.Transfer, selection errorstack.Selection, limit int) (entries []errorstack.Entry, err error) {
	err = r.Engine.Read(ctx, func(from control.Reader) error {
		entries, err = t.Stack().Entries(ctx, from, r.Engine.Dialect(), t.Stack().Selected(selection), limit)
		return err
	})
	return entries, OperatorError(r.Engine.Blame(err))
}
