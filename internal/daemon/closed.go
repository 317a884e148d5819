package daemon

import (
	"context"
	"errors"
	"math"

	"freshet/internal/control"
	"freshet/internal/transfer"
)

// Closed gives the number of a source's newest closed request, or 0.
func (d *Daemon) Closed(ctx context.Context, source string) (int64, error) {
	newest, err := d.transfers.Staging.ClosedBefore(ctx, source, math.MaxInt64)
	return newest.Number, err
}

// Activated gives the number of the newest closed request that all of a source's real-time transfers have activated, if
// that is a later one than after. The stores further down have followed by then, as far as they are moving.
func (d *Daemon) Activated(ctx context.Context, source string, after int64) (int64, error) {
	newest, err := d.transfers.Staging.ClosedBefore(ctx, source, math.MaxInt64)
	if err != nil || newest.Number <= after {
		return after, err
	}
	readers, reached := d.plan.RealtimeFrom(source), int64(math.MaxInt64)
	err = d.transfers.Engine.Read(ctx, func(from control.Reader) error {
		positions, err := transfer.Positions(ctx, from)
		for _, t := range readers {
			if reached = min(reached, positions[t.ID].Reached); positions[t.ID].RedRequest > 0 {
				reached = -1
			}
		}
		return err
	})
	for err == nil && reached >= 0 && newest.Number > after && newest.LastPackage > reached {
		newest, err = d.transfers.Staging.ClosedBefore(ctx, source, newest.Number)
	}
	if err != nil || reached < 0 || newest.Number <= after {
		return after, err
	}
	for _, t := range readers {
		d.Announce(t.To.Name) // its commit may be visible before it is announced
		if err := d.Await(ctx, t.To.Name); err != nil && !IsStall(err) {
			return after, err
		}
	}
	return newest.Number, nil
}

// IsStall reports whether an error of Await only says that a transfer is not moving.
func IsStall(err error) bool {
	_, stalled := errors.AsType[*Stall](err)
	return stalled
}
