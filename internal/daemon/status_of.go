package daemon

import (
	"context"
	"slices"

	"freshet/internal/plan"
	"freshet/internal/store"
)

// StatusOf is Status for the objects with one name.
func (d *Daemon) StatusOf(ctx context.Context, name string) (Status, error) {
	few, narrowed := *d.plan, *d
	few.Sources = slices.DeleteFunc(slices.Clone(few.Sources), func(s *plan.Source) bool { return s.Name != name })
	few.Transfers = slices.DeleteFunc(slices.Clone(few.Transfers), func(t *plan.Transfer) bool { return t.Name != name })
	few.Stores = slices.DeleteFunc(slices.Clone(few.Stores), func(s *store.Store) bool { return s.Name != name })
	narrowed.plan = &few
	return narrowed.Status(ctx)
}
