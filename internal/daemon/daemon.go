// Package daemon runs real-time work. Each source and each store has a worker, which sleeps until something is
// announced, and then has the transfers that read it take whatever is waiting.
package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"

	"freshet/internal/plan"
	"freshet/internal/query"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// Daemon runs the real-time transfers of a plan.
type Daemon struct {
	plan      *plan.Plan
	transfers *transfer.Runner
	queries   *query.Service
	workers   map[string]*worker // by the name of their source or store
}

// New makes a daemon, and has staging and the runner announce their commits to it.
func New(transfers *transfer.Runner, queries *query.Service) *Daemon {
	d := &Daemon{plan: transfers.Plan, transfers: transfers, queries: queries, workers: map[string]*worker{}}
	for _, source := range d.plan.Sources {
		d.workers[source.Stream] = newWorker(transfers, source, d.plan.From(source.Name))
	}
	for _, s := range d.plan.Stores {
		if readers := d.plan.From(s.Name); len(readers) > 0 {
			d.workers[s.Name] = newWorker(transfers, nil, readers)
		}
	}
	transfers.Staging.OnChange, transfers.OnChange = d.Announce, d.Announce
	return d
}

// Run works until the context ends.
func (d *Daemon) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, w := range d.workers {
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
}

// Announce says that a source or store has something new.
func (d *Daemon) Announce(name string) {
	if w := d.workers[name]; w != nil {
		w.announce(nil)
	}
	for _, t := range d.plan.Transfers {
		if len(t.Lookups) > 0 && slices.ContainsFunc(t.Reads, func(s *store.Store) bool { return s.Name == name }) {
			d.workers[t.From.Name].announce(t)
		}
	}
}

// Await returns once all that was announced for a source or store is in the stores that follow it, at any depth. If a
// transfer on the way is not moving, it returns that Stall after waiting for the others.
func (d *Daemon) Await(ctx context.Context, name string) error {
	w := d.workers[name]
	if w == nil {
		return nil
	}
	if err := w.await(ctx); err != nil {
		return err
	}
	var stalls []error
	for _, t := range w.transfers {
		if stall := w.stall(t); stall != nil {
			stalls = append(stalls, stall)
		} else if err := d.Await(ctx, t.To.Name); err != nil {
			stalls = append(stalls, err)
		}
	}
	return errors.Join(stalls...)
}

// Settle returns once there is nothing left to do, apart from what is not moving.
func (d *Daemon) Settle(ctx context.Context) error {
	for busy := true; busy; {
		var before, after uint64
		for _, w := range d.workers {
			before += w.announcements()
		}
		for _, w := range d.workers {
			if err := w.awaitRest(ctx); err != nil {
				return err
			}
		}
		for _, w := range d.workers {
			after += w.announcements()
		}
		busy = after != before
	}
	return nil
}
