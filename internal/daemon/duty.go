package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"

	"freshet/internal/cluster"
	"freshet/internal/plan"
)

// Among several servers, each daemon is a duty, and a worker runs only where its duty is. All that has to do with a
// worker's state in memory is an errand for that server.

func (r *Roster) duties() (duties []string) {
	for _, number := range slices.Sorted(maps.Keys(r.roll().daemons)) {
		duties = append(duties, cluster.Daemon(number))
	}
	return append(duties, cluster.Housekeeping)
}

// duty stays the same when real time is stopped.
func (w *worker) duty() string {
	all := w.roster.roll()
	number := all.daemonOf(w.origins)
	for _, source := range w.origins {
		if number == 0 {
			number = all.sources[source].Daemon
		}
	}
	return cluster.Daemon(number)
}

// originOf gives a source upstream of a store, if it has any. Its worker goes with that one's, which spares each change
// the way from one server to another.
func originOf(p *plan.Plan, store string) []string {
	for _, t := range p.Transfers {
		if t.To.Name != store || !t.IsRealtime() {
			continue
		} else if t.From.Source != nil {
			return []string{t.From.Name}
		} else if origin := originOf(p, t.From.Name); origin != nil {
			return origin
		}
	}
	return nil
}

// DutyOf gives the duty to which the work on a source or store belongs.
func (d *Daemon) DutyOf(name string) string {
	if w := d.newest.Load().workers[name]; w != nil {
		return w.duty()
	}
	return cluster.Housekeeping
}

// runWhileOwned begins each time as a start does, since another server may have had the worker in between.
func (w *worker) runWhileOwned(ctx context.Context) {
	defer w.started.Store(false)
	w.member.While(ctx, w.duty, func(owned context.Context) {
		if w.run(owned); ctx.Err() != nil {
			return
		}
		w.mutex.Lock()
		defer w.mutex.Unlock()
		clear(w.failures)
		clear(w.closing)
		clear(w.red)
		clear(w.resumed)
		clear(w.closedAll)
	})
}

// order is what an errand for a worker is about.
type order struct {
	Name    string   // of a source or store
	Rush    bool     `json:",omitempty"`
	Unheard bool     `json:",omitempty"` // the news of what is waited for may still be on its way
	Sources []string `json:",omitempty"`
	By      string   `json:",omitempty"`
}

type errands struct {
	await  cluster.Errand[order, []told]
	hurry  cluster.Errand[order, bool]
	idle   cluster.Errand[order, bool]
	stop   cluster.Errand[order, map[string]Switched]
	report cluster.Errand[[]string, report]
}

func (all *shared) offerErrands() {
	all.errands = errands{
		await: offer(all, "await", (*Daemon).awaitHere),
		hurry: offer(all, "hurry", func(d *Daemon, _ context.Context, o order) (bool, error) { d.Hurry(o.Name); return true, nil }),
		idle:  offer(all, "idle", (*Daemon).idleHere),
		stop:  offer(all, "stop", (*Daemon).stopHere),
		report: cluster.Offer(all.member, "report", nil, func(ctx context.Context, names []string) (report, error) {
			return all.newest.Load().reportOn(ctx, names)
		}),
	}
}

// offer has a command's errand begin with the roster that the command has left.
func offer[Out any](all *shared, name string, do func(*Daemon, context.Context, order) (Out, error)) cluster.Errand[order, Out] {
	duty := func(o order) string { return all.newest.Load().DutyOf(o.Name) }
	return cluster.Offer(all.member, name, duty, func(ctx context.Context, o order) (out Out, err error) {
		if o.Rush {
			err = all.roster.reload(ctx)
		}
		if err != nil {
			return out, err
		}
		return do(all.newest.Load(), ctx, o)
	})
}

// told is a Stall on its way from one server to another.
type told struct{ Transfer, State, Cause, Remedy string }

func (d *Daemon) awaitHere(ctx context.Context, o order) ([]told, error) {
	if w := d.workers[o.Name]; w != nil && o.Rush {
		w.resting.Add(1)
		defer w.resting.Add(-1)
		d.Hurry(o.Name)
	} else if o.Unheard {
		d.Announce(o.Name)
	}
	err := d.awaitWorker(ctx, o.Name)
	if stalls := stallsIn(err); len(stalls) > 0 && !errors.Is(err, cluster.ErrMoved) {
		return stalls, ctx.Err()
	}
	return nil, err
}

func stallsIn(err error) (stalls []told) {
	switch err := err.(type) { //nolint:errorlint // it walks the whole tree itself
	case *Stall:
		stalls = []told{told(*err)}
	case interface{ Unwrap() []error }:
		for _, one := range err.Unwrap() {
			stalls = append(stalls, stallsIn(one)...)
		}
	}
	return stalls
}

func (d *Daemon) idleHere(ctx context.Context, o order) (bool, error) {
	defer d.Hurry(o.Name)
	if w := d.workers[o.Name]; w != nil {
		return true, w.awaitIdle(ctx, o.Name)
	}
	return true, nil
}
