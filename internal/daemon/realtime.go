package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"freshet/internal/cluster"
	"freshet/internal/control"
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
		if err == nil {
			err = d.revive(ctx, one.Source)
		}
	}
	return switched, err
}

// revive has all that follows a source tried again, also what has run out of attempts.
func (d *Daemon) revive(ctx context.Context, name string) (err error) {
	if d.workers[name] != nil {
		_, err = d.errands.hurry.Do(ctx, order{Name: name, Rush: true})
	}
	for _, t := range d.plan.From(name) {
		if err == nil {
			err = d.revive(ctx, t.To.Name)
		}
	}
	return err
}

// StopRealtime takes sources off their daemons, and closes their requests.
func (d *Daemon) StopRealtime(ctx context.Context, names []string, by string) ([]Switched, error) {
	sources, err := d.chosen(names)
	if err != nil {
		return nil, err
	}
	outcomes := map[string]Switched{}
	for _, first := range sources {
		if _, done := outcomes[first.Name]; done {
			continue
		}
		// The sources of a stream stop together, so that their stores are left at one state of their database.
		together := order{Name: first.Name, Rush: true, By: by}
		for _, source := range sources {
			if source.Stream == first.Stream {
				together.Sources = append(together.Sources, source.Name)
			}
		}
		stopped, err := d.errands.stop.Do(ctx, together)
		if err != nil {
			return nil, err
		}
		maps.Copy(outcomes, stopped)
	}
	switched := []Switched{}
	for _, source := range sources {
		switched = append(switched, outcomes[source.Name])
	}
	return switched, nil
}

func (d *Daemon) stopHere(ctx context.Context, o order) (map[string]Switched, error) {
	sources, err := d.chosen(o.Sources)
	if err != nil {
		return nil, err
	}
	// A stop that comes during another waits for that, or its caller would go on while records still arrive.
	w, outcomes := d.workers[o.Name], map[string]Switched{}
	waited := w.stopping.hold(ctx, func() { err = d.stop(ctx, w, sources, o.By, outcomes) })
	return outcomes, errors.Join(waited, err)
}

// stop can be repeated from wherever it is cut short. Once the assignments are gone, the worker finishes it by itself.
func (d *Daemon) stop(ctx context.Context, w *worker, sources []*plan.Source, by string, outcomes map[string]Switched) error {
	var names, on []string
	for _, source := range sources {
		a := d.roster.roll().sources[source.Name]
		if names, outcomes[source.Name] = append(names, source.Name), (Switched{Source: source.Name, Daemon: a.Daemon, LeftAlone: !a.On}); a.On {
			on = append(on, source.Name)
		}
	}
	if len(on) == 0 {
		return w.awaitIdle(ctx, names...)
	}
	closeRequests := func(chosen func(*plan.Source) bool) error {
		for _, source := range sources {
			if one := outcomes[source.Name]; !one.LeftAlone && chosen(source) {
				closed, err := d.transfers.Staging.CloseRequest(ctx, source.Source)
				if err != nil {
					return err
				} else if closed.Number > 0 {
					one.Closed = closed.ID()
					outcomes[source.Name] = one
				}
			}
		}
		return nil
	}
	isPulled := func(s *plan.Source) bool { return s.Spec.Pull != nil }
	if err := closeRequests(func(s *plan.Source) bool { return !isPulled(s) }); err != nil {
		return err
	}
	// Whoever waits for the worker is to hear that it has stopped. If it has not, it takes what it has left meanwhile.
	defer d.Hurry(on[0])
	defer w.upTo.Store(0)
	if err := d.drain(ctx, w, on); err != nil {
		return err
	}
	err := d.roster.edit(ctx, func(all roll) error {
		for _, name := range on {
			a := all.sources[name]
			a.Switch = Switch{false, by, control.Now()}
			all.sources[name] = a
		}
		return nil
	})
	if err == nil {
		err = w.awaitIdle(ctx, on...)
	}
	if err == nil {
		err = closeRequests(isPulled)
	}
	if err != nil {
		return err
	}
	return d.transfers.CloseRequests(ctx, w.readers(on...))
}

// drain has a running worker take what is staged, so that what was acknowledged before a stop is in the stores before
// whatever is loaded next. Of pushes it takes the closed requests and no more. A large backlog is left for the next start.
func (d *Daemon) drain(ctx context.Context, w *worker, sources []string) error {
	const patience = 10 * time.Second
	if w.finishing.Load() {
		return cluster.ErrMoved
	} else if !w.started.Load() || !w.roster.roll().running(sources[0]).On {
		return nil
	}
	if w.sources[0].Spec.Pull == nil {
		head, err := d.transfers.Staging.ClosedHead(ctx, sources[0])
		if w.upTo.Store(head); err != nil || head == 0 {
			return err
		}
	}
	w.resting.Add(1)
	defer w.resting.Add(-1)
	d.Hurry(sources[0])
	target := w.announcements()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if w.until(limited, func() bool { return w.drained >= target }) == nil {
		_ = d.awaitStores(limited, w, w.readers(sources...)) // a transfer that is not moving can be stopped all the same
	}
	if w.finishing.Load() {
		return cluster.ErrMoved
	}
	return ctx.Err()
}

// Finish has every worker end with the package that it has in hand. It is for a process that is about to stop.
func (d *Daemon) Finish(ctx context.Context) (err error) {
	workers := d.newest.Load().crew
	for _, w := range workers {
		w.finishing.Store(true)
	}
	for _, w := range workers {
		err = errors.Join(err, w.working.hold(ctx, func() {}))
	}
	return err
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
