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

// worker runs the transfers of one stream or store. This file has when it does, and pass.go what.
type worker struct {
	*shared
	runner    *transfer.Runner
	name      string
	sources   []*plan.Source   // none for a store
	origins   []string         // the sources by which it has its daemon
	inputs    []string         // their names, or the store's
	transfers []*plan.Transfer // in the plan's order
	wake      lifecycle.Bell
	awaited   lifecycle.Bell // someone waits for the next pass
	retired   chan struct{}  // closed when a change of plan has replaced it
	// working is held during a pass, attending while the stream's connection is open, and stopping during a stop.
	working, attending, stopping turn

	started   atomic.Bool  // its task is running, or waits for its duty
	hurried   atomic.Bool  // the next pass is not to wait for a period or a back-off
	finishing atomic.Bool  // it is to take no further package
	upTo      atomic.Int64 // nor any after this position, unless that is 0
	resting   atomic.Int32 // callers who wait for it, and for no period
	doubtful  atomic.Bool  // its transfers are to be resumed again

	mutex           sync.Mutex
	announced, done uint64
	drained         uint64        // like done, but it also counts the passes that upTo has cut short
	passed          chan struct{} // closed after each pass
	putOff          bool          // the last pass left missed lookups for a later one
	failures        map[*plan.Transfer]*failure
	closing         map[string]*failure // of a source's request
	stirred         map[string]bool     // the inputs that have been announced since the last pass began
	red             map[*plan.Transfer]string
	lookupsChanged  map[*plan.Transfer]bool

	// Only the worker's own goroutine uses these.
	resumed   map[*plan.Transfer]bool
	cutShort  bool                 // this pass has gone by upTo
	closedAll map[string]bool      // by source: its transfers' requests, since real time was stopped
	closeAt   map[string]time.Time // by source: when its open request is due
	nextRetry time.Time            // of missed lookups
	lastJob   time.Time            // when the last pass began that took records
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

func newWorker(all *shared, runner *transfer.Runner, name string, sources []*plan.Source) *worker {
	w := &worker{
		shared: all, runner: runner, name: name, sources: sources,
		wake: lifecycle.NewBell(), awaited: lifecycle.NewBell(), passed: make(chan struct{}), retired: make(chan struct{}),
		working: make(turn, 1), attending: make(turn, 1), stopping: make(turn, 1),
		failures: map[*plan.Transfer]*failure{}, red: map[*plan.Transfer]string{},
		lookupsChanged: map[*plan.Transfer]bool{}, resumed: map[*plan.Transfer]bool{},
		closing: map[string]*failure{}, stirred: map[string]bool{}, closedAll: map[string]bool{}, closeAt: map[string]time.Time{},
	}
	for _, source := range sources {
		w.inputs = append(w.inputs, source.Name)
	}
	if w.origins = w.inputs; len(sources) == 0 {
		w.inputs, w.origins = []string{name}, originOf(runner.Plan, name)
	}
	w.transfers = slices.DeleteFunc(slices.Clone(runner.Plan.Transfers), func(t *plan.Transfer) bool { return !slices.Contains(w.inputs, t.From.Name) })
	w.announceAll() // whatever was left when the process last stopped
	return w
}

func (w *worker) uses() []lifecycle.Object {
	uses := []lifecycle.Object{lifecycle.Stream(w.name)}
	for _, input := range w.inputs {
		uses = append(uses, lifecycle.Readers(input))
	}
	return uses
}

// readers lists its transfers from some of its inputs.
func (w *worker) readers(inputs ...string) []*plan.Transfer {
	return slices.DeleteFunc(slices.Clone(w.transfers), func(t *plan.Transfer) bool { return !slices.Contains(inputs, t.From.Name) })
}

// isOn reports whether the real-time transfers from an input are to take records. Those from a store always are.
func (w *worker) isOn(input string) bool {
	return !w.finishing.Load() && (len(w.sources) == 0 || w.roster.roll().running(input).On)
}

// awaitIdle returns once the worker has finished what it had in hand for sources that are no longer on, or one is on again.
func (w *worker) awaitIdle(ctx context.Context, sources ...string) error {
	unheard, endUnheard := w.roster.until(ctx, w.inputs, true)
	defer endUnheard()
	off, endOff := w.roster.until(ctx, sources, true)
	defer endOff()
	_ = errors.Join(w.attending.hold(unheard, func() {}), w.working.hold(off, func() {})) // they fail only with their contexts
	return ctx.Err()
}

// announce wakes the worker. With a transfer, it says that a store has changed in which that looks things up.
func (w *worker) announce(input string, lookingUp *plan.Transfer) {
	w.mutex.Lock()
	if w.announced, w.stirred[input] = w.announced+1, true; lookingUp != nil {
		w.lookupsChanged[lookingUp] = true
	}
	w.mutex.Unlock()
	w.wake.Ring()
}

func (w *worker) announceAll() {
	for _, input := range w.inputs {
		w.announce(input, nil)
	}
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
	defer w.announceAll() // for when it runs again, since it may be stopped in the middle of a pass
	for w.wake.Wait(ctx, w.alarm) {
		w.keepPeriod(ctx)
		w.mutex.Lock()
		announced, stirred, began := w.announced, w.stirred, time.Now()
		w.stirred = map[string]bool{}
		w.mutex.Unlock()
		if _ = w.working.hold(ctx, func() { w.pass(ctx, stirred) }); ctx.Err() != nil {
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
		for input := range stirred {
			w.OnPass(input)
		}
		w.yield(meanwhile, time.Since(began))
	}
}

// keepPeriod waits until the daemon's period has passed since the last job. Commands do not wait for it.
func (w *worker) keepPeriod(ctx context.Context) {
	for len(w.sources) > 0 && !w.hurried.Load() && w.resting.Load() == 0 && ctx.Err() == nil {
		daemon := w.newest.Load().plan.Project.Daemon(w.roster.roll().daemonOf(w.inputs))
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
