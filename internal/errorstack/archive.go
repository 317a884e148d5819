package errorstack

import (
	"context"
	"fmt"

	"freshet/internal/warehouse"
)

// The outcomes: how an entry has left the stack. They stand in a Tally of the Archive in place of a state.
const (
	Retried    State = "retried"
	Superseded State = "superseded" // also a verdict, for a record that is neither applied nor stacked
	Discarded  State = "discarded"
)

// Archive has the entries that have left the stack. An undo learns from it which records did not take effect in their
// turn, what a retry applied, and what a record that is withdrawn had superseded.
func (s Stack) Archive() Stack { return Stack{s.Transfer, s.Schema, true} }

// KeptBack is a query for the _record of the records that meet a condition and were ever on the stack.
func (s Stack) KeptBack(condition string) string {
	return fmt.Sprintf("select _record from %s where %s union all select _record from %s where %[2]s", s.Table(), condition, s.Archive().Table())
}

// Settle moves the entries that meet a condition to the archive, and counts them. It happens during a request, and by
// is SQL for the record that is the cause.
func (s Stack) Settle(ctx context.Context, tx warehouse.Tx, condition string, outcome State, request int64, by string) ([]Tally, error) {
	tallies, err := s.Tally(ctx, tx, condition)
	if err != nil || len(tallies) == 0 {
		return nil, err
	}
	const move = "insert into %s select %s, '%s', %d, %s, %s from %s s where %s; delete from %[7]s as s where %[8]s"
	_, err = tx.Exec(ctx, fmt.Sprintf(move, s.Archive().Table(), s.Heading(""), outcome, request, by, s.columns(""), s.Table(), condition))
	return tallies, err
}

// Supersede settles the entries that the verdicts say so of.
func (s Stack) Supersede(ctx context.Context, tx warehouse.Tx, v *Verdicts, request int64) ([]Tally, error) {
	if !v.settles {
		return nil, nil
	}
	later := "from " + v.settledTable() + " t where t._group = s._group and t._record > s._record"
	return s.Settle(ctx, tx, "exists (select 1 "+later+")", Superseded, request, "(select t._record "+later+")")
}

// Restore puts the entries of the archive that meet a condition back on the stack. It counts them as they were there,
// and as they are now.
func (s Stack) Restore(ctx context.Context, tx warehouse.Tx, condition string) (were, are []Tally, err error) {
	archive := s.Archive()
	if count, err := tx.Compute(ctx, "_restored", "select * from "+archive.Table()+" s where "+condition); err != nil || count == 0 {
		return nil, nil, err
	}
	if were, err = archive.Remove(ctx, tx, Among("_restored")); err != nil {
		return nil, nil, err
	}
	// One that waited in a red request has nothing in front of it now, and is released like a held one.
	const insert = "update _restored set _state = 'held' where _state = 'waiting'; insert into %s select %s, %s from _restored"
	if _, err = tx.Exec(ctx, fmt.Sprintf(insert, s.Table(), s.Heading(""), s.columns(""))); err != nil {
		return nil, nil, err
	}
	are, err = s.Tally(ctx, tx, Among("_restored"))
	return were, are, err
}
