package store

import (
	"context"
	"fmt"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// page is a range of RowIDs. The zero page has them all.
type page Range

// Joins is the condition that the stored row s is on the page, and is the one that a column of a work table locates.
func (p page) Joins(rowID, column string) string {
	if p == (page{}) {
		return "s." + rowID + " = " + column
	}
	return fmt.Sprintf("s.%s = %s and %s and %s", rowID, column, Range(p).Holds("s."+rowID), Range(p).Holds(column))
}

// pages cuts the rows that a column of a work table locates into pages of neighbours. There are at most so many rows.
func (t table) pages(ctx context.Context, tx warehouse.Tx, from, column string, rows int64) ([]page, error) {
	if t.ChangesAtOnce == 0 || rows <= t.ChangesAtOnce {
		return []page{{}}, nil
	}
	const query = "select distinct %[1]s - %[1]s %% %[2]d - 1, %[1]s - %[1]s %% %[2]d - 1 + %[2]d from %[3]s where %[1]s is not null order by 1"
	return control.Collect(ctx, control.Select(tx, fmt.Sprintf(query, column, t.ChangesAtOnce, from)),
		func(p *page) []any { return []any{&p.After, &p.UpTo} })
}
