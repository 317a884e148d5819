package app

import (
	"context"
	"errors"
	"slices"

	"freshet/internal/api"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/source/odp"
)

// Drop implements api.Changer. It is an apply to a catalog that lacks the objects, so it is as safe as one.
func (a *App) Drop(ctx context.Context, names []string, how api.Manner, by string) (outcome api.Dropped, _ error) {
	c, err := a.beginChange(ctx)
	if err != nil {
		return outcome, err
	}
	defer c.end()
	spec, err := a.projectForDrop(ctx, names)
	if err != nil {
		return outcome, err
	}
	remains, err := a.remains(ctx)
	if err != nil {
		return outcome, err
	}
	var drops []plan.Drop
	var objects []string
	bound, err := a.bind(ctx, spec, askFirst, func(spec *project.Project, catalog *plan.Catalog) (err error) {
		objects = withoutConnections(names, remains, catalog.Holds)
		drops, err = catalog.Drop(spec, objects)
		return err
	})
	if err == nil {
		remains, err = doomed(remains, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(objects, name) }), drops, bound)
	}
	if err != nil {
		return outcome, err
	}
	outcome.DryRun = how.DryRun
	var subscriptions []*odp.Subscription
	for _, drop := range drops {
		contents, err := bound.Count(ctx, a.staging, a.engine, drop.Holding)
		if err != nil {
			return outcome, err
		}
		loss := api.Loss{Drop: drop, Contents: contents}
		if loss.Notes, err = a.consequences(ctx, bound, drop); err != nil {
			return outcome, err
		}
		if drop.Kind == plan.SourceKind {
			subscription, err := odp.SubscriptionOf(ctx, a.staging, bound.Project, drop.Name)
			if err != nil {
				return outcome, err
			} else if subscription != nil {
				subscriptions, loss.Notes = append(subscriptions, subscription), append(loss.Notes, subscription.Fate())
			}
		}
		outcome.Objects = append(outcome.Objects, loss)
	}
	for _, r := range remains {
		outcome.Objects = append(outcome.Objects, lossOf(r, spec))
	}
	outcome.Changes = slices.DeleteFunc(bound.Changes(), func(change plan.Change) bool {
		return slices.ContainsFunc(drops, func(d plan.Drop) bool { return d.Ref == change.Ref })
	})
	if how.DryRun {
		return outcome, nil
	}
	// These go first: afterwards nothing would remember one that could not be ended.
	for _, subscription := range subscriptions {
		if err := subscription.End(ctx); err != nil {
			return outcome, err
		}
	}
	if err := c.install(ctx, bound, how, by); err != nil {
		return outcome, err
	}
	if err := plan.FinishDrops(a.alive, a.staging, a.engine); err != nil {
		return outcome, err
	}
	err = a.adopt() // a source that is still in the project begins anew
	for _, r := range remains {
		err = errors.Join(err, a.remove(ctx, r, spec))
	}
	return outcome, err
}

func (a *App) consequences(ctx context.Context, bound *plan.Plan, drop plan.Drop) ([]string, error) {
	notes := bound.Consequences(drop)
	if drop.Kind != plan.StoreKind {
		return notes, nil
	}
	subscribers, err := a.feeds.Names(ctx, drop.ID)
	for _, name := range subscribers {
		notes = append(notes, "subscriber "+name+" is removed, and its tokens are refused")
	}
	return notes, err
}

// projectForDrop leaves the edits in the folder alone if the objects are left out of the project that runs.
func (a *App) projectForDrop(ctx context.Context, names []string) (*project.Project, error) {
	runner := a.Transfers()
	if runner == nil || a.member.Differs() {
		return a.readProject(ctx)
	}
	leftOut := runner.Plan.LeftOut()
	for _, name := range names {
		if !slices.ContainsFunc(leftOut, func(l plan.LeftOut) bool { return l.Is(name) }) {
			return a.readProject(ctx)
		}
	}
	return runner.Plan.Project, nil
}
