package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"freshet/internal/record"
)

func (t *transaction) Load(ctx context.Context, table string, columns []record.Column, batches ...record.Batch) error {
	if !t.tables[table] {
		definitions := make([]string, len(columns))
		for i, column := range columns {
			definitions[i] = column.Name + " " + dialect.Type(column.Type)
		}
		create := "create temp table " + table + " (" + strings.Join(definitions, ", ") + ") on commit drop"
		if _, err := t.Exec(ctx, create); err != nil {
			return err
		}
		t.tables[table] = true
	}
	if len(batches) == 0 {
		return nil
	}
	filled := record.Filled(batches...)
	if len(filled) == 0 {
		filled = []int{0} // COPY needs a column to count the rows by
	}
	names := make([]string, len(filled))
	for i, column := range filled {
		names[i] = columns[column].Name
	}
	statement := "copy " + workSchema + table + " (" + strings.Join(names, ", ") + ") from stdin (format binary); " + analyze(table)
	return t.raw(func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, newCopyRows(batches, filled), statement)
		return err
	})
}
