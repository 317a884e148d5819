package transfer

import (
	"context"
	"errors"
	"slices"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/store"
)

// Resume brings transfers up to date with the project, and finishes what they may have been in the middle of when the
// process stopped. It comes before their first job, and after an undo.
func (r *Runner) Resume(ctx context.Context, transfers []*plan.Transfer) error {
	var positions map[int]Position
	var states map[int]store.State
	var unfinished []int
	err := r.Engine.Read(ctx, func(from control.Reader) (err error) {
		if positions, err = Positions(ctx, from); err != nil {
			return err
		}
		query := control.Select(from, "select distinct transfer from freshet.requests where due_again or "+IsPending)
		if unfinished, err = control.Collect(ctx, query, func(id *int) []any { return []any{id} }); err == nil {
			states, err = store.States(ctx, from)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, t := range transfers {
		if states[t.To.ID].Outdated == store.OldSums {
			err = r.rebuildSums(ctx, t.To)
		}
		if err == nil && t.IsRealtime() && slices.Contains(unfinished, t.ID) {
			err = r.finishStandard(ctx, t)
		}
		if err == nil {
			err = r.resume(ctx, t, positions[t.ID])
		}
		if err != nil {
			return Blamed(err, t)
		}
	}
	return nil
}

// finishStandard deals with the standard requests of a real-time transfer: those from before its type changed, and
// those that deliver an undone request again.
func (r *Runner) finishStandard(ctx context.Context, t *plan.Transfer) error {
	err := r.abandon(ctx, t, func(request *Request) bool { return request.RulesVersion != t.Version })
	for err == nil {
		var request *Request
		err = r.change(ctx, t, func(b *book) error {
			pending, err := b.find(ctx, IsPending)
			if len(pending) > 0 {
				request = pending[0]
			} else if err == nil {
				request, err = r.redeliver(ctx, b, Standard, nil)
			}
			return err
		})
		if err == nil && request != nil {
			request, err = r.carryOut(ctx, request)
		}
		if request == nil || request.IsPending() {
			break
		}
	}
	return err
}

func (r *Runner) resume(ctx context.Context, t *plan.Transfer, position Position) error {
	if !t.IsRealtime() && position.openRequest > 0 {
		if err := r.closeOpen(ctx, t); err != nil {
			return err
		}
	}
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
