package daemon

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/plan"
	"freshet/internal/transfer"
)

// worker runs the transfers of one source or store.
type worker struct {
	runner    *transfer.Runner
	source    *plan.Source // nil for a store
	transfers []*plan.Transfer
	wake      chan struct{}
	awaited   chan struct{} // someone waits for the next pass
	retired   chan struct{} // closed when a change of plan has replaced it
	hurried   atomic.Bool   // failing transfers are not to wait for their time

	mutex           sync.Mutex
	announced, done uint64
	passed          chan struct{} // closed when done has moved
	putOff          bool          // the last pass left missed lookups for a later one
	failures        map[*plan.Transfer]*failure
	red             map[*plan.Transfer]string
	lookupsChanged  map[*plan.Transfer]bool

	// Only the worker's own goroutine uses these.
	resumed   map[*plan.Transfer]bool
	nextRetry time.Time // of missed lookups
	alarm     time.Time
}

func newWorker(runner *transfer.Runner, source *plan.Source, transfers []*plan.Transfer) *worker {
	w := &worker{
		runner: runner, source: source, transfers: transfers,
		wake: make(chan struct{}, 1), awaited: make(chan struct{}, 1), passed: make(chan struct{}), retired: make(chan struct{}),
		failures: map[*plan.Transfer]*failure{}, red: map[*plan.Transfer]string{},
		lookupsChanged: map[*plan.Transfer]bool{}, resumed: map[*plan.Transfer]bool{},
	}
	w.announce(nil) // whatever was left when the process last stopped
	return w
}

// announce wakes the worker. With a transfer, it says that a store has changed in which that looks things up.
func (w *worker) announce(lookingUp *plan.Transfer) {
	w.mutex.Lock()
	if w.announced++; lookingUp != nil {
		w.lookupsChanged[lookingUp] = true
	}
	w.mutex.Unlock()
	signal(w.wake)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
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

// awaitRest is await that also waits for the retries of missed lookups that have been put off.
func (w *worker) awaitRest(ctx context.Context) error {
	target := w.announcements()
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
		signal(w.awaited)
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
	defer w.announce(nil) // for when it runs again, since it may be stopped in the middle of a pass
	for {
		var alarm <-chan time.Time
		if !w.alarm.IsZero() {
			alarm = time.After(time.Until(w.alarm))
		}
		select {
		case <-w.wake:
		case <-alarm:
		case <-ctx.Done():
			return
		}
		announced, began := w.announcements(), time.Now()
		if w.pass(ctx); ctx.Err() != nil {
			return
		}
		w.mutex.Lock()
		close(w.passed)
		w.done, w.passed = announced, make(chan struct{})
		w.putOff = slices.ContainsFunc(w.transfers, func(t *plan.Transfer) bool { return w.lookupsChanged[t] && w.failures[t] == nil })
		meanwhile := w.announced - announced
		w.mutex.Unlock()
		w.yield(meanwhile, time.Since(began))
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

func (w *worker) pass(ctx context.Context) {
	w.alarm = time.Time{}
	if w.source != nil {
		deadline, err := w.runner.Staging.CloseIfDue(ctx, w.source.Source)
		if err != nil && ctx.Err() == nil {
			slog.Error("closing a request failed, and will be tried again", "source", w.source.Name, "error", err)
			deadline = time.Now().Add(time.Second)
		}
		w.wakeAt(deadline)
	}
	healthy := slices.DeleteFunc(slices.Clone(w.transfers), func(t *plan.Transfer) bool { return w.failures[t] != nil })
	var apart []*plan.Transfer
	if len(healthy) > 0 {
		// If they fail together, each store goes on its own: one that is broken must not hold up the others.
		if err := w.catchUp(ctx, healthy); err != nil {
			apart = healthy
		}
	}
	hurried := w.hurried.Swap(false)
	for t, f := range w.failures {
		if hurried || !time.Now().Before(f.retryAt) {
			apart = append(apart, t)
		}
	}
	for _, first := range w.transfers {
		if slices.Contains(apart, first) && ctx.Err() == nil {
			together := slices.DeleteFunc(slices.Clone(w.transfers), func(t *plan.Transfer) bool { return t.To != first.To })
			apart = slices.DeleteFunc(apart, func(t *plan.Transfer) bool { return t.To == first.To })
			w.noteOutcome(ctx, together, w.catchUp(ctx, together))
		}
	}
	for _, f := range w.failures {
		w.wakeAt(f.retryAt)
	}
}

func (w *worker) catchUp(ctx context.Context, transfers []*plan.Transfer) error {
	if slices.ContainsFunc(transfers, func(t *plan.Transfer) bool { return !w.resumed[t] }) {
		if err := w.runner.Resume(ctx, transfers); err != nil {
			return err
		}
	}
	for _, t := range transfers {
		w.resumed[t] = true
	}
	rest, err := w.runner.CatchUp(ctx, transfers)
	if err != nil {
		return err
	}
	w.wakeAt(rest.Deadline)
	w.mutex.Lock()
	for _, t := range transfers {
		if request := rest.Red[t]; request != "" && w.red[t] == "" {
			slog.Warn("a request is red, and its transfer has stopped", "transfer", t.Name, "request", request)
		}
		w.red[t] = rest.Red[t]
	}
	w.mutex.Unlock()
	return w.retryLookups(ctx, transfers)
}

// retryLookups spends at most a fifth of the time on it, however large the stack and however busy the other store.
func (w *worker) retryLookups(ctx context.Context, transfers []*plan.Transfer) error {
	const negligible = 200 * time.Millisecond
	w.mutex.Lock()
	changed := slices.DeleteFunc(slices.Collect(maps.Keys(w.lookupsChanged)), func(t *plan.Transfer) bool {
		return !slices.Contains(transfers, t)
	})
	w.mutex.Unlock()
	start := time.Now()
	if len(changed) > 0 && start.Before(w.nextRetry) {
		w.wakeAt(w.nextRetry)
		return nil
	}
	for _, t := range changed {
		w.mutex.Lock()
		delete(w.lookupsChanged, t)
		w.mutex.Unlock()
		if err := w.runner.RetryLookups(ctx, t); err != nil {
			w.resumed[t] = false // resuming tries them too
			return err
		}
	}
	if took := time.Since(start); took > negligible {
		w.nextRetry = time.Now().Add(4 * took)
	}
	return nil
}
