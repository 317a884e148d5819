package query

import (
	"context"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// HeardUpTo gives the time up to which real time has all that a source had, or the zero time if that is always now.
type HeardUpTo func(context.Context, *plan.Source) (time.Time, error)

// Freshness finds the moment up to which all that the sources had is in a store, as one read sees it.
type Freshness struct {
	service   *Service
	from      control.Reader
	now       time.Time
	positions map[int]transfer.Position
	known     map[*store.Store]time.Time
	// floors were reported before the read began, and still hold. Without them freshness could go back a little, since
	// a package bears the time at which its commit began.
	floors map[int]time.Time
}

// Read runs work on one state of the warehouse, with the transfers' positions and the freshness of that state.
func (s *Service) Read(ctx context.Context, work func(control.Reader, map[int]transfer.Position, Freshness) error) error {
	f := Freshness{service: s, now: control.Now(), known: map[*store.Store]time.Time{}, floors: s.floors.all()}
	return s.engine.Read(ctx, func(from control.Reader) (err error) {
		f.from = from
		if f.positions, err = transfer.Positions(ctx, from); err != nil {
			return err
		}
		return work(from, f.positions, f)
	})
}

// Of gives the earliest such moment among some stores.
func (f Freshness) Of(ctx context.Context, stores ...*store.Store) (time.Time, error) {
	fresh := f.now
	for _, one := range stores {
		if _, ok := f.known[one]; !ok {
			own, err := f.compute(ctx, one)
			if err != nil {
				return time.Time{}, err
			}
			if f.floors[one.ID].After(own) && !control.IsAhead(f.floors[one.ID]) {
				own = f.floors[one.ID]
			}
			f.known[one] = own
			f.service.floors.raise(one.ID, own)
		}
		fresh = earliest(fresh, f.known[one])
	}
	return fresh, nil
}

func (f Freshness) compute(ctx context.Context, target *store.Store) (time.Time, error) {
	fresh := f.now
	into := slices.DeleteFunc(f.service.plan.Into(target), func(t *plan.Transfer) bool { return !t.IsRealtime() })
	if len(into) == 0 {
		state, err := target.State(ctx, f.from)
		return state.ActivatedAt, err
	}
	for _, t := range into {
		// The input comes first, so that what arrives in between is found waiting.
		upstream, err := f.ofInput(ctx, t.From)
		if err != nil {
			return time.Time{}, err
		}
		oldest, err := f.service.transfers.Oldest(ctx, f.from, t, f.positions[t.ID])
		if err != nil {
			return time.Time{}, err
		}
		if control.IsAhead(upstream) || control.IsAhead(oldest.InSource) { // the clock was set back, so nothing is known
			return time.Unix(0, 0).UTC(), nil
		}
		if fresh = earliest(fresh, upstream); !oldest.InSource.IsZero() {
			fresh = earliest(fresh, time.UnixMicro(max(oldest.InSource.UnixMicro()-1, 0)).UTC())
		}
	}
	return fresh, nil
}

func (f Freshness) ofInput(ctx context.Context, input plan.Input) (time.Time, error) {
	if input.Source != nil {
		return f.service.heardUpTo(ctx, input.Source)
	}
	return f.Of(ctx, input.Store)
}

// earliest passes over the zero time, which a store has that nothing has ever loaded.
func earliest(a, b time.Time) time.Time {
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}
