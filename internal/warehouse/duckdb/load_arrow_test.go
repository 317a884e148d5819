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
