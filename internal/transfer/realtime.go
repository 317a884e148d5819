package transfer

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/internal/plan"
	"freshet/internal/warehouse"
)

// Rest is where transfers stand when they have caught up.
type Rest struct {
	Deadline time.Time                 // when a request is next due to close; the zero time for never
	Red      map[*plan.Transfer]string // the id of the request that has stopped each
	Took     bool                      // any records
}

// Pace is asked before each job.
type Pace struct {
	UpTo func() int64 // the last position to take from a stream of one source, or 0 for no end
	GoOn func() bool
	// Quiet reports that a source with nothing to take has not closed a request either.
	Quiet func(input string) bool
}

// Blame is an error that only some of the transfers in a job have caused.
type Blame struct {
	error
	Transfers []*plan.Transfer
}

func (b *Blame) Unwrap() error { return b.error }

// Blamed makes one, unless there is no error.
func Blamed(err error, transfers ...*plan.Transfer) error {
	if err == nil {
		return nil
	}
	return &Blame{err, transfers}
}

// CatchUp runs the real-time ones among transfers of one stream or store until they have taken all that it has now, or
// have turned red. They come in the plan's order, and share their transactions.
func (r *Runner) CatchUp(ctx context.Context, transfers []*plan.Transfer, pace Pace) (Rest, error) {
	if transfers = slices.DeleteFunc(slices.Clone(transfers), func(t *plan.Transfer) bool { return !t.IsRealtime() }); len(transfers) == 0 {
		return Rest{}, nil
	}
	var took bool
	var stores []string
	for _, t := range transfers {
		stores = append(stores, t.To.Name)
	}
	targets := map[string]int64{}
	for round, limit, wary := 0, int64(0), false; ; round++ {
		j := &job{Runner: r, leadersFirst: round%2 == 0 && limit == 0, limit: limit, wary: wary, pace: pace}
		err := r.Engine.Write(ctx, stores, func(tx warehouse.Tx) error { return j.run(ctx, tx, transfers) })
		switch aborted := errors.Is(err, warehouse.ErrAborted); {
		case err == nil:
		case aborted && !wary:
			wary = true
			continue
		case !aborted && j.half > 0 && ctx.Err() == nil:
			// Half as much may fit the engine's memory, or end before the push that turns the request red.
			limit = j.half
			continue
		default:
			return Rest{}, err
		}
		for _, s := range j.steps {
			r.OnChange(s.store().Name)
		}
		limit, took = 0, took || len(j.steps) > 0
		behind := false
		for _, t := range j.tracks {
			if _, known := targets[t.name]; !known {
				targets[t.name] = t.head
			}
			behind = behind || t.isBehind(min(targets[t.name], t.head))
		}
		if !behind || !pace.GoOn() {
			j.Took = took
			return j.Rest, nil
		}
	}
}

// CloseRequests closes the open requests of real-time transfers, whatever is still due. A red one stays as it is.
func (r *Runner) CloseRequests(ctx context.Context, transfers []*plan.Transfer) error {
	for _, t := range transfers {
		if !t.IsRealtime() {
			continue
		} else if err := r.closeOpen(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) closeOpen(ctx context.Context, t *plan.Transfer) error {
	return r.change(ctx, t, func(b *book) error {
		if b.openRequest == 0 || b.RedRequest > 0 {
			return nil
		}
		open, err := b.request(ctx, b.openRequest)
		if err == nil {
			b.close(open)
		}
		return err
	})
}
