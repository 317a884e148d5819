package warehouse

import (
	"context"
	"slices"
	"strings"

	"freshet/internal/record"
)

// LoadFilled is Load for a work table that is filled once. It leaves out the columns that are NULL throughout, as most
// of a package's are, and gives a subquery that has them again.
func LoadFilled(ctx context.Context, tx Tx, table string, batches []record.Batch) (relation string, err error) {
	filled, narrow := record.Filled(batches...), make([]record.Batch, len(batches))
	for i, batch := range batches {
		narrow[i] = batch.Select(filled)
	}
	columns := make([]string, len(batches[0].Columns))
	for i, column := range batches[0].Columns {
		if columns[i] = column.Name; !slices.Contains(filled, i) {
			columns[i] = tx.Dialect().Null(column.Type) + " as " + column.Name
		}
	}
	return "(select " + strings.Join(columns, ", ") + " from " + table + ")", tx.Load(ctx, table, narrow[0].Columns, narrow...)
}
