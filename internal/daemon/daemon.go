// Package daemon runs real-time work. Each stream and each store has a worker, which sleeps until something is
// announced, and then has the transfers that read it take whatever is waiting.
//
// A daemon, as users know it, is a number in the Roster: its sources' workers share its period, and are started and
// stopped with it. Each still has its own goroutine, so that none holds up another.
package daemon

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"freshet/internal/cluster"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/query"
	"freshet/internal/transfer"
)

// Daemon runs the real-time transfers of a plan. Under a new plan it has a successor, which keeps the workers that the
// change does not touch. Announcements and waits always go to the newest, whichever of them is asked.
type Daemon struct {
	plan      *plan.Plan
	transfers *transfer.Runner
	queries   *query.Service
	crew      []*worker
	workers   map[string]*worker  // by the name of each of their sources, or of their store
	pullers   map[string]*puller  // by stream
	lookingUp map[string][]lookup // by the name of the store that is read
	*shared
}

// shared outlasts a change of plan.
type shared struct {
	newest  atomic.Pointer[Daemon]
	roster  *Roster
	member  *cluster.Member
	errands errands
	Hooks
}

// Hooks is what a daemon needs of the parts above it. None of them may block.
type Hooks struct {
	// OnPass is called whenever the transfers of a source or store have dealt with what was announced.
	OnPass func(input string)
	// Obstacle says what holds up a source's files, and what mends it.
	Obstacle func(source string) (cause, remedy string)
}

type lookup struct {
	worker   *worker
	transfer *plan.Transfer
}

// New makes a daemon, and has staging and the runner announce their commits to it.
func New(transfers *transfer.Runner, queries *query.Service, readers Readers, roster *Roster, hooks Hooks) *Daemon {
	d := (&Daemon{shared: &shared{roster: roster, member: roster.member, Hooks: hooks}}).Succeed(transfers, queries, readers, nil)
	d.offerErrands()
	d.member.Listen(cluster.TopicData, d.announcer())
	all := d.shared
	d.member.Listen(cluster.TopicDoubt, func(string) { all.recoverHere() })
	transfers.Staging.OnChange = d.announcer()
	return d
}

// announcer is Announce without a hold on any one plan.
func (all *shared) announcer() func(name string) {
	return func(name string) { all.newest.Load().Announce(name) }
}

// Succeed gives the daemon for a new plan. The tasks that the change touches have been stopped.
func (d *Daemon) Succeed(transfers *transfer.Runner, queries *query.Service, readers Readers, touched lifecycle.Set) *Daemon {
	next := &Daemon{
		plan: transfers.Plan, transfers: transfers, queries: queries, shared: d.shared,
		workers: map[string]*worker{}, lookingUp: map[string][]lookup{}, pullers: succeedPullers(d.pullers, readers),
	}
	employ := func(name string, sources []*plan.Source) {
		w := newWorker(d.shared, transfers, name, sources)
		if was := d.workers[w.inputs[0]]; was != nil && !touched.Stops(was.uses()) {
			w = was
		}
		next.crew = append(next.crew, w)
		for _, input := range w.inputs {
			next.workers[input] = w
		}
		for _, t := range w.transfers {
			for _, read := range t.Reads {
				if len(t.Lookups) > 0 {
					next.lookingUp[read.Name] = append(next.lookingUp[read.Name], lookup{w, t})
				}
			}
		}
	}
	for stream, sources := range next.plan.Streams() {
		employ(stream, sources)
	}
	for _, t := range next.plan.Transfers { // those from a view are standard, and have missed lookups to retry like any
		if next.workers[t.From.Name] == nil {
			employ(t.From.Name, nil)
		}
	}
	transfers.OnChange = d.announcer()
	d.newest.Store(next)
	for _, w := range d.crew {
		if !slices.Contains(next.crew, w) {
			close(w.retired)
		}
	}
	return next
}

// Tasks gives a task for each worker.
func (d *Daemon) Tasks() (tasks []lifecycle.Task) {
	for _, w := range d.crew {
		// A stop that a chain repeats right after a start has to find the worker, or it would leave out the draining.
		begin := func() { w.started.Store(true) }
		tasks = append(tasks, lifecycle.Task{Name: "worker " + w.name, Uses: w.uses(), Begin: begin, Run: w.runWhileOwned})
	}
	return tasks
}

// Announce says that a source or store has something new.
func (d *Daemon) Announce(name string) {
	d = d.newest.Load()
	if w := d.workers[name]; w != nil {
		w.announce(name, nil)
	}
	for _, l := range d.lookingUp[name] {
		l.worker.announce(l.transfer.From.Name, l.transfer)
	}
}

// Hurry is Announce after an operator's command, which waits for no period, and may have mended a transfer that is
// failing or has run out of attempts. It is for the server that has the worker.
func (d *Daemon) Hurry(name string) {
	if w := d.newest.Load().workers[name]; w != nil {
		w.hurried.Store(true)
		if p := d.newest.Load().pullers[w.name]; p != nil {
			p.hurried.Ring()
		}
	}
	d.Announce(name)
}

// Rush is Hurry and then Await, which waits for no period however much is announced in between.
func (d *Daemon) Rush(ctx context.Context, name string) error {
	return d.awaitAtOwner(ctx, order{Name: name, Rush: true})
}

// Await returns once all that was announced for a source or store is in the stores that follow it, at any depth. If a
// transfer on the way is not moving, it returns that Stall after waiting for the others.
func (d *Daemon) Await(ctx context.Context, name string) error {
	return d.awaitAtOwner(ctx, order{Name: name})
}

func (d *Daemon) awaitAtOwner(ctx context.Context, o order) error {
	if d.newest.Load().workers[o.Name] == nil {
		return nil
	}
	o.Unheard = d.member.HasCompany()
	stalls, err := d.errands.await.Do(ctx, o)
	for _, stall := range stalls {
		err = errors.Join(err, new(Stall(stall)))
	}
	return err
}

func (d *Daemon) awaitWorker(ctx context.Context, name string) error {
	w := d.newest.Load().workers[name]
	if w == nil {
		return nil
	}
	if err := w.await(ctx); errors.Is(err, errRetired) {
		if readers := w.readers(name); len(w.sources) > 0 && len(readers) > 0 && d.newest.Load().workers[name] == nil {
			return &Stall{readers[0].Name, "left out", "the project has been changed meanwhile", "its records stay staged"}
		}
		return d.Await(ctx, name) // a new worker's first pass takes all that there is
	} else if err != nil {
		return err
	} else if w.finishing.Load() { // its passes take nothing any more
		return cluster.ErrMoved
	}
	return d.awaitStores(ctx, w, w.readers(name))
}

// awaitStores is Await for the stores that some of a worker's transfers fill.
func (d *Daemon) awaitStores(ctx context.Context, w *worker, transfers []*plan.Transfer) error {
	var stalls []error
	for _, t := range transfers {
		if !t.IsRealtime() {
			continue
		} else if stall := w.stall(t); stall != nil {
			stalls = append(stalls, stall)
		} else if err := d.Await(ctx, t.To.Name); err != nil {
			stalls = append(stalls, err)
		}
	}
	return errors.Join(stalls...)
}

// Settle returns once there is nothing left to do, apart from what is not moving, and what other servers do.
func (d *Daemon) Settle(ctx context.Context) error {
	for {
		d = d.newest.Load()
		before, settled := make([]uint64, len(d.crew)), true
		for i, w := range d.crew {
			before[i] = w.announcements()
		}
		for _, w := range d.crew {
			if err := d.member.IfOwner(ctx, w.duty, w.awaitRest); err != nil && !errors.Is(err, errRetired) {
				return err
			}
		}
		for i, w := range d.crew {
			settled = settled && (w.announcements() == before[i] || d.member.Owner(w.duty) != d.member.ID)
		}
		if settled && d == d.newest.Load() {
			return nil
		}
	}
}
