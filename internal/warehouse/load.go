package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/record"
)

// Copier is a Tx that can add a batch to a stored table without a work table between. Texts are cast to their columns' types.
type Copier interface {
	CopyInto(ctx context.Context, table string, batch record.Batch) (rows int64, _ error)
}

// Loader fills work tables with batches that have the same columns. It leaves out those that are NULL throughout, as
// most of a package's are, and starts another table when a later batch has a value in one of them.
type Loader struct {
	Tx    Tx
	Table string // the first of them

	table   string // the one that is being filled
	filled  []int
	selects []string // from each table
}

// Add loads at least one batch.
func (l *Loader) Add(ctx context.Context, batches []record.Batch) error {
	filled := slices.Concat(l.filled, record.Filled(batches...))
	slices.Sort(filled)
	if filled = slices.Compact(filled); len(filled) > len(l.filled) {
		columns := make([]string, len(batches[0].Columns))
		for i, column := range batches[0].Columns {
			if columns[i] = column.Name; !slices.Contains(filled, i) {
				columns[i] = l.Tx.Dialect().Null(column.Type) + " as " + column.Name
			}
		}
		if l.filled, l.table = filled, l.Table; len(l.selects) > 0 {
			l.table = fmt.Sprint(l.Table, "_", len(l.selects))
		}
		l.selects = append(l.selects, "select "+strings.Join(columns, ", ")+" from "+l.table)
	}
	narrow := make([]record.Batch, len(batches))
	for i, batch := range batches {
		narrow[i] = batch.Select(filled)
	}
	return l.Tx.Load(ctx, l.table, narrow[0].Columns, narrow...)
}

// Relation is a subquery for all that has been added, with all its columns.
func (l *Loader) Relation() string { return "(" + strings.Join(l.selects, " union all ") + ")" }

// LoadFilled is for batches that are loaded all at once. It gives their Relation.
func LoadFilled(ctx context.Context, tx Tx, table string, batches []record.Batch) (relation string, err error) {
	loader := Loader{Tx: tx, Table: table}
	err = loader.Add(ctx, batches)
	return loader.Relation(), err
}
