package app

import (
	"context"
	"net/http"
	"slices"
	"time"

	"freshet/internal/api"
	"freshet/internal/cluster"
	"freshet/internal/daemon"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/query"
	"freshet/internal/retention"
	"freshet/internal/source/push"
	"freshet/internal/transfer"
)

// edition is the parts that belong to one plan. None of them changes; an apply makes a new edition.
type edition struct {
	api.Parts
	number  int
	readers daemon.Readers
	routes  http.Handler
}

// tasksOf is all that runs in the background. A change stops those whose objects it touches, and starts them again from
// the new edition. The others run on, with the parts that they have.
func (a *App) tasksOf(e *edition) []lifecycle.Task {
	pruning := lifecycle.Task{Name: "retention", Uses: []lifecycle.Object{lifecycle.Everything}, Run: a.keeping(retention.New(e.Transfers, e.Feeds).Run)}
	return slices.Concat(e.Daemon.Tasks(), a.watches(e), a.pulls(e), a.alerting(e), []lifecycle.Task{pruning})
}

// newRunner makes the runner of the edition that comes next.
func (a *App) newRunner(bound *plan.Plan, number int) *transfer.Runner {
	// While it is activated, a batch takes some ten times its size.
	const largestBatch = 96 << 20
	return &transfer.Runner{
		Plan: bound, Staging: a.staging, Engine: a.fenced(a.engineFor(bound.Project), number),
		BatchSize: min(memoryOf(bound.Project)/40, largestBatch),
	}
}

// succeed makes the parts for a plan that has been installed. They take over from those of e, which may be the zero
// edition. Nothing here can fail.
func (a *App) succeed(e *edition, runner *transfer.Runner, touched lifecycle.Set) *edition {
	spec := runner.Plan.Project
	next := &edition{number: e.number + 1, Parts: api.Parts{
		Transfers: runner, Chains: a.chains, Alerts: a.alerts, Feeds: a.feeds, Tokens: a.Tokens, Calls: a.calls, Changer: a, Databases: a, Version: Version,
		Bodies: e.Bodies.Sized(memoryOf(spec)/8, spec.Limits),
	}}
	if next.readers = a.readers(e.readers, runner.Plan, touched); e.number == 0 {
		next.Queries = query.New(runner, func(ctx context.Context, s *plan.Source) (time.Time, error) { return a.Daemon().HeardUpTo(ctx, s) })
		next.Daemon = daemon.New(runner, next.Queries, next.readers, a.roster, daemon.Hooks{OnPass: a.afterPass, Obstacle: a.obstacle})
	} else {
		next.Queries = e.Queries.Succeed(runner)
		next.Daemon = e.Daemon.Succeed(runner, next.Queries, next.readers, touched)
	}
	announce := runner.OnChange
	runner.OnChange = func(store string) {
		announce(store)
		a.feeds.Announce(store)
		a.member.Tell(cluster.TopicData, store)
	}
	next.Receivers = a.receivers(e.Receivers, runner.Plan, touched)
	next.Loaders, next.SpoolDir = a.loaders(e.Loaders, runner.Plan, touched), a.dataFolder
	next.routes = api.NewHandler(next.Parts)
	return next
}

func (a *App) receivers(earlier map[string]*push.Receiver, bound *plan.Plan, touched lifecycle.Set) map[string]*push.Receiver {
	receivers := map[string]*push.Receiver{}
	for _, source := range bound.Sources {
		receiver := earlier[source.Name]
		if receiver == nil {
			receiver = push.NewReceiver(a.staging, source.Source, source.Layout, a.db.Secret)
		} else if touched.Meets(lifecycle.Source(source.Name), lifecycle.Settings) {
			receiver.Adopt(source.Source, source.Layout)
		}
		receivers[source.Name] = receiver
	}
	for name, receiver := range earlier {
		if receivers[name] == nil {
			receiver.Retire()
		}
	}
	return receivers
}
