package transfer

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// copiedInput has the records that standard requests have copied from a store or a view, so that they stay the same
// from the first package to the activation. A store's are deleted then. A view's are kept like staged records, since
// nothing else can tell what it showed. The positions are the records' numbers.
type copiedInput struct{ *plan.Transfer }

// CopiedTable has those records, with the columns of the input's schema.
func CopiedTable(t *plan.Transfer) string {
	return fmt.Sprintf("freshet.transfer_%d_copied_%d", t.ID, t.From.Schema.Version)
}

// add copies a stretch of the transfer's real input, and gives the records' numbers.
func (c copiedInput) add(ctx context.Context, tx warehouse.Tx, wanted stretch) (store.Range, error) {
	records, err := tx.Exec(ctx, "insert into "+CopiedTable(c.Transfer)+" "+c.query(tx.Dialect(), wanted))
	return store.Range{After: wanted.taken, UpTo: wanted.taken + records}, err
}

func (c copiedInput) query(dialect warehouse.Dialect, wanted stretch) string {
	view := c.From.View
	if view == nil {
		return changeInput{c.From}.query(dialect, wanted)
	}
	columns := make([]string, len(view.Columns))
	for i, column := range view.Columns {
		if columns[i] = sqltext.Name(column.Name); column.Nested {
			columns[i] = "to_json(" + columns[i] + ")"
		}
		columns[i] += " as " + c.From.Schema.Fields[i].Column()
	}
	rows := "select cast('after' as text) as _mode, " + strings.Join(columns, ", ") + " from " + sqltext.Name(view.Name)
	return statements.Render("as records", asRecords{dialect, c.From.Schema, rows, "", wanted.taken})
}

func (c copiedInput) reach(ctx context.Context, from control.Reader) (reach store.Range, err error) {
	query := "select coalesce(min(_record) - 1, 0), coalesce(max(_record), 0) from " + CopiedTable(c.Transfer)
	err = control.Select(from, query).Into(ctx, &reach.After, &reach.UpTo)
	return reach, err
}

func (c copiedInput) extract(ctx context.Context, tx warehouse.Tx, _ string, wanted stretch) (batch, error) {
	all := batch{table: CopiedTable(c.Transfer), numbers: wanted.only, paired: c.Follows() && len(c.From.Schema.Key) > 0}
	found, err := all.where(ctx, tx, wanted.only.Holds(record.NumberColumn.Name))
	found.erased = wanted.only.Len() - found.records
	return found, err
}
