package app

import (
	"context"
	"errors"
	"slices"

	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/store"
)

// errands are what other servers can ask of this one. The daemon has more.
type errands struct {
	pause cluster.Errand[pausing, bool]
	pull  cluster.Errand[load, bool]
}

// address gives the warehouse's, with the mark of this process.
func (a *App) address(spec *project.Project) string {
	if a.memberID == "" {
		return spec.Warehouse
	}
	return cluster.Tag(spec.Warehouse, a.memberID)
}

// join makes the process one of those that share a PostgreSQL warehouse, until Close. With an embedded one it is alone.
func (a *App) join(ctx context.Context, spec *project.Project) error {
	a.member = cluster.New(a.db, a.memberID)
	a.staging.Member, a.gate.Admit = a.member, a.admit
	duty := func(l load) string {
		if running := a.Daemon(); running != nil {
			return running.DutyOf(l.Source)
		}
		return cluster.Housekeeping
	}
	a.errands = errands{
		pause: cluster.Offer(a.member, "pause", nil, func(ctx context.Context, step pausing) (bool, error) { return true, a.pauseFor(ctx, step) }),
		pull:  cluster.Offer(a.member, "pull", duty, func(ctx context.Context, l load) (bool, error) { return true, a.pullHere(ctx, l.Source, l.Full) }),
	}
	if spec.Warehouse == "" {
		return nil
	}
	a.closers = append(a.closers, a.member.Leave)
	return a.member.Join(ctx, spec.Warehouse, a.dataFolder, Version)
}

// Servers implements api.Changer.
func (a *App) Servers(ctx context.Context) ([]cluster.Server, error) { return a.member.Servers(ctx) }

func (a *App) ready(ctx context.Context) error {
	if err := a.member.Refusal(); err != nil {
		return err
	}
	return control.Select(a.db, "select 1").Into(ctx, new(int))
}

// admit lets a server whose project differs say how things stand, and nothing else.
func (a *App) admit(ctx context.Context, call string) (_ context.Context, stop func(), _ error) {
	reports := slices.Contains([]string{"GET /v1/status", "GET /v1/outline", "GET /v1/daemons", "GET /metrics"}, call)
	if err := a.member.Admit(ctx); err != nil && (!reports || errors.Is(err, cluster.ErrOutOfTouch)) {
		return nil, nil, err
	}
	ctx, stop = a.member.During(ctx)
	return ctx, stop, nil
}

// keeping has work done by one server at a time.
func (a *App) keeping(work func(context.Context)) func(context.Context) {
	return func(ctx context.Context) { a.member.While(ctx, cluster.Keeping, work) }
}

func (a *App) followOthers() {
	a.member.Follow(cluster.TopicView, a.keepUp)
	a.member.Follow(cluster.TopicView, func(ctx context.Context) {
		if a.member.Owner(cluster.Keeping) == a.member.ID {
			_ = a.staging.DiscardDrafts(ctx) // it looks again
		}
	})
	var seen map[string]int64
	a.member.Follow(cluster.TopicNone, func(ctx context.Context) {
		marks, err := a.marks(ctx)
		if err != nil { // it looks again
			return
		}
		for name, mark := range marks {
			if mark != seen[name] {
				a.member.Hear(cluster.TopicData, name)
			}
		}
		seen = marks
	})
}

// marks has a number for each source and store that changes with it. They stand in for news that has been lost.
func (a *App) marks(ctx context.Context) (map[string]int64, error) {
	running := a.plan()
	marks, err := a.staging.Marks(ctx)
	if err != nil || running == nil {
		return nil, err
	}
	return marks, a.engine.Read(ctx, func(from control.Reader) error {
		states, err := store.States(ctx, from)
		for _, s := range running.Stores {
			marks[s.Name] = states[s.ID].LastActivation
		}
		return err
	})
}
