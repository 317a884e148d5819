package duckdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/record"
)

// load is one call of Load.
type load struct {
	table   string
	columns []record.Column
	batches []record.Batch
	filled  []int // the columns that have values
}

func (t *transaction) Load(ctx context.Context, table string, columns []record.Column, batches ...record.Batch) error {
	l := load{table: table, columns: columns}
	rows := 0
	for _, batch := range batches {
		if batch.Len() > 0 {
			l.batches, rows = append(l.batches, batch), rows+batch.Len()
		}
	}
	if rows > 0 {
		l.filled = record.Filled(l.batches...)
	}
	if rows == 0 {
		if err := t.prepare(l); err != nil {
			return err
		}
	}
	if len(l.filled) == 0 {
		return t.add(ctx, table, l.nulls(rows))
	}
	return t.loadValues(ctx, l)
}

// add puts the result of a query into a work table, which need not exist yet.
func (t *transaction) add(ctx context.Context, table, query string) (err error) {
	if !t.tables[table] {
		_, err = t.Compute(ctx, table, query)
	} else if err = t.beginLoading(); err == nil {
		_, err = t.extend(ctx, table, query)
	}
	return err
}

// beginLoading makes one commit of the loads that follow each other. For each row group that was filled by several
// commits, DuckDB keeps 256 KiB that cannot spill.
func (t *transaction) beginLoading() error {
	t.loading = t.loading || !t.begun
	return t.begin()
}

// endLoading comes before all else that a transaction does, so that an error in that still spoils nothing.
func (t *transaction) endLoading() error {
	if !t.loading {
		return nil
	}
	t.loading = false
	t.failure = t.commit(context.Background())
	return t.failure
}

// query selects all columns with their types. The function value gives the expression for one that is filled.
func (l load) query(from string, value func(record.Column) string) string {
	list := make([]string, len(l.columns))
	for i, column := range l.columns {
		expression := "null"
		if _, filled := slices.BinarySearch(l.filled, i); filled {
			expression = value(column)
		}
		list[i] = dialect.Cast(expression, column.Type) + " as " + column.Name
	}
	return "select " + strings.Join(list, ", ") + " from " + from
}

func (l load) nulls(rows int) string {
	return l.query(fmt.Sprintf("range(%d)", rows), func(record.Column) string { return "null" })
}

// loadAsText is the slow way in, which always works. The standard form of every value casts back exactly.
func (t *transaction) loadAsText(ctx context.Context, l load) error {
	if err := t.add(ctx, l.table, l.nulls(0)); err != nil {
		return err
	}
	err := t.conn.Raw(func(conn any) error {
		appender, err := l.textAppender(conn.(directConn).Conn)
		if err != nil {
			return err
		}
		return errors.Join(l.appendTexts(ctx, appender), appender.Close())
	})
	return t.judge(t.in.notice(err))
}

func (l load) textAppender(conn driver.Conn) (*duckdb.Appender, error) {
	text, err := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR)
	if err != nil {
		return nil, err
	}
	names, types := make([]string, len(l.filled)), make([]duckdb.TypeInfo, len(l.filled))
	for i, column := range l.filled {
		names[i], types[i] = l.columns[column].Name, text
	}
	query := l.query("appended", func(column record.Column) string {
		if column.Type.Kind == record.Bytes {
			return "from_base64(" + column.Name + ")"
		}
		return column.Name
	})
	return duckdb.NewQueryAppender(conn, "insert into "+workSchema+l.table+" "+query, "appended", types, names)
}

func (l load) appendTexts(ctx context.Context, appender *duckdb.Appender) error {
	var text []byte
	values := make([]driver.Value, len(l.filled))
	for _, batch := range l.batches {
		if err := ctx.Err(); err != nil {
			return err
		}
		for row := range batch.Len() {
			for i, column := range l.filled {
				if values[i] = nil; !batch.IsNull(column, row) {
					text = batch.AppendText(text[:0], column, row)
					values[i] = string(text)
				}
			}
			if err := appender.AppendRow(values...); err != nil {
				return err
			}
		}
	}
	return nil
}
