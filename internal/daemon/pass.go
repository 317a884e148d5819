package daemon

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/transfer"
)

// pass does what is due: it closes the sources' requests that are, and has the transfers take what is waiting.
func (w *worker) pass(ctx context.Context, stirred map[string]bool) {
	w.alarm, w.cutShort = time.Time{}, false
	hurried := w.hurried.Swap(false)
	if w.doubtful.Swap(false) {
		clear(w.resumed)
	}
	for _, source := range w.sources {
		w.closeIfDue(ctx, source, stirred[source.Name], hurried)
	}
	// Those that have failed are tried again together, since they may have shared their transactions.
	retrying := slices.ContainsFunc(w.transfers, func(t *plan.Transfer) bool { return w.failures[t] != nil && w.failures[t].isDue(hurried) })
	trying := slices.DeleteFunc(slices.Clone(w.transfers), func(t *plan.Transfer) bool {
		return w.failures[t] != nil && (!retrying || w.failures[t].gaveUp && !hurried)
	})
	for _, t := range trying {
		if w.failures[t] != nil {
			stirred[t.From.Name] = true
		}
	}
	// One that is broken must not hold up the others, so after a failure they go on in smaller groups.
	for groups := [][]*plan.Transfer{trying}; len(groups) > 0 && len(groups[0]) > 0 && ctx.Err() == nil; groups = groups[1:] {
		err := w.catchUp(ctx, groups[0], stirred)
		if err != nil { // a commit may have happened all the same, and the next try would find nothing to announce
			for _, t := range groups[0] {
				w.runner.OnChange(t.To.Name)
			}
		}
		if parts := w.split(groups[0], err); len(parts) > 1 {
			groups = append(groups, parts...)
		} else {
			w.noteOutcome(ctx, groups[0], err)
		}
	}
	for _, f := range slices.AppendSeq(slices.Collect(maps.Values(w.failures)), maps.Values(w.closing)) {
		if f != nil && !f.gaveUp {
			w.wakeAt(f.retryAt)
		}
	}
}

// split parts transfers that have failed together. Those of several sources keep their stores at one state of a database,
// so they are parted only from the ones that are to blame.
func (w *worker) split(transfers []*plan.Transfer, err error) (parts [][]*plan.Transfer) {
	withSiblings := func(chosen ...*plan.Transfer) (with, others []*plan.Transfer) {
		for _, t := range transfers {
			if slices.ContainsFunc(chosen, func(c *plan.Transfer) bool { return c == t || slices.Contains(c.Siblings, t) }) {
				with = append(with, t)
			} else {
				others = append(others, t)
			}
		}
		return with, others
	}
	if blame, ok := errors.AsType[*transfer.Blame](err); ok && problem.KindOf(err) != problem.Unavailable {
		if blamed, others := withSiblings(blame.Transfers...); len(blamed) > 0 && len(others) > 0 {
			return [][]*plan.Transfer{others, blamed}
		}
	}
	for err != nil && len(w.inputs) == 1 && len(transfers) > 0 {
		first, others := withSiblings(transfers[0])
		parts, transfers = append(parts, first), others
	}
	return parts
}

func (w *worker) closeIfDue(ctx context.Context, source *plan.Source, stirred, hurried bool) {
	failed, at := w.closing[source.Name], w.closeAt[source.Name]
	if failed != nil && failed.isDue(hurried) || failed == nil && (stirred || !at.IsZero() && !time.Now().Before(at)) {
		var err error
		if w.closeAt[source.Name], err = w.runner.Staging.CloseIfDue(ctx, source.Source); ctx.Err() == nil {
			w.mutex.Lock()
			w.closing[source.Name] = failed.after(err, source.Spec.MaxAttempts, slog.String("source", source.Name))
			w.mutex.Unlock()
		}
	}
	w.wakeAt(w.closeAt[source.Name])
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

func (w *worker) catchUp(ctx context.Context, transfers []*plan.Transfer, stirred map[string]bool) error {
	if unresumed := slices.DeleteFunc(slices.Clone(transfers), func(t *plan.Transfer) bool { return w.resumed[t] }); len(unresumed) > 0 {
		if err := w.runner.Resume(ctx, unresumed); err != nil {
			return err
		}
	}
	var on []*plan.Transfer
	all := w.roster.roll() // one state, since the sources of a stream are switched together
	for _, t := range transfers {
		if w.resumed[t] = true; !w.finishing.Load() && (len(w.sources) == 0 || all.running(t.From.Name).On) {
			on, w.closedAll[t.From.Name] = append(on, t), false
		} else if err := w.rest(ctx, t.From.Name); err != nil {
			return err
		}
	}
	if err := w.take(ctx, on, stirred); err != nil {
		return err
	}
	return w.retryLookups(ctx, transfers)
}

func (w *worker) take(ctx context.Context, transfers []*plan.Transfer, stirred map[string]bool) error {
	began := time.Now()
	rest, err := w.runner.CatchUp(ctx, transfers, transfer.Pace{
		UpTo: func() int64 {
			position := w.upTo.Load()
			w.cutShort = w.cutShort || position > 0
			return position
		},
		GoOn: func() bool {
			return !slices.ContainsFunc(transfers, func(t *plan.Transfer) bool { return !w.isOn(t.From.Name) })
		},
		Quiet: func(input string) bool { return !stirred[input] },
	})
	if err != nil {
		return err
	} else if rest.Took {
		w.lastJob = began
	}
	w.wakeAt(rest.Deadline)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, t := range transfers {
		if request := rest.Red[t]; request != "" && w.red[t] == "" {
			slog.Warn("a request is red, and its transfer has stopped", "transfer", t.Name, "request", request)
		}
		w.red[t] = rest.Red[t]
	}
	return nil
}

// rest is take while real time is stopped. It finishes a stop that a crash has cut short.
func (w *worker) rest(ctx context.Context, input string) error {
	if len(w.sources) == 0 || w.closedAll[input] || w.roster.roll().sources[input].On {
		return nil
	}
	err := w.runner.CloseRequests(ctx, w.readers(input))
	w.closedAll[input] = err == nil
	return err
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
			return transfer.Blamed(err, t)
		}
	}
	if took := time.Since(start); took > negligible {
		w.nextRetry = time.Now().Add(4 * took)
	}
	return nil
}

// retriesLookups is false for a transfer that is stopped, whose missed lookups wait for its start.
func (w *worker) retriesLookups(t *plan.Transfer) bool { return !t.IsRealtime() || w.isOn(t.From.Name) }
