package app

import (
	"context"
	"fmt"
	"slices"

	"freshet/internal/api"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/source/cdc"
)

// A connection's slot outlasts its sources, as any data does, so that they can come back without a new copy. It goes
// when the last of them is dropped, or the connection by name.

func (a *App) remains(ctx context.Context) ([]cdc.Remains, error) {
	return cdc.AllRemains(ctx, a.staging, a.db.Secret, plan.StreamOf(""))
}

func isRead(r cdc.Remains, bound *plan.Plan) bool { return len(bound.Streams()[r.Stream]) > 0 }

// IdleSlots implements api.Databases.
func (a *App) IdleSlots(ctx context.Context) (notes []string, _ error) {
	all, err := a.remains(ctx)
	for _, r := range all {
		if !isRead(r, a.Transfers().Plan) {
			notes = append(notes, fmt.Sprintf("connection %q is no longer read, and its database keeps all its log for the slot %s, "+
				"which can fill its disk; to remove that: freshet drop %s", r.Connection, r.Slot(), refOf(r)))
		}
	}
	return notes, err
}

func refOf(r cdc.Remains) plan.Ref { return plan.Ref{Kind: project.ConnectionKind, Name: r.Connection} }

// withoutConnections leaves the names that are not those of a connection with a slot.
func withoutConnections(names []string, all []cdc.Remains, isObject func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !isObject(name) && slices.ContainsFunc(all, func(r cdc.Remains) bool { return refOf(r).Is(name) })
	})
}

// doomed picks the slots that go with a drop.
func doomed(all []cdc.Remains, named []string, drops []plan.Drop, bound *plan.Plan) (chosen []cdc.Remains, _ error) {
	isKept := func(source string) bool {
		return !slices.ContainsFunc(drops, func(d plan.Drop) bool { return d.Ref == plan.Ref{Kind: plan.SourceKind, Name: source} })
	}
	for _, r := range all {
		isNamed := slices.ContainsFunc(named, refOf(r).Is)
		if isNamed && isRead(r, bound) {
			return nil, problem.New(problem.Conflict, "connection %q is being read; first leave its mirror and its cdc sources out of the file, "+
				"and keep its url", r.Connection)
		} else if isNamed || !isRead(r, bound) && len(r.Sources) > 0 && !slices.ContainsFunc(r.Sources, isKept) {
			chosen = append(chosen, r)
		}
	}
	return chosen, nil
}

func lossOf(r cdc.Remains, spec *project.Project) api.Loss {
	note := "the slot " + r.Slot() + " and its publications are removed from the database"
	if spec.Connection(r.Connection) == nil {
		note = "the project no longer has its url, so run this in its database: " + r.ByHand()
	}
	return api.Loss{Drop: plan.Drop{Holding: plan.Holding{Ref: refOf(r)}}, Notes: []string{note}}
}

func (a *App) remove(ctx context.Context, r cdc.Remains, spec *project.Project) error {
	if c := spec.Connection(r.Connection); c != nil {
		if err := r.Remove(ctx, c.URL); err != nil {
			return problem.New(problem.Unavailable, "the slot %s is still in its database: %s; to try again: freshet drop %s",
				r.Slot(), spec.Conceal(err.Error()), refOf(r))
		}
	}
	return r.Forget(ctx, a.staging)
}
