package app

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"freshet/internal/api"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/transfer"
)

// Apply implements api.Changer.
func (a *App) Apply(ctx context.Context, how api.Manner, by string) ([]plan.Change, error) {
	end, err := a.beginChange(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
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
	return bound.Changes(), a.install(ctx, bound, how, by)
}

// beginChange waits for the turn, and finishes what an earlier change has left undone.
func (a *App) beginChange(ctx context.Context) (end func(), _ error) {
	release, err := a.db.BetweenBackups(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if end == nil {
			release()
		}
	}()
	select {
	case a.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-a.alive.Done():
		return nil, problem.New(problem.Unavailable, "the server is stopping; the next start takes the project as it is")
	}
	if err := plan.FinishDrops(ctx, a.staging, a.engine); err != nil {
		<-a.turn
		return nil, err
	}
	return func() { <-a.turn; release() }, nil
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

// install makes the data fit a plan, and has that take the place of the one that runs, if any. The warehouse changes in
// one transaction, which decides: if it fails, or the process is killed before it, the old plan still fits the data.
func (a *App) install(ctx context.Context, bound *plan.Plan, how api.Manner, by string) error {
	if err := a.staging.KeepTables(ctx, bound.Project.Tables); err != nil {
		return err
	}
	running, touched, patience := a.current.Load(), lifecycle.Set{}, grace
	if running.number > 0 {
		touched = bound.Touches(running.Transfers.Plan)
		patience += running.Transfers.Plan.Project.Limits.QueryTime // so that any query can end
	}
	// The tasks stop only after the calls, which may be waiting for them.
	open, err := a.gate.Close(ctx, touched, patience, how.Interrupt)
	if err != nil {
		return err
	}
	defer open()
	a.tasks.Stop(touched)
	defer a.startTasks()
	runner := a.newRunner(bound, running.number+1)
	lower := a.fence.raise(touched, running.number+1)
	bound.Author = by
	if err := bound.Install(ctx, a.staging, runner.Engine, runner); err != nil && (running.number == 0 || !a.isInstalled(runner)) {
		lower()
		return fmt.Errorf("making the data fit the project: %w", err)
	}
	a.current.Store(a.succeed(running, runner, touched))
	if running.number > 0 {
		logChanges(bound.Changes(), by)
	}
	if err := a.adopt(); err != nil {
		return err
	}
	for _, s := range bound.Rebuilds() {
		if err := runner.Resume(ctx, bound.Into(s)); err != nil { // their workers go on trying, and status says so
			slog.Error("a store could not be rebuilt under its new rules", "store", s.Name, "error", err)
		}
	}
	return nil
}

// isInstalled asks until the warehouse answers. Neither plan could run before then.
func (a *App) isInstalled(runner *transfer.Runner) bool {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 5 * time.Second
	installed, err := backoff.Retry(a.alive, func() (bool, error) { return runner.Plan.IsInstalled(a.alive, runner.Engine) },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return installed && err == nil
}

func logChanges(changes []plan.Change, by string) {
	for _, change := range changes {
		slog.Info("the project has changed", change.Kind, change.Name, "action", change.Action, "by", by,
			"details", strings.Join(change.Details(), "; "))
	}
}

// Edited implements api.Changer.
func (a *App) Edited() bool {
	spec, err := project.Read(a.opened.Dir)
	running := a.Transfers().Plan
	if err == nil {
		spec, err = spec.With(running.Project.Tables)
	}
	return err != nil || running.Differs(spec)
}
