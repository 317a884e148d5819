package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/sqltext"
)

// Origin says where the records of an activation came from, in enough detail to replay it.
type Origin struct {
	Transfer     int
	Request      string
	RulesVersion int
	Input        string // a source, a store, or one of the two constants
	After, UpTo  int64  // positions in that input
	ArrivedAt    time.Time
}

// The inputs that are neither a source nor a store. No object can have their names.
const (
	FromErrorStack = "(error stack)"
	FromRebuild    = "(rebuild)"
)

// Counts are the net changes of an activation, in rows, and the records that a newer row made pointless.
type Counts struct {
	Inserted, Updated, Deleted int64
	Stale                      int64
}

// Changes is the number of entries in the change log.
func (c Counts) Changes() int64 { return c.Inserted + 2*c.Updated + c.Deleted }

// State is where a store stands.
type State struct {
	Store          int
	LastActivation int64
	ActivatedAt    time.Time
	Rows           int64
}

func selectStates(ctx context.Context, from control.Reader, where string) ([]State, error) {
	const query = "select store, last_activation, nullif(activated_at, 0), row_count from freshet.stores "
	return control.Collect(ctx, control.Select(from, query+where), func(s *State) []any {
		return []any{&s.Store, &s.LastActivation, control.Time(&s.ActivatedAt), &s.Rows}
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

// journal records one activation for each origin, numbered on from the state that the store had.
func (s *Store) journal(ctx context.Context, tx control.Tx, was State, origins []Origin, counts []Counts) error {
	// Times rise strictly, whatever the clock does, so that a time picks out one state.
	at := max(control.Now().UnixMicro(), was.ActivatedAt.UnixMicro()+1)
	rows, entries := was.Rows, make([]string, len(origins))
	for i, origin := range origins {
		rows += counts[i].Inserted - counts[i].Deleted
		entries[i] = fmt.Sprintf("(%d, %d, %d, %d, %d, %d, %s, %d, %s, %d, %d, '{}')",
			s.ID, was.LastActivation+int64(i)+1, at, origin.ArrivedAt.UnixMicro(), counts[i].Changes(), origin.Transfer,
			sqltext.String(origin.Request), origin.RulesVersion, sqltext.String(origin.Input), origin.After, origin.UpTo)
	}
	if _, err := tx.Exec(ctx, "insert into freshet.activations values "+strings.Join(entries, ", ")); err != nil {
		return err
	}
	const advance = `update freshet.stores set last_activation = %d, activated_at = %d, row_count = %d
		where store = %d and last_activation = %d`
	last := was.LastActivation + int64(len(origins))
	changed, err := tx.Exec(ctx, fmt.Sprintf(advance, last, at, rows, s.ID, was.LastActivation))
	if err == nil && changed != 1 {
		err = fmt.Errorf("store %q was activated by someone else meanwhile", s.Name)
	}
	return err
}

// Activation is an entry of the journal.
type Activation struct {
	Number      int64
	ActivatedAt time.Time // the same for those of one commit
	ArrivedAt   time.Time // of the oldest record in it
	Changes     int64
}

// Activations lists the activations after one number and up to another, in order, at most limit of them.
func (s *Store) Activations(ctx context.Context, from control.Reader, after, upTo int64, limit int) ([]Activation, error) {
	const query = `select activation, activated_at, arrived_at, changes from freshet.activations
		where store = %d and activation > %d and activation <= %d order by activation limit %d`
	statement := control.Select(from, fmt.Sprintf(query, s.ID, after, upTo, limit))
	return control.Collect(ctx, statement, func(a *Activation) []any {
		return []any{&a.Number, control.Time(&a.ActivatedAt), control.Time(&a.ArrivedAt), &a.Changes}
	})
}

// Backlog counts the changes after an activation, and gives the time at which the oldest record behind them arrived.
func (s *Store) Backlog(ctx context.Context, from control.Reader, after int64) (changes int64, oldest time.Time, err error) {
	const query = `select cast(coalesce(sum(changes), 0) as bigint), min(arrived_at) from freshet.activations
		where store = %d and activation > %d and changes > 0`
	err = control.Select(from, fmt.Sprintf(query, s.ID, after)).Into(ctx, &changes, control.Time(&oldest))
	return changes, oldest, err
}

// LastArrival gives the time at which the records arrived that a transfer last took from its input.
func (s *Store) LastArrival(ctx context.Context, from control.Reader, transfer int) (arrivedAt time.Time, err error) {
	const query = "select max(arrived_at) from freshet.activations where store = %d and transfer = %d and input_to > 0"
	err = control.Select(from, fmt.Sprintf(query, s.ID, transfer)).Into(ctx, control.Time(&arrivedAt))
	return arrivedAt, err
}

// InputOf gives the part of its transfer's input that a request took.
func (s *Store) InputOf(ctx context.Context, from control.Reader, request string) (after, upTo int64, err error) {
	const query = `select coalesce(min(input_from), 0), coalesce(max(input_to), 0) from freshet.activations
		where store = $1 and request = $2 and input_to > 0`
	err = control.Select(from, query, s.ID, request).Into(ctx, &after, &upTo)
	return after, upTo, err
}
