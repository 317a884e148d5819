package transfer

import (
	"context"
	"math"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
)

// Oldest gives the time at which the oldest record arrived that a transfer has yet to apply, or the zero time if it is
// up to date. Failed and held records do not count; the valid ones of a red request do.
func (r *Runner) Oldest(ctx context.Context, from control.Reader, t *plan.Transfer, position Position) (time.Time, error) {
	if position.RedRequest > 0 {
		return t.To.LastArrival(ctx, from, t.ID)
	}
	if t.From.Store != nil {
		_, oldest, err := t.From.Store.Backlog(ctx, from, position.Reached)
		return oldest, err
	}
	next, err := r.Staging.Packages(ctx, t.From.Source.Stream, position.Reached, math.MaxInt64, 1)
	if len(next) == 0 {
		return time.Time{}, err
	}
	return next[0].StagedAt, nil
}

// Due counts the records that a transfer has yet to take.
func (r *Runner) Due(ctx context.Context, from control.Reader, t *plan.Transfer, position Position) (int64, error) {
	if t.From.Store != nil {
		due, _, err := t.From.Store.Backlog(ctx, from, position.Reached)
		return due, err
	}
	staged, _, err := r.Staging.Totals(ctx, t.From.Name)
	return staged - position.Records, err
}

// Totals adds up the counts of a transfer's real-time requests, which have each record once.
func Totals(ctx context.Context, from control.Reader) (map[int]Counts, error) {
	type total struct {
		transfer int
		Counts
	}
	query := "select transfer"
	for _, column := range countColumns {
		query += ", cast(sum(" + column + ") as bigint)"
	}
	query += " from freshet.requests where kind = '" + realtimeKind + "' group by transfer"
	totals, err := control.Collect(ctx, control.Select(from, query), func(t *total) []any {
		targets := []any{&t.transfer}
		for _, count := range t.each() {
			targets = append(targets, count)
		}
		return targets
	})
	byID := map[int]Counts{}
	for _, t := range totals {
		byID[t.transfer] = t.Counts
	}
	return byID, err
}
