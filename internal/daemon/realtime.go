package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

// Switched is what starting or stopping real time has done to one source.
type Switched struct {
	Source    string `json:"source"`
	Daemon    int    `json:"daemon,omitempty" doc:"That has it, or had it last"`
	LeftAlone bool   `json:"left_alone" doc:"It was running already, or was not"`
	Closed    string `json:"closed,omitempty" doc:"The source's request that stopping has closed"`
}

// Describe words what starting has done, or else stopping.
func (s Switched) Describe(started bool) string {
	switch {
	case started && s.LeftAlone:
		return fmt.Sprintf("%s was running already, on daemon %d", s.Source, s.Daemon)
	case started:
		return fmt.Sprintf("%s is running on daemon %d", s.Source, s.Daemon)
	case s.LeftAlone:
		return s.Source + " was stopped already"
	case s.Closed != "":
		return s.Source + " is stopped, and request " + s.Closed + " is closed"
	default:
		return s.Source + " is stopped"
	}
}

// IsRunning reports whether real time runs for a source.
func (d *Daemon) IsRunning(source string) bool { return d.roster.roll().running(source).On }

// chosen finds the named sources, or else all that have a real-time transfer.
func (d *Daemon) chosen(names []string) (sources []*plan.Source, _ error) {
	for _, name := range names {
		source, err := d.plan.Source(name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	if len(names) == 0 {
		sources = slices.DeleteFunc(slices.Clone(d.plan.Sources), func(s *plan.Source) bool { return len(d.plan.RealtimeFrom(s.Name)) == 0 })
	}
	return sources, nil
}

// StartRealtime puts sources on daemons, and has those running. It does not wait for them to catch up.
func (d *Daemon) StartRealtime(ctx context.Context, names []string, by string) ([]Switched, error) {
	sources, err := d.chosen(names)
	if err != nil {
		return nil, err
	}
	switched, on := []Switched{}, Switch{true, by, control.Now()}
	err = d.roster.edit(ctx, func(all roll) error {
		for _, source := range sources {
			if len(d.plan.RealtimeFrom(source.Name)) == 0 {
				return problem.New(problem.Conflict, "source %q has no real-time transfer to start", source.Name)
			}
			one := Switched{Source: source.Name, LeftAlone: all.running(source.Name).On}
			if !all.sources[source.Name].On {
				all.assign(d.plan, source.Name, on)
			}
			if one.Daemon = all.sources[source.Name].Daemon; !all.daemons[one.Daemon].On {
				all.daemons[one.Daemon] = on
			}
			switched = append(switched, one)
		}
		return nil
	})
	for _, one := range switched {
		for _, name := range d.roster.roll().sourcesOf(d.plan, one.Daemon) {
			d.Announce(name)
		}
		d.revive(one.Source)
	}
	return switched, err
}

// revive has all that follows a source tried again, also what has run out of attempts.
func (d *Daemon) revive(name string) {
	d.Hurry(name)
	for _, t := range d.plan.From(name) {
		d.revive(t.To.Name)
	}
}

// StopRealtime takes sources off their daemons, and closes their requests.
func (d *Daemon) StopRealtime(ctx context.Context, names []string, by string) ([]Switched, error) {
	sources, err := d.chosen(names)
	if err != nil {
		return nil, err
	}
	switched := []Switched{}
	for _, source := range sources {
		// One that comes during another waits for that, or its caller would go on while records still arrive.
		w := d.workers[source.Stream]
		waited := w.stopping.hold(ctx, func() {
			a := d.roster.roll().sources[source.Name]
			one := Switched{Source: source.Name, Daemon: a.Daemon, LeftAlone: !a.On}
			if a.On {
				one.Closed, err = d.stop(ctx, w, by)
			} else {
				err = w.awaitIdle(ctx)
			}
			switched = append(switched, one)
		})
		if err := errors.Join(waited, err); err != nil {
			return nil, err
		}
	}
	return switched, nil
}

// stop can be repeated from wherever it is cut short. Once the assignment is gone, the worker finishes it by itself.
func (d *Daemon) stop(ctx context.Context, w *worker, by string) (closedID string, _ error) {
	source := w.source
	closed, err := d.transfers.Staging.CloseRequest(ctx, source.Source)
	if err != nil {
		return "", err
	} else if closed.Number > 0 {
		closedID = closed.ID()
	}
	// Whoever waits for the worker is to hear that it has stopped. If it has not, it takes what it has left meanwhile.
	defer d.Hurry(source.Stream)
	defer w.upTo.Store(0)
	if err := d.drain(ctx, w); err != nil {
		return "", err
	}
	err = d.roster.edit(ctx, func(all roll) error {
		a := all.sources[source.Name]
		a.Switch = Switch{false, by, control.Now()}
		all.sources[source.Name] = a
		return nil
	})
	if err == nil {
		err = w.awaitIdle(ctx)
	}
	if err != nil {
		return "", err
	}
	return closedID, d.transfers.CloseRequests(ctx, w.transfers)
}

// drain has a running worker take the closed requests and no more, so that what was acknowledged before a stop is in the
// stores before whatever is loaded next. A large backlog is left for the next start.
func (d *Daemon) drain(ctx context.Context, w *worker) error {
	const patience = 10 * time.Second
	head, err := d.transfers.Staging.ClosedHead(ctx, w.source.Name)
	if err != nil || head == 0 || !w.started.Load() || !w.isOn() {
		return err
	}
	w.upTo.Store(head)
	w.resting.Add(1)
	defer w.resting.Add(-1)
	d.Hurry(w.source.Stream)
	target := w.announcements()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if w.until(limited, func() bool { return w.drained >= target }) == nil {
		_ = d.awaitStores(limited, w) // a transfer that is not moving can be stopped all the same
	}
	return ctx.Err()
}

// Turn starts or stops a daemon. Its sources stay on it, and their requests stay open.
func (d *Daemon) Turn(ctx context.Context, number int, on bool, by string) error {
	err := d.roster.edit(ctx, func(all roll) error {
		if was, known := all.daemons[number]; !known {
			return problem.New(problem.NotFound, "there is no daemon %d; see freshet daemon list", number)
		} else if was.On != on {
			all.daemons[number] = Switch{on, by, control.Now()}
		}
		return nil
	})
	for _, name := range d.roster.roll().sourcesOf(d.plan, number) {
		if err == nil && !on {
			err = d.workers[name].awaitIdle(ctx)
		}
		d.Hurry(name)
	}
	return err
}

// Attend gives the task that keeps a source's connection open while real time runs for it, and opens it again at every
// recycle. When enough is closed, attend is to finish what it has in hand and return.
func (d *Daemon) Attend(source string, attend func(ctx context.Context, enough <-chan struct{})) lifecycle.Task {
	run := func(ctx context.Context) {
		for ctx.Err() == nil {
			d.roster.await(ctx, source, true)
			newest := d.newest.Load()
			on, end := d.roster.until(ctx, source, false)
			term, cancel := context.WithTimeout(on, newest.plan.Project.Daemon(d.roster.roll().sources[source].Daemon).Recycle)
			_ = newest.workers[source].attending.hold(term, func() {
				if d.IsRunning(source) { // a stop may have found it idle just now
					attend(ctx, term.Done())
				}
			})
			cancel()
			end()
		}
	}
	return lifecycle.Task{Name: "attend " + source, Uses: []lifecycle.Object{lifecycle.Source(source)}, Run: run}
}

// await returns once real time is on for a source, or else off.
func (r *Roster) await(ctx context.Context, source string, on bool) {
	for all, changed := r.now(); all.running(source).On != on; all, changed = r.now() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// until gives a context that ends when await would return.
func (r *Roster) until(ctx context.Context, source string, on bool) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancel(ctx)
	go func() {
		defer end()
		r.await(ctx, source, on)
	}()
	return ctx, end
}

// Finish has every worker end with the package that it has in hand. It is for a process that is about to stop.
func (d *Daemon) Finish(ctx context.Context) (err error) {
	workers := d.newest.Load().workers
	for _, w := range workers {
		w.finishing.Store(true)
	}
	for _, w := range workers {
		err = errors.Join(err, w.working.hold(ctx, func() {}))
	}
	return err
}

// Listing is one daemon.
type Listing struct {
	Number  int      `json:"number"`
	Running bool     `json:"running"`
	Sources []string `json:"sources"`
	Period  float64  `json:"period_seconds"`
	Recycle float64  `json:"recycle_seconds"`
}

// Daemons lists the daemons.
func (d *Daemon) Daemons() []Listing {
	all, daemons := d.roster.roll(), []Listing{}
	for _, number := range slices.Sorted(maps.Keys(all.daemons)) {
		settings := d.plan.Project.Daemon(number)
		daemons = append(daemons, Listing{
			number, all.daemons[number].On, all.sourcesOf(d.plan, number), settings.Period.Seconds(), settings.Recycle.Seconds(),
		})
	}
	return daemons
}

// stopped is the Stall of a real-time transfer whose source is not running, or else nil.
func (all roll) stopped(t *plan.Transfer) *Stall {
	s := all.running(t.From.Name)
	if s.On || !t.IsRealtime() || t.From.Source == nil {
		return nil
	}
	cause := fmt.Sprintf("%s stopped real time for source %s at %s", s.By, t.From.Name, s.At.Format(time.RFC3339))
	if a := all.sources[t.From.Name]; a.On {
		cause = fmt.Sprintf("%s stopped daemon %d at %s", s.By, a.Daemon, s.At.Format(time.RFC3339))
	} else if s.By == byProject {
		cause = fmt.Sprintf("source %s has start: manual", t.From.Name)
	}
	return &Stall{t.Name, Stopped, cause, "what arrives meanwhile is kept; to go on: freshet realtime start " + t.From.Name}
}
