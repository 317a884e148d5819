//go:build duckdb_arrow

package duckdb

import (
	"runtime"
	"strconv"
	"testing"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

func TestViewsAreBounded(t *testing.T) {
	e := open(t, Options{Path: newPath(t)})
	for i := range mostViews + 10 {
		columns := []record.Column{{Name: "c" + strconv.Itoa(i%(mostViews+5)), Type: record.Type{Kind: record.BigInt}}}
		builder := record.NewBuilder(columns)
		builder.SetInt(0, int64(i))
		builder.EndRow()
		var got int
		must(t, e.Write(t.Context(), nil, func(tx warehouse.Tx) error {
			must(t, tx.Load(t.Context(), "work", columns, builder.Batch()))
			if i%100 == 0 {
				runtime.GC()
			}
			return control.Select(tx, "select * from work").Into(t.Context(), &got)
		}))
		if got != i {
			t.Fatalf("got %d, want %d", got, i)
		}
	}
	expect(t, e, "select count(*) from duckdb_views() where not internal", strconv.Itoa(mostViews))
}

func TestPreparedViewServesFewerColumnsAfterAWrite(t *testing.T) {
	e := open(t, Options{Path: newPath(t)})
	number := record.Type{Kind: record.BigInt}
	columns := []record.Column{{Name: "a", Type: record.Type{Kind: record.Text}}, {Name: "b", Type: number}, {Name: "c", Type: number}}
	builder := record.NewBuilder(columns)
	builder.SetInt(2, 7)
	builder.EndRow()
	must(t, e.Write(t.Context(), nil, func(tx warehouse.Tx) error {
		must(t, tx.Load(t.Context(), "empty", columns))
		_, err := tx.Exec(t.Context(), "create table kept (a text, b bigint, c bigint)")
		must(t, err)
		must(t, tx.Load(t.Context(), "work", columns, builder.Batch()))
		_, err = tx.Exec(t.Context(), "insert into kept select * from work")
		return err
	}))
	expect(t, e, "select concat(a, '-', b, '-', c) from kept", "--7")
}
