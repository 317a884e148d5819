package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/project"
)

// A change at another server pauses this one as it does its own: calls drain, the gate closes, tasks stop. Afterwards this
// one binds its own files to the new catalog. No definition travels between servers, so neither do secrets or commands.

type phase int

const (
	draining phase = iota
	closing
	stopping
	resuming
)

// pausing is one phase of a change, for the other servers.
type pausing struct {
	ID        string
	Phase     phase
	From      int64 // the number of the plan that it replaces
	Touched   lifecycle.Set
	Interrupt bool
}

// pause lasts from closing until resuming, or until the change's lock is found free.
type pause struct {
	pausing
	open func()
}

func (p *pause) stops(t lifecycle.Task) bool {
	return p != nil && p.Phase == stopping && p.Touched.Stops(t.Uses)
}

func (a *App) pauseFor(ctx context.Context, step pausing) error {
	if a.plan() == nil { // it takes the latest when it has the lock
		return nil
	} else if step.Phase == draining {
		return a.gate.Drain(ctx, step.Touched, a.patience())
	}
	end, err := a.takeTurn(ctx)
	if err != nil {
		return ctx.Err() // one that is stopping is in nobody's way
	}
	defer end()
	switch isKnown := a.paused != nil && a.paused.ID == step.ID; {
	case step.Phase == closing && !isKnown:
		if err := a.resume(ctx); err != nil {
			return err
		}
		open, err := a.gate.Close(ctx, step.Touched, a.patience(), step.Interrupt)
		if err == nil {
			a.paused = &pause{step, open}
		}
		return err
	case step.Phase == stopping && isKnown:
		a.paused.Phase = stopping
		a.tasks.Stop(step.Touched)
		if own, _ := a.member.Plan(); own == step.From {
			a.member.Expect(own + 1)
		}
	case step.Phase == resuming && (isKnown || a.paused == nil):
		return a.resume(ctx)
	}
	return nil
}

// keepUp is for what no errand has told this server: it was out of touch, its files differ, or a change has been cut short.
func (a *App) keepUp(ctx context.Context) {
	end, err := a.takeTurn(ctx)
	if err != nil {
		return
	}
	defer end()
	if own, latest := a.member.Plan(); a.plan() == nil || own >= latest && a.paused == nil && !a.unadopted {
		return
	}
	if a.paused != nil {
		if free, _ := a.db.IsFree(ctx, changeLock.Name); !free {
			return
		}
	}
	_ = a.resume(ctx) // it looks again
}

// resume follows the latest plan if it can, and ends any pause. It is for whoever has the turn.
func (a *App) resume(ctx context.Context) error {
	if !a.db.IsShared() {
		return nil
	} else if err := a.follow(ctx); err != nil {
		return err
	}
	paused := a.paused
	a.paused = nil
	if a.startTasks(); paused != nil {
		paused.open()
	}
	return nil
}

func (a *App) follow(ctx context.Context) error {
	own, _ := a.member.Plan()
	latest, touched, err := a.member.TouchedSince(ctx, own)
	if err != nil {
		return err
	} else if a.plan() == nil || latest == own {
		if a.member.Adopt(latest, ""); a.unadopted {
			return a.adopt()
		}
		return nil
	}
	bound, differs, err := a.bindApplied(ctx)
	if err != nil {
		return err
	}
	if now, _, err := a.member.TouchedSince(ctx, latest); err != nil {
		return err
	} else if now != latest {
		return a.follow(ctx)
	}
	if bound == nil {
		if !a.member.Differs() {
			slog.Error("the project has been changed at another server; this one does no work until it has the same files and variables", "differing", differs)
		}
		a.member.Adopt(own, differs)
		return nil
	}
	maps.Copy(touched, bound.Touches(a.plan()))
	open, err := a.gate.Close(ctx, touched, grace, true)
	if err != nil {
		return err
	}
	defer open()
	a.tasks.Stop(touched)
	defer a.startTasks()
	next := a.current.Load().number + 1
	a.fence.raise(touched, next)
	a.member.Expect(latest)
	slog.Info("the project has been changed at another server, and this one has followed")
	return a.takeUp(a.newRunner(bound, next), touched, latest)
}

// differing is why a project is not the one that has been applied.
type differing struct{ error }

// bindApplied tries the project that runs, of which only the tables may have changed, and then the one in the folder.
// If neither is the one that has been applied, it says how the second differs.
func (a *App) bindApplied(ctx context.Context) (_ *plan.Plan, differs string, _ error) {
	running := a.plan()
	bound, err := a.bindIfApplied(ctx, running.Project)
	if !errors.As(err, new(differing)) {
		return bound, "", err
	}
	spec, err := project.Read(a.opened.Dir)
	if err != nil {
		return nil, "its files cannot be read as a project; see freshet check", nil //nolint:nilerr // that is how it differs
	} else if running.RefuseRestart(spec) != nil {
		return nil, "its warehouse, memory or timezone has changed, which needs a restart", nil //nolint:nilerr // that is how it differs
	}
	if bound, err = a.bindIfApplied(ctx, spec); errors.As(err, new(differing)) {
		return nil, err.Error(), nil
	}
	return bound, "", err
}

func (a *App) bindIfApplied(ctx context.Context, outline *project.Project) (*plan.Plan, error) {
	bound, err := a.bind(ctx, outline, askNever, func(spec *project.Project, catalog *plan.Catalog) error {
		if names := catalog.Differing(spec); len(names) > 0 {
			return differing{errors.New(listed(names))}
		}
		return nil
	})
	switch {
	case isMistake(err):
		return nil, differing{errors.New("its files do not fit the data; see freshet check")}
	case err == nil && !bound.IsCurrent():
		return nil, differing{fmt.Errorf("with release %s, its files give other definitions than the stored ones", Version)}
	default:
		return bound, err
	}
}

func listed(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
