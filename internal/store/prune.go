package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Closed counts the closed versions that are still among the current ones.
func (s *Store) Closed(ctx context.Context, from control.Reader) (count int64, err error) {
	err = control.Select(from, "select count(*) from "+s.Table()+" where _closed > 0").Into(ctx, &count)
	return count, err
}

// MoveAside moves some of those to the Past, and counts them.
func (s *Store) MoveAside(ctx context.Context, tx warehouse.Tx, most int) (int64, error) {
	row := tx.Dialect().RowID
	const first = "select %s as _row from %s where _closed > 0 order by 1 limit %d"
	if count, err := tx.Compute(ctx, "_moved", fmt.Sprintf(first, row, s.Table(), most)); err != nil || count == 0 {
		return 0, err
	}
	rows := fmt.Sprintf("from %s where _closed > 0 and %s <= (select max(_row) from _moved)", s.Table(), row)
	copied, err := tx.Exec(ctx, "insert into "+s.Past()+" select * "+rows)
	if err != nil {
		return 0, err
	}
	deleted, err := tx.Exec(ctx, "delete "+rows)
	if err == nil && deleted != copied {
		err = fmt.Errorf("store %q: %d versions were copied aside, and %d deleted", s.Name, copied, deleted)
	}
	return deleted, err
}

// LastBefore gives the last activation up to a time and up to a number, with its time. It is 0 if there is none.
func (s *Store) LastBefore(ctx context.Context, from control.Reader, at time.Time, upTo int64) (last Activation, err error) {
	const query = `select activation, activated_at from freshet.activations
		where store = %d and activation <= %d and activated_at <= %d order by activation desc limit 1`
	_, err = control.Select(from, fmt.Sprintf(query, s.ID, upTo, at.UnixMicro())).Find(ctx, &last.Number, control.Time(&last.ActivatedAt))
	return last, err
}

// PruneHistory deletes the versions that were closed up to an activation, and counts them.
func (s *Store) PruneHistory(ctx context.Context, tx control.Tx, upTo Activation) (versions int64, _ error) {
	for _, table := range s.Tables() {
		deleted, err := tx.Exec(ctx, fmt.Sprintf("delete from %s where _closed > 0 and _closed <= %d", table, upTo.Number))
		if versions += deleted; err != nil {
			return 0, err
		}
	}
	const note = "update freshet.stores set pruned_up_to = %d, pruned_at = %d where store = %d"
	_, err := tx.Exec(ctx, fmt.Sprintf(note, upTo.Number, upTo.ActivatedAt.UnixMicro(), s.ID))
	return versions, err
}

// Forget notes that the activations up to one can no longer be replayed. It deletes the entries of the journal that
// neither a replay nor any version or earlier time needs.
func (s *Store) Forget(ctx context.Context, tx warehouse.Tx, upTo int64) error {
	state, err := s.State(ctx, tx)
	if err == nil {
		_, err = tx.Exec(ctx, statements.Render("forget", struct {
			table
			UpTo, Unneeded int64
		}{table{s, tx.Dialect()}, upTo, min(upTo, state.PrunedUpTo)}))
	}
	return err
}

// Erase deletes all versions s that meet a condition, without a trace in the change log. It counts them, and the
// current rows among them.
func (s *Store) Erase(ctx context.Context, tx control.Tx, condition string) (versions, rows int64, _ error) {
	state, err := s.State(ctx, tx)
	if err != nil {
		return 0, 0, err
	}
	count := fmt.Sprintf("select count(*), count(*) filter (where _closed = 0) from %s s where %s", s.Versions(), condition)
	if err := control.Select(tx, count).Into(ctx, &versions, &rows); err != nil || versions == 0 {
		return 0, 0, err
	}
	if _, err := tx.Exec(ctx, fmt.Sprintf("delete from %s as s where %s; delete from %s as s where %[2]s", s.Table(), condition, s.Past())); err != nil {
		return 0, 0, err
	}
	state.Rows -= rows
	return versions, rows, s.journalErasure(ctx, tx, state, Counts{})
}

// Restart deletes the earlier versions of the keys that meet a condition, and counts them. Their rows stay, and enter
// the change log as new ones.
func (s *Store) Restart(ctx context.Context, tx control.Tx, condition string) (versions int64, _ error) {
	versions, _, err := s.Erase(ctx, tx, "s._closed <> 0 and "+condition)
	if err != nil {
		return 0, err
	}
	state, err := s.State(ctx, tx)
	if err != nil {
		return 0, err
	}
	const reopen = "update %s as s set _opened = %d, _new = true where %s"
	rows, err := tx.Exec(ctx, fmt.Sprintf(reopen, s.Table(), state.LastActivation+1, condition))
	if state.Rows -= rows; err != nil {
		return 0, err
	}
	return versions, s.journalErasure(ctx, tx, state, Counts{Inserted: rows})
}

// Blank sets some fields to NULL in all versions s that meet a condition, without a trace in the change log.
func (s *Store) Blank(ctx context.Context, tx warehouse.Tx, fields record.Fields, condition string) error {
	state, err := s.State(ctx, tx)
	if err != nil || len(fields) == 0 {
		return err
	}
	script := ""
	for _, name := range s.Tables() {
		script += fmt.Sprintf("update %s as s set %s = null where %s;", name, strings.Join(fields.Columns(), " = null, "), condition)
		if t := (table{s, tx.Dialect()}); t.Hashed() {
			script += fmt.Sprintf("update %s as s set _hash = %s where %s;", name, t.HashOf(), condition)
		}
	}
	if _, err := tx.Exec(ctx, script); err != nil {
		return err
	}
	return s.journalErasure(ctx, tx, state, Counts{})
}

func (s *Store) journalErasure(ctx context.Context, tx control.Tx, was State, counts Counts) error {
	return s.journal(ctx, tx, was, []Origin{{Request: "erase", Input: ByErasure, ArrivedAt: control.Now()}}, []Counts{counts})
}

// NoteErasure marks the journal of a store that keeps its rows, although records behind them are erased.
func (s *Store) NoteErasure(ctx context.Context, tx warehouse.Tx) error {
	_, err := s.Activate(ctx, tx, Records{Origins: []Origin{{Request: "erase", Input: ErasedElsewhere, ArrivedAt: control.Now()}}})
	return err
}
