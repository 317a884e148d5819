package store

import (
	"context"
	"fmt"
	"time"

	"freshet/internal/control"
)

// Outdated says why a store should be rebuilt.
type Outdated string

// The reasons. A store that is up to date has none.
const (
	OldRules Outdated = "rules" // some of its rows were computed under earlier ones
	OldSums  Outdated = "sums"  // and today's would subtract other values than were added, so nothing may be activated
)

// State is where a store stands.
type State struct {
	Store          int
	LastActivation int64
	ActivatedAt    time.Time
	Rows           int64
	// PrunedUpTo is the earliest activation after which the rows can still be told, and PrunedAt is its time.
	PrunedUpTo int64
	PrunedAt   time.Time
	// ForgottenUpTo is the earliest activation after which the journal can still be replayed.
	ForgottenUpTo int64
	Outdated      Outdated
}

func selectStates(ctx context.Context, from control.Reader, where string) ([]State, error) {
	const query = `select store, last_activation, nullif(activated_at, 0), row_count, pruned_up_to, nullif(pruned_at, 0),
		forgotten_up_to, outdated from freshet.stores `
	return control.Collect(ctx, control.Select(from, query+where), func(s *State) []any {
		return []any{
			&s.Store, &s.LastActivation, control.Time(&s.ActivatedAt), &s.Rows, &s.PrunedUpTo, control.Time(&s.PrunedAt),
			&s.ForgottenUpTo, &s.Outdated,
		}
	})
}

// States gives the state of every store, by id.
func States(ctx context.Context, from control.Reader) (map[int]State, error) {
	states, err := selectStates(ctx, from, "")
	byID := map[int]State{}
	for _, state := range states {
		byID[state.Store] = state
	}
	return byID, err
}

// State gives this store's state.
func (s *Store) State(ctx context.Context, from control.Reader) (State, error) {
	states, err := selectStates(ctx, from, fmt.Sprint("where store = ", s.ID))
	if err == nil && len(states) != 1 {
		err = fmt.Errorf("store %q is missing from the warehouse", s.Name)
	}
	if err != nil {
		return State{}, err
	}
	return states[0], nil
}

// Outdate marks a store that has had any activation. The graver of two reasons stays.
func (s *Store) Outdate(ctx context.Context, tx control.Tx, why Outdated) error {
	const mark = "update freshet.stores set outdated = '%s' where store = %d and last_activation > 0 and outdated <> '%s'"
	_, err := tx.Exec(ctx, fmt.Sprintf(mark, why, s.ID, OldSums))
	return err
}

// MarkCurrent takes that mark away.
func (s *Store) MarkCurrent(ctx context.Context, tx control.Tx) error {
	_, err := tx.Exec(ctx, fmt.Sprint("update freshet.stores set outdated = '' where outdated <> '' and store = ", s.ID))
	return err
}
