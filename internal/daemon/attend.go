package daemon

import (
	"context"
	"slices"

	"freshet/internal/lifecycle"
)

// Attend gives the task that keeps a stream's connection open while real time runs for any of its sources, and opens it
// again at every recycle. When enough is closed, attend is to finish what it has in hand and return.
func (d *Daemon) Attend(stream string, attend func(ctx context.Context, enough <-chan struct{})) lifecycle.Task {
	return d.attend(stream, func(ctx, _ context.Context, term <-chan struct{}) { attend(ctx, term) })
}

// attend also gives a context that ends with real time.
func (d *Daemon) attend(stream string, attend func(ctx, on context.Context, term <-chan struct{})) lifecycle.Task {
	w := d.crew[slices.IndexFunc(d.crew, func(w *worker) bool { return w.name == stream })]
	sources := w.inputs
	run := func(ctx context.Context) {
		for ctx.Err() == nil {
			d.roster.await(ctx, sources, true)
			newest := d.newest.Load()
			on, end := d.roster.until(ctx, sources, false)
			term, cancel := context.WithTimeout(on, newest.plan.Project.Daemon(d.roster.roll().daemonOf(sources)).Recycle)
			_ = newest.workers[sources[0]].attending.hold(term, func() {
				if d.roster.roll().runsAny(sources) { // a stop may have found it idle just now
					attend(ctx, on, term.Done())
				}
			})
			cancel()
			end()
		}
	}
	owned := func(ctx context.Context) { d.member.While(ctx, w.duty, run) }
	return lifecycle.Task{Name: "attend " + stream, Uses: []lifecycle.Object{lifecycle.Stream(stream)}, Run: owned}
}

func (all roll) runsAny(sources []string) bool {
	return slices.ContainsFunc(sources, func(source string) bool { return all.running(source).On })
}

// daemonOf gives the daemon that has the sources of a stream, or 0.
func (all roll) daemonOf(sources []string) int {
	for _, source := range sources {
		if a := all.sources[source]; a.On {
			return a.Daemon
		}
	}
	return 0
}

// await returns once real time is on for any of the sources, or else for none.
func (r *Roster) await(ctx context.Context, sources []string, on bool) {
	for all, changed := r.now(); all.runsAny(sources) != on; all, changed = r.now() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// until gives a context that ends when await would return.
func (r *Roster) until(ctx context.Context, sources []string, on bool) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancel(ctx)
	go func() {
		defer end()
		r.await(ctx, sources, on)
	}()
	return ctx, end
}
