package app

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/cluster"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
)

// Apply implements api.Changer.
func (a *App) Apply(ctx context.Context, how api.Manner, by string) ([]plan.Change, error) {
	c, err := a.beginChange(ctx)
	if err != nil {
		return nil, err
	}
	defer c.end()
	spec, err := a.readProject(ctx)
	if err != nil {
		return nil, err
	}
	bound, err := a.bind(ctx, spec, askFirst, nil)
	if err != nil {
		return nil, err
	}
	if how.DryRun {
		return bound.Changes(), nil
	}
	return bound.Changes(), c.install(ctx, bound, how, by)
}

// takeOpened is the apply of a start. Beside other servers it takes only the project that they have, since one that is
// started with old files would otherwise undo a change.
func (a *App) takeOpened(ctx context.Context) error {
	const by = "start"
	c, err := a.lockChange(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	servers, err := a.member.Servers(ctx)
	if err != nil {
		return err
	}
	var isNew bool
	var bound *plan.Plan
	isServing := func(s cluster.Server) bool { return s.URL != "" && s.IsPresent() }
	if other := slices.IndexFunc(servers, isServing); other < 0 {
		bound, err = a.bind(ctx, a.opened, askIfNeeded, func(_ *project.Project, catalog *plan.Catalog) error {
			isNew = catalog.IsNew()
			return nil
		})
	} else if bound, err = a.bindIfApplied(ctx, a.opened); errors.As(err, new(differing)) {
		return problem.New(problem.Conflict, "the project in this folder differs from the one that has been applied (%v), and server %s is running; "+
			"give this folder the same files and variables, or change the project for all servers: freshet apply", err, servers[other].Name)
	}
	if err == nil && !bound.IsCurrent() { // otherwise no backup holds up a start
		var release func()
		if release, err = a.db.BetweenBackups(ctx); err == nil {
			defer release()
		}
	}
	if err != nil {
		return err
	}
	if err = c.install(ctx, bound, api.Manner{}, by); err == nil && !isNew {
		logChanges(bound.Changes(), by)
	}
	return err
}

// readProject reads the project from its folder, and makes sure that it can take the place of the one that runs.
func (a *App) readProject(ctx context.Context) (*project.Project, error) {
	running := a.current.Load().Transfers
	if running == nil {
		return a.opened, nil
	}
	spec, err := project.Read(a.opened.Dir)
	if err != nil && spec != nil && spec.Warehouse != a.opened.Warehouse {
		return nil, err // a running server does not connect to another warehouse, even to find mistakes
	} else if err != nil {
		return nil, withFurtherMistakes(ctx, spec, err)
	}
	return spec, running.Plan.RefuseRestart(spec)
}

func logChanges(changes []plan.Change, by string) {
	for _, change := range changes {
		slog.Info("the project has changed", change.Kind, change.Name, "action", change.Action, "by", by,
			"details", strings.Join(change.Details(), "; "))
	}
}

// Edited implements api.Changer.
func (a *App) Edited() bool {
	running := a.Transfers().Plan
	if running.Project.IsUntouched() {
		return false
	}
	spec, err := project.Read(a.opened.Dir)
	if err == nil {
		spec, err = spec.With(running.Project.Tables)
	}
	return err != nil || running.Differs(spec)
}
