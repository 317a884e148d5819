package retention

import (
	"context"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// pruneHistory deletes the versions that were closed by a time, as far as every follower and subscriber has them.
func (k *Keeper) pruneHistory(ctx context.Context, s *store.Store, closedBy time.Time) (versions int64, _ error) {
	followers := slices.DeleteFunc(k.Plan.From(s.Name), func(t *plan.Transfer) bool { return !t.Follows() })
	err := k.Engine.Write(ctx, append(storesOf(followers), s.Name), func(tx warehouse.Tx) error {
		needed, err := neededAfter(ctx, tx, followers)
		if err != nil {
			return err
		}
		subscribed, err := k.feeds.NeededAfter(ctx, tx, s)
		if err != nil {
			return err
		}
		last, err := s.LastBefore(ctx, tx, closedBy, min(needed, subscribed))
		if err != nil {
			return err
		}
		state, err := s.State(ctx, tx)
		if err != nil || last.Number <= state.PrunedUpTo {
			return err
		}
		if versions, err = s.PruneHistory(ctx, tx, last); err != nil || state.ForgottenUpTo <= state.PrunedUpTo {
			return err
		}
		return s.Forget(ctx, tx, state.ForgottenUpTo) // more of the journal is unneeded now
	})
	if err != nil {
		return 0, err
	}
	return versions, nil
}

// moveAside waits until there is one closed version for every two rows. Each is then moved once, and a scan of the rows
// reads at most half as many again.
func (k *Keeper) moveAside(ctx context.Context, s *store.Store, state store.State) (moved int64, _ error) {
	const fewest, atOnce = 20_000, 250_000
	if k.looked[s.ID] == state.LastActivation {
		return 0, nil
	}
	var closed int64
	err := k.Engine.Read(ctx, func(from control.Reader) (err error) {
		closed, err = s.Closed(ctx, from)
		return err
	})
	for due := closed >= max(state.Rows/2, fewest); due && err == nil; {
		var some int64
		err = k.Engine.Write(ctx, k.heldByMove(s), func(tx warehouse.Tx) (err error) {
			some, err = s.MoveAside(ctx, tx, atOnce)
			return err
		})
		if err == nil {
			moved += some
			due = some > 0 && moved < closed
		}
	}
	if err == nil {
		k.looked[s.ID] = state.LastActivation
	}
	return moved, err
}

// heldByMove names the stores whose writers wait while versions are moved. On a distributed engine one statement of
// theirs can read the two tables at different moments, and would see a version twice.
func (k *Keeper) heldByMove(s *store.Store) []string {
	if !k.Engine.Dialect().Distributed() {
		return []string{s.Name}
	}
	readers := slices.DeleteFunc(slices.Clone(k.Plan.Transfers), func(t *plan.Transfer) bool {
		behind := k.Plan.StoresBehind(warehouse.Relation{Name: t.From.Name})
		return !slices.Contains(behind, s) && !slices.Contains(t.Reads, s)
	})
	return append(storesOf(readers), s.Name)
}
