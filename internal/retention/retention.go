// Package retention keeps disk use and query time level. It prunes staging and history as the project says, and moves
// closed versions out of the way of the current rows.
//
// Each step is a short transaction that holds the stores concerned, so it can stop anywhere, real time goes on between
// the steps, and no undo can come to need what is just being deleted.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"freshet/internal/control"
	"freshet/internal/feed"
	"freshet/internal/project"
	"freshet/internal/repair"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// Keeper looks after the data of one plan.
type Keeper struct {
	*transfer.Runner
	feeds  *feed.Service
	looked map[int]int64 // by store: its last activation when its closed versions were last counted

	nextScrub time.Time
}

// New makes a keeper. It is for one goroutine at a time.
func New(runner *transfer.Runner, feeds *feed.Service) *Keeper {
	return &Keeper{Runner: runner, feeds: feeds, looked: map[int]int64{}}
}

// Pruned is what one pass has done.
type Pruned struct {
	Staged   int64 `json:"staged" doc:"Records that have left staging"`
	Versions int64 `json:"versions" doc:"Closed versions that have left history"`
	Moved    int64 `json:"moved" doc:"Closed versions that have been moved aside"`
	Paused   bool  `json:"paused,omitempty" doc:"Nothing was done, since a backup is being taken"`
}

// Run makes a pass now and then, until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	const shortest, longest = time.Second, 20 * time.Second
	kept := k.Plan.Project.Retention
	period := min(max(min(kept.Staging, kept.History)/2, shortest), longest)
	for lastFailure := ""; ; {
		select {
		case <-time.After(period):
		case <-ctx.Done():
			return
		}
		if _, err := k.Pass(ctx, time.Now()); err != nil && ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			slog.Error("pruning failed, and will be tried again", "error", err)
		}
	}
}

// Pass does all that is due at a time. What goes wrong with one source or store does not keep it from the others.
func (k *Keeper) Pass(ctx context.Context, now time.Time) (pruned Pruned, err error) {
	release, err := k.Staging.UnlessBackingUp(ctx)
	if errors.Is(err, control.ErrBackingUp) {
		return Pruned{Paused: true}, nil
	} else if err != nil {
		return pruned, err
	}
	defer release()
	kept := k.Plan.Project.Retention
	if kept.Staging != project.Forever {
		pruned.Staged, err = k.pruneStaging(ctx, control.Before(now, kept.Staging))
	}
	var states map[int]store.State
	err = errors.Join(err, k.Engine.Read(ctx, func(from control.Reader) (err error) {
		states, err = store.States(ctx, from)
		return err
	}))
	for _, s := range k.Plan.Stores {
		state := states[s.ID]
		if kept.History != project.Forever && state.PrunedUpTo < state.LastActivation {
			versions, failure := k.pruneHistory(ctx, s, control.Before(now, kept.History))
			pruned.Versions, err = pruned.Versions+versions, errors.Join(err, failure)
		}
		moved, failure := k.moveAside(ctx, s, state)
		pruned.Moved, err = pruned.Moved+moved, errors.Join(err, failure)
	}
	return pruned, errors.Join(err, k.feeds.Tidy(ctx, now), k.scrub(ctx), k.forget(ctx, now))
}

// scrub finishes the erasures, also those whose commands were cut short. It can hold up all writers for long, so after
// a failure it waits for ten times as long as that took.
func (k *Keeper) scrub(ctx context.Context) error {
	began := time.Now()
	if began.Before(k.nextScrub) {
		return nil
	}
	err := repair.Scrub(ctx, k.Runner)
	if err != nil {
		k.nextScrub = time.Now().Add(10 * time.Since(began))
	}
	return err
}
