package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/transfer"
)

// worker runs the transfers of one source or store. This file has when it does, and pass.go what.
type worker struct {
	*shared
	runner    *transfer.Runner
	name      string
	source    *plan.Source // nil for a store
	transfers []*plan.Transfer
	wake      lifecycle.Bell
	awaited   lifecycle.Bell // someone waits for the next pass
	retired   chan struct{}  // closed when a change of plan has replaced it
	// working is held during a pass, attending while the source's connection is open, and stopping during a stop.
	working, attending, stopping turn

	started   atomic.Bool  // its task is running
	hurried   atomic.Bool  // the next pass is not to wait for a period or a back-off
	finishing atomic.Bool  // it is to take no further package
	upTo      atomic.Int64 // nor any after this position, unless that is 0
	resting   atomic.Int32 // callers who wait for it, and for no period

	mutex           sync.Mutex
	announced, done uint64
	drained         uint64        // like done, but it also counts the passes that upTo has cut short
	passed          chan struct{} // closed after each pass
	putOff          bool          // the last pass left missed lookups for a later one
	failures        map[*plan.Transfer]*failure
	closing         *failure // of the source's request
	red             map[*plan.Transfer]string
	lookupsChanged  map[*plan.Transfer]bool

	// Only the worker's own goroutine uses these.
	resumed   map[*plan.Transfer]bool
	cutShort  bool      // this pass has gone by upTo
	closedAll bool      // the transfers' requests, since real time was stopped
	nextRetry time.Time // of missed lookups
	lastJob   time.Time // when the last pass began that took records
	alarm     time.Time
}

// turn is a lock that a context can give up on.
type turn chan struct{}

func (t turn) hold(ctx context.Context, do func()) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		do()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newWorker(all *shared, runner *transfer.Runner, name string, source *plan.Source, transfers []*plan.Transfer) *worker {
	w := &worker{
		shared: all, runner: runner, name: name, source: source, transfers: transfers,
		wake: lifecycle.NewBell(), awaited: lifecycle.NewBell(), passed: make(chan struct{}), retired: make(chan struct{}),
		working: make(turn, 1), attending: make(turn, 1), stopping: make(turn, 1),
		failures: map[*plan.Transfer]*failure{}, red: map[*plan.Transfer]string{},
		lookupsChanged: map[*plan.Transfer]bool{}, resumed: map[*plan.Transfer]bool{},
	}
	w.announce(nil) // whatever was left when the process last stopped
	return w
}

// isOn reports whether its real-time transfers are to take records. Those from a store always are.
func (w *worker) isOn() bool {
	return !w.finishing.Load() && (w.source == nil || w.roster.roll().running(w.name).On)
}

// awaitIdle returns once a worker that is no longer on has finished what it had in hand, or is on again.
func (w *worker) awaitIdle(ctx context.Context) error {
	off, end := w.roster.until(ctx, w.name, true)
	defer end()
	_ = errors.Join(w.attending.hold(off, func() {}), w.working.hold(off, func() {})) // they fail only with off
	return ctx.Err()
}

// announce wakes the worker. With a transfer, it says that a store has changed in which that looks things up.
func (w *worker) announce(lookingUp *plan.Transfer) {
	w.mutex.Lock()
	if w.announced++; lookingUp != nil {
		w.lookupsChanged[lookingUp] = true
	}
	w.mutex.Unlock()
	w.wake.Ring()
}

func (w *worker) announcements() uint64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.announced
}

// await returns after a pass that began later than all announcements so far.
func (w *worker) await(ctx context.Context) error {
	target := w.announcements()
	return w.until(ctx, func() bool { return w.done >= target })
}

// awaitRest is await that also waits for the retries of missed lookups that have been put off, and for no period.
func (w *worker) awaitRest(ctx context.Context) error {
	target := w.announcements()
	w.resting.Add(1)
	defer w.resting.Add(-1)
	return w.until(ctx, func() bool { return w.done >= target && !w.putOff })
}

var errRetired = errors.New("the worker has been replaced")

// until returns once a condition holds, which it tests under the mutex after each pass.
func (w *worker) until(ctx context.Context, holds func() bool) error {
	for {
		w.mutex.Lock()
		reached, passed := holds(), w.passed
		w.mutex.Unlock()
		if reached {
			return nil
		}
		w.awaited.Ring()
		select {
		case <-passed:
		case <-w.retired:
			return errRetired
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *worker) run(ctx context.Context) {
	w.started.Store(true)
	defer w.started.Store(false)
	defer w.announce(nil) // for when it runs again, since it may be stopped in the middle of a pass
	for w.wake.Wait(ctx, w.alarm) {
		w.keepPeriod(ctx)
		announced, began := w.announcements(), time.Now()
		if _ = w.working.hold(ctx, func() { w.pass(ctx) }); ctx.Err() != nil {
			return
		}
		w.mutex.Lock()
		close(w.passed)
		if w.drained, w.passed = announced, make(chan struct{}); !w.cutShort {
			w.done = announced
		}
		w.putOff = slices.ContainsFunc(w.transfers, func(t *plan.Transfer) bool {
			return w.lookupsChanged[t] && w.failures[t] == nil && w.retriesLookups(t)
		})
		meanwhile := w.announced - announced
		w.mutex.Unlock()
		w.onPass(w.name)
		w.yield(meanwhile, time.Since(began))
	}
}

// keepPeriod waits until the daemon's period has passed since the last job. Commands do not wait for it.
func (w *worker) keepPeriod(ctx context.Context) {
	for w.source != nil && !w.hurried.Load() && w.resting.Load() == 0 && ctx.Err() == nil {
		daemon := w.newest.Load().plan.Project.Daemon(w.roster.roll().sources[w.name].Daemon)
		left := time.Until(w.lastJob.Add(daemon.Period))
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-w.wake:
		case <-w.awaited:
		case <-ctx.Done():
		}
	}
}

// yield leaves the processors to a storm of small pushes for a moment. An activation costs much the same for a thousand
// records as for three thousand, and one after another would take half the machine from senders who are waiting.
func (w *worker) yield(commits uint64, took time.Duration) {
	const storm, longest = 250, 150 * time.Millisecond // commits a second
	if float64(commits) < max(storm*took.Seconds(), 4) {
		return
	}
	select {
	case <-time.After(min(2*took, longest)):
	case <-w.awaited:
	}
}

func (w *worker) wakeAt(at time.Time) {
	if !at.IsZero() && (w.alarm.IsZero() || at.Before(w.alarm)) {
		w.alarm = at
	}
}
