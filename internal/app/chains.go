package app

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"freshet/internal/alert"
	"freshet/internal/chain"
	"freshet/internal/cluster"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/lifecycle"
	"freshet/internal/step"
)

// conductors are the parts that act on a project by themselves. They outlast a change of plan, and are no tasks: a
// chain's steps are calls, which a change waits for.
type conductors struct {
	roster *daemon.Roster
	alerts *alert.Service
	chains *chain.Scheduler
	feeds  *feed.Service
	moved  lifecycle.Bell // wakes the monitor's sampler

	start   sync.Once
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (a *App) openConductors(ctx context.Context) (err error) {
	a.moved = lifecycle.NewBell()
	a.member.Listen(cluster.TopicData, func(string) { a.moved.Ring() })
	a.alerts = alert.New(a.member, func() string { return a.Transfers().Plan.Project.Alerts.Webhook })
	a.chains = chain.New(a.member, step.Steps{Client: a.Client()}, closedRequests{a}, a.alerts)
	a.feeds = feed.New(a.member, a.fenced(a.engine, math.MaxInt), a.dataFolder)
	a.roster, err = daemon.OpenRoster(ctx, a.member)
	a.followOthers()
	return err
}

// closedRequests asks the daemon of the current plan.
type closedRequests struct{ app *App }

func (c closedRequests) Closed(ctx context.Context, source string) (int64, error) {
	return c.app.Daemon().Closed(ctx, source)
}

func (c closedRequests) Activated(ctx context.Context, source string, after int64) (int64, error) {
	return c.app.Daemon().Activated(ctx, source, after)
}

// adopt has the conductors go by the current plan. It is for whoever has the turn.
func (a *App) adopt() error {
	bound := a.Transfers().Plan
	a.feeds.Adopt()
	err := errors.Join(a.roster.Adopt(a.alive, bound), a.chains.Adopt(a.alive, bound.Project))
	if a.unadopted = err != nil; a.unadopted {
		time.AfterFunc(time.Second, a.adoptAgain)
	}
	return err
}

// adoptAgain is needed since the plan is installed by then, and whoever has applied it may not try again.
func (a *App) adoptAgain() {
	end, err := a.takeTurn(a.alive)
	if err != nil {
		return
	}
	defer end()
	if a.unadopted && a.alive.Err() == nil && a.adopt() == nil {
		a.Daemon().Recover()
	}
}

func (a *App) afterPass(input string) {
	a.chains.Announce(input)
	a.alerts.Stir()
	a.moved.Ring()
}

// Conduct runs the chains that are due, delivers alerts and notifies subscribers, until Close. Only a server keeps schedules.
func (a *App) Conduct() {
	a.start.Do(func() {
		var ctx context.Context
		ctx, a.stop = context.WithCancel(context.Background())
		a.running.Go(func() { a.chains.Run(ctx, a.serving.Load()) })
		a.running.Go(func() { a.keeping(a.alerts.Run)(ctx) })
		a.running.Go(func() { a.keeping(func(ctx context.Context) { a.feeds.Notify(ctx, a.plan) })(ctx) })
	})
}

func (c *conductors) halt() {
	if c.start.Do(func() {}); c.stop != nil {
		c.stop()
	}
	c.feeds.Halt()
	c.running.Wait()
}

// Finish does what a server would do in the background after a command: it runs the chains that are due to their end,
// and sends the alerts.
func (a *App) Finish(ctx context.Context) error {
	a.Conduct()
	if err := errors.Join(a.Daemon().Settle(ctx), a.chains.Settle(ctx)); err != nil || !a.alerts.IsOn() {
		return err
	}
	return a.member.IfOwner(ctx, cluster.Keeping, func(ctx context.Context) error {
		if err := a.alerts.Look(ctx, a.current.Load().Troubles); err != nil {
			return err
		}
		_ = a.alerts.Deliver(ctx) // it has logged what has failed, and keeps that
		return nil
	})
}

// alerting gives the task that looks for troubles, if there is anybody to tell.
func (a *App) alerting(e *edition) []lifecycle.Task {
	settings := e.Transfers.Plan.Project.Alerts
	if settings.Webhook == "" || !a.serving.Load() {
		return nil
	}
	watch := func(ctx context.Context) { a.alerts.Watch(ctx, settings.Lag, e.Troubles) }
	return []lifecycle.Task{{Name: "alerts", Uses: []lifecycle.Object{lifecycle.Everything}, Run: a.keeping(watch)}}
}
