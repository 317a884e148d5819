package store

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// revision is what the statements in revise.sql are written in terms of.
type revision struct {
	table
	Base, Number int64
	Rebooked     int64 // rows that end as they were but for their Bookkeeping
	Page         page
}

// Replaced is the condition on the stored rows s that were current at Base, and are not now.
func (r revision) Replaced() string { return fmt.Sprint("s._closed > ", r.Base) }

// Revise makes one activation of all that work does to the store: the net change of each row, and nothing for a row
// that ends as it was. That lets an undo take the store back and replay what followed through the usual steps, with
// nobody seeing the states in between. The changes count for the last of the origins, which work gives.
func (s *Store) Revise(ctx context.Context, tx warehouse.Tx, work func(was State) ([]Origin, error)) (net Counts, err error) {
	was, err := s.State(ctx, tx)
	if err != nil {
		return net, err
	}
	origins, err := work(was)
	if err != nil {
		return net, err
	}
	now, err := s.State(ctx, tx)
	if err != nil {
		return net, err
	}
	// The drafts' numbers are not used again, so that whatever else bears them stays in order.
	r := revision{table: table{s, tx.Dialect()}, Base: was.LastActivation, Number: now.LastActivation + int64(len(origins))}
	rows, err := tx.Compute(ctx, "_net", statements.Render("net of revision", r))
	if err != nil {
		return net, err
	}
	err = control.Select(tx, statements.Render("count revision", r)).Into(ctx, &net.Inserted, &net.Updated, &net.Deleted, &r.Rebooked)
	if err != nil {
		return net, err
	}
	if err := r.settle(ctx, tx, rows); err != nil {
		return net, err
	}
	counts := make([]Counts, len(origins))
	counts[len(counts)-1], now.Rows = net, was.Rows
	return net, s.journal(ctx, tx, now, origins, counts)
}

// settle leaves of the drafts just the changes in _net, which has so many rows.
func (r revision) settle(ctx context.Context, tx warehouse.Tx, rows int64) error {
	script := statements.Render("drop drafts", r)
	if r.Rebooked > 0 {
		script += statements.Render("note bookkeeping", r) + ";"
	}
	for _, side := range []struct{ column, statement string }{{"_draft", "settle drafts"}, {"_row", "settle closed"}} {
		pages, err := r.pages(ctx, tx, "_net", side.column, rows)
		if err != nil {
			return err
		}
		for _, r.Page = range pages {
			script += statements.Render(side.statement, r)
		}
	}
	_, err := tx.Exec(ctx, script)
	return err
}

// Rewind brings back the rows that were current after an earlier activation. It is for use within Revise. An aggregate
// with Recounted fields can only go back to 0.
func (s *Store) Rewind(ctx context.Context, tx warehouse.Tx, base int64) error {
	if _, err := s.Remove(ctx, tx, fmt.Sprint("s._opened > ", base), Origin{}); err != nil {
		return err
	}
	if base == 0 {
		if len(s.Recounted) == 0 {
			return nil
		}
		_, err := tx.Exec(ctx, "delete from "+s.Contributions())
		return err
	}
	state, err := s.State(ctx, tx)
	if err != nil {
		return err
	}
	r := revision{table: table{s, tx.Dialect()}, Base: base, Number: state.LastActivation}
	if _, err = tx.Exec(ctx, statements.Render("restore versions", r)); err == nil && !s.IsAppend() {
		_, err = tx.Exec(ctx, statements.Render("restore bookkeeping", r))
	}
	return err
}

// KeepRetired gives the rows that Revise has computed the values which they had in the Retired fields. No rule of
// today's writes those.
func (s *Store) KeepRetired(ctx context.Context, tx warehouse.Tx, was State) error {
	if len(s.Retired) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, statements.Render("keep retired", revision{table: table{s, tx.Dialect()}, Base: was.LastActivation}))
	return err
}

// StartOfReplay gives the activation to rewind to, if all after base is to be done over. That is an earlier one where
// a revision since has gone further back: the rows as they were at base still show what it has undone.
func (s *Store) StartOfReplay(ctx context.Context, from control.Reader, base int64) (int64, error) {
	if len(s.Recounted) > 0 {
		return 0, nil
	}
	const query = "select least(min(input_after), %d) from freshet.activations where store = %d and activation > %[1]d and input = '%[3]s'"
	for {
		var earlier int64
		if err := control.Select(from, fmt.Sprintf(query, base, s.ID, ByRevision)).Into(ctx, &earlier); err != nil || earlier == base {
			return base, err
		}
		base = earlier
	}
}

// Remove deletes the rows s that meet a condition on their columns, through the change log.
func (s *Store) Remove(ctx context.Context, tx warehouse.Tx, condition string, origin Origin) (Counts, error) {
	state, err := s.State(ctx, tx)
	if err != nil {
		return Counts{}, err
	}
	deleted, err := s.closeRows(ctx, tx, condition, state.LastActivation+1)
	if err != nil {
		return Counts{}, err
	}
	return Counts{Deleted: deleted}, s.journal(ctx, tx, state, []Origin{origin}, []Counts{{Deleted: deleted}})
}

func (s *Store) closeRows(ctx context.Context, tx warehouse.Tx, condition string, activation int64) (int64, error) {
	const statement = "update %s as s set _closed = %d, _gone = true where s._closed = 0 and (%s)"
	return tx.Exec(ctx, fmt.Sprintf(statement, s.Table(), activation, condition))
}

// Among is the condition that the row s has its Identity in a relation.
func (s *Store) Among(dialect warehouse.Dialect, relation string) string {
	return "exists (select 1 from " + relation + " among where " + table{s, dialect}.SameRow("among", "s") + ")"
}

// Matching is the condition that two relations agree in some of the store's fields, compared as its keys are.
func (s *Store) Matching(dialect warehouse.Dialect, left, right string, fields record.Fields) string {
	return table{s, dialect}.SameFields(left, right, fields)
}

// HasKeyIn is Among for the KeyColumns.
func (s *Store) HasKeyIn(dialect warehouse.Dialect, relation string) string {
	same := "among._writers = s._writers and among._record = s._record"
	if !s.IsAppend() {
		same = table{s, dialect}.SameFields("among", "s", s.Key)
	}
	return "exists (select 1 from " + relation + " among where " + same + ")"
}

// RemoveAgain deletes what an activation deleted: the same rows, or the same days, however these are cut into intervals now.
func (s *Store) RemoveAgain(ctx context.Context, tx warehouse.Tx, activation int64) error {
	closed := fmt.Sprintf("(select * from %s v where _closed = %d)", s.Versions(), activation)
	if len(s.Valid) == 0 {
		_, err := s.Remove(ctx, tx, s.Among(tx.Dialect(), closed), Origin{})
		return err
	}
	const deletes = `select row_number() over () as _order, 0 as _member, cast(0 as bigint) as _writer, 'delete' as _mode, %s from %s c`
	columns := strings.Join(append(s.RowKey().Columns(), s.Valid[1].Column()), ", ")
	if _, err := tx.Compute(ctx, "_deleted_days", fmt.Sprintf(deletes, columns, closed)); err != nil {
		return err
	}
	writes := []Write{{Field: s.Valid[1], Aggregation: project.Overwrite}}
	_, err := s.Activate(ctx, tx, Records{Relation: "_deleted_days", Origins: []Origin{{}}, Writes: writes, Removes: true})
	return err
}
