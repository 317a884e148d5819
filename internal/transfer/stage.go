package transfer

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Stage is the first rows of what a step has produced, for a simulation or a preview.
type Stage struct {
	Step    string
	Count   int64
	Columns []record.Column
	Rows    [][]record.Value
}

// ShowChanges gives the entries of a store's change log after an activation.
func ShowChanges(ctx context.Context, tx warehouse.Tx, target *store.Store, after int64, rows int) (*Stage, error) {
	columns := append([]shown{{"_mode", "_mode", record.Type{Kind: record.Text}}}, showFields(target.Fields)...)
	order := "_seq, " + strings.Join(target.Identity(), ", ") + ", _sign"
	return showStage(ctx, tx, "activate", columns, "("+target.Images(after, math.MaxInt64)+") c", order, rows)
}

func showFields(fields record.Fields) []shown {
	columns := make([]shown, len(fields))
	for i, field := range fields {
		columns[i] = shown{field.Name, field.Column(), field.Type}
	}
	return columns
}

func showStage(ctx context.Context, tx warehouse.Tx, name string, columns []shown, relation, order string, rows int) (*Stage, error) {
	stage, selected := &Stage{Step: name}, make([]record.Column, len(columns))
	for i, column := range columns {
		stage.Columns = append(stage.Columns, record.Column{Name: column.name, Type: column.t})
		selected[i] = record.Column{Name: column.sql, Type: column.t}
	}
	if err := control.Select(tx, "select count(*) from "+relation).Into(ctx, &stage.Count); err != nil {
		return nil, err
	}
	first := fmt.Sprintf("%s order by %s limit %d", relation, order, rows)
	return stage, warehouse.SelectColumns(ctx, tx, tx.Dialect(), selected, first, func(row []record.Value) error {
		stage.Rows = append(stage.Rows, slices.Clone(row))
		return nil
	})
}
