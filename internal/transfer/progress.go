package transfer

import (
	"context"
	"fmt"
	"math"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/store"
)

// Oldest says since when the oldest record waits that a transfer has yet to apply. The times are zero if it is up to
// date. Failed and held records do not count; the valid ones of a red request do.
func (r *Runner) Oldest(ctx context.Context, from control.Reader, t *plan.Transfer, position Position) (store.Since, error) {
	if position.RedRequest > 0 {
		return t.To.LastArrival(ctx, from, t.ID)
	}
	if _, oldest, err := dueAgain(ctx, from, t); err != nil || !oldest.IsZero() {
		return store.Since{InSource: oldest, InInput: oldest}, err
	}
	if t.From.View != nil {
		return store.Since{}, nil
	} else if t.From.Store != nil {
		_, oldest, err := t.From.Store.Backlog(ctx, from, position.ahead())
		return oldest, err
	}
	next, err := r.Staging.Packages(ctx, t.From.Name, position.Reached, math.MaxInt64, 1)
	if len(next) == 0 {
		return store.Since{}, err
	}
	return store.Since{InSource: next[0].DueSince, InInput: next[0].StagedAt}, nil
}

// Due counts the records that a transfer has yet to take. A view does not tell.
func (r *Runner) Due(ctx context.Context, from control.Reader, t *plan.Transfer, position Position) (due int64, err error) {
	if t.From.Store != nil {
		due, _, err = t.From.Store.Backlog(ctx, from, position.ahead())
	} else if t.From.Source != nil {
		var head int64
		if head, err = r.Staging.Head(ctx, t.From.Source.Name); err == nil {
			_, due, err = r.Staging.Count(ctx, t.From.Source.Source, position.Reached, head)
		}
	}
	if err != nil {
		return 0, err
	}
	again, _, err := dueAgain(ctx, from, t)
	return due + again, err
}

func (p Position) ahead() store.Range { return store.Range{After: p.Reached, UpTo: math.MaxInt64} }

// dueAgain counts the records that a standard transfer is to deliver out of turn, and says when it first had them. A
// real-time transfer delivers them at once.
func dueAgain(ctx context.Context, from control.Reader, t *plan.Transfer) (records int64, oldest time.Time, err error) {
	if !t.IsRealtime() {
		const query = "select cast(coalesce(sum(records), 0) as bigint), min(opened_at) from freshet.requests where transfer = %d and due_again"
		err = control.Select(from, fmt.Sprintf(query, t.ID)).Into(ctx, &records, control.Time(&oldest))
	}
	return records, oldest, err
}
