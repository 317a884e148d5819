package repair

import (
	"context"

	"freshet/internal/problem"
	"freshet/internal/store"
)

// Rebuild computes a store again from its inputs, under today's rules and lookups, and activates the difference.
func (r Repair) Rebuild(ctx context.Context, target *store.Store) (Report, error) {
	if len(r.Plan.Into(target)) == 0 {
		return Report{}, problem.New(problem.Conflict, "no transfer writes store %q, so there is nothing to compute it from", target.Name)
	}
	report, err := r.write(ctx, []*store.Store{target}, func(w *work) error {
		revisions, err := w.open(ctx, target)
		if err != nil {
			return err
		}
		err = w.change(ctx, target, func() (store.Counts, error) { return revisions[0].Rebuild(ctx, "rebuild") })
		w.Stacked = revisions[0].Stacked
		return err
	})
	for _, t := range r.Plan.Into(target) {
		if err == nil && !r.DryRun { // what failed under the old rules may pass now
			err = r.RetryAll(ctx, t)
		}
	}
	return report, err
}
