package daemon

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"freshet/internal/plan"
	"freshet/internal/transfer"
)

// pass does what is due: it closes the source's request if that is, and has the transfers take what is waiting.
func (w *worker) pass(ctx context.Context) {
	w.alarm, w.cutShort = time.Time{}, false
	hurried := w.hurried.Swap(false)
	if w.source != nil && (w.closing == nil || w.closing.isDue(hurried)) {
		deadline, err := w.runner.Staging.CloseIfDue(ctx, w.source.Source)
		if w.wakeAt(deadline); ctx.Err() == nil {
			w.mutex.Lock()
			w.closing = w.closing.after(err, w.source.Spec.MaxAttempts, slog.String("source", w.name))
			w.mutex.Unlock()
		}
	}
	healthy := slices.DeleteFunc(slices.Clone(w.transfers), func(t *plan.Transfer) bool { return w.failures[t] != nil })
	var apart []*plan.Transfer
	if len(healthy) > 0 {
		// If they fail together, each store goes on its own: one that is broken must not hold up the others.
		if err := w.catchUp(ctx, healthy); err != nil {
			apart = healthy
		}
	}
	for t, f := range w.failures {
		if f.isDue(hurried) {
			apart = append(apart, t)
		}
	}
	for _, first := range w.transfers {
		if slices.Contains(apart, first) && ctx.Err() == nil {
			together := append([]*plan.Transfer{first}, first.Siblings...)
			together = slices.DeleteFunc(slices.Clone(w.transfers), func(t *plan.Transfer) bool { return !slices.Contains(together, t) })
			apart = slices.DeleteFunc(apart, func(t *plan.Transfer) bool { return slices.Contains(together, t) })
			w.noteOutcome(ctx, together, w.catchUp(ctx, together))
		}
	}
	for _, f := range append(slices.Collect(maps.Values(w.failures)), w.closing) {
		if f != nil && !f.gaveUp {
			w.wakeAt(f.retryAt)
		}
	}
}

func (w *worker) noteOutcome(ctx context.Context, transfers []*plan.Transfer, err error) {
	if ctx.Err() != nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, t := range transfers {
		if w.failures[t] = w.failures[t].after(err, t.Spec.MaxAttempts, slog.String("transfer", t.Name)); err == nil {
			delete(w.failures, t)
		}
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
	if !w.isOn() {
		return w.rest(ctx, transfers)
	}
	began := time.Now()
	upTo := func() int64 {
		position := w.upTo.Load()
		w.cutShort = w.cutShort || position > 0
		return position
	}
	rest, err := w.runner.CatchUp(ctx, transfers, transfer.Pace{UpTo: upTo, GoOn: w.isOn})
	if w.closedAll = false; err != nil {
		return err
	} else if rest.Took {
		w.lastJob = began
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

// rest is catchUp while real time is stopped. It finishes a stop that a crash has cut short.
func (w *worker) rest(ctx context.Context, transfers []*plan.Transfer) error {
	if w.source != nil && !w.closedAll && !w.roster.roll().sources[w.name].On {
		if err := w.runner.CloseRequests(ctx, w.transfers); err != nil {
			return err
		}
		w.closedAll = true
	}
	return w.retryLookups(ctx, transfers)
}

// retryLookups spends at most a fifth of the time on it, however large the stack and however busy the other store.
func (w *worker) retryLookups(ctx context.Context, transfers []*plan.Transfer) error {
	const negligible = 200 * time.Millisecond
	w.mutex.Lock()
	changed := slices.DeleteFunc(slices.Collect(maps.Keys(w.lookupsChanged)), func(t *plan.Transfer) bool {
		return !slices.Contains(transfers, t) || !w.retriesLookups(t)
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

// retriesLookups is false for a transfer that is stopped, whose missed lookups wait for its start.
func (w *worker) retriesLookups(t *plan.Transfer) bool { return !t.IsRealtime() || w.isOn() }
