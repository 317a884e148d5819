package errorstack

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/format"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// columns lists the columns that an entry has from its record, each with a prefix.
func (s Stack) columns(prefix string) string {
	var names []string
	for _, column := range s.Schema.Columns() {
		names = append(names, prefix+column.Name)
	}
	return strings.Join(names, ", ")
}

// Heading lists the columns that an entry has beside its record, each with a prefix.
func (Stack) Heading(prefix string) string {
	names := []string{"_record", "_request", "_stacked_at", "_state", "_group", "_old_group", "_step", "_why", "_why_field", "_why_value"}
	return prefix + strings.Join(names, ", "+prefix)
}

// Extract puts the entries that meet a condition into a work table, in the form of a transfer's input, and counts them.
// Those that did not convert are converted again, since their source's settings may have been mended. So are all, if
// the layout has another schema than the stack.
func (s Stack) Extract(ctx context.Context, tx warehouse.Tx, layout *format.Layout, condition, table string) (int64, error) {
	if schema := layout.Schema(); schema.Version != s.Schema.Version {
		if err := tx.Load(ctx, table, append(schema.Columns(), record.NumberColumn)); err != nil {
			return 0, err
		}
		return s.convert(ctx, tx, layout, condition, nil, table)
	}
	query := fmt.Sprintf("select %s, _record from %s s where %s and _reason is null", s.columns(""), s.Table(), condition)
	converted, err := tx.Compute(ctx, table, query)
	if err != nil {
		return 0, err
	}
	work := table + "_converted"
	others, err := s.convert(ctx, tx, layout, condition+" and _reason is not null", nil, work)
	if err == nil && others > 0 {
		_, err = tx.Extend(ctx, table, "select * from "+work)
	}
	return converted + others, err
}

// Reconvert converts the entries of the stack from that meet a condition again, with the layout of this stack and any
// edits, and puts them here. The two stacks may be the same.
func (s Stack) Reconvert(ctx context.Context, tx warehouse.Tx, from Stack, layout *format.Layout, condition string,
	edits map[string]string,
) error {
	work := fmt.Sprint("_reconverted", s.Transfer, "_", s.Settled)
	if count, err := from.convert(ctx, tx, layout, condition, edits, work); err != nil || count == 0 {
		return err
	}
	heading := s.Heading("s.")
	if s.Settled {
		heading += ", _outcome, _left_in, _left_by"
	}
	const join = "select %s, %s from %s s join %s w on w._record = s._record"
	if _, err := tx.Compute(ctx, work+"_entries", fmt.Sprintf(join, heading, s.columns("w."), from.Table(), work)); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, fmt.Sprintf("delete from %s as s where %s; insert into %[1]s select * from %[3]s_entries",
		s.Table(), Among(work), work))
	return err
}

// convert loads the records of the entries that meet a condition into a work table, under the layout's schema.
func (s Stack) convert(ctx context.Context, tx warehouse.Tx, layout *format.Layout, condition string,
	edits map[string]string, table string,
) (count int64, err error) {
	const entriesAtOnce = 50_000
	columns := append(layout.Schema().Columns(), record.NumberColumn)
	for last, more := int64(0), true; more; {
		chosen := fmt.Sprintf("select _record from %s s where %s and _record > %d", s.Table(), condition, last)
		entries, err := s.Entries(ctx, tx, tx.Dialect(), chosen, entriesAtOnce)
		if err != nil || len(entries) == 0 {
			return count, err
		}
		rows := record.NewBuilder(columns)
		for _, entry := range entries {
			rows.SetInt(len(columns)-1, entry.ID)
			if err := layout.Reconvert(rows, s.Schema, entry.Row, edits); err != nil {
				return 0, err
			}
		}
		if err := tx.Load(ctx, table, columns, rows.Batch()); err != nil {
			return 0, err
		}
		count, last, more = count+int64(len(entries)), entries[len(entries)-1].ID, len(entries) == entriesAtOnce
	}
	return count, nil
}
