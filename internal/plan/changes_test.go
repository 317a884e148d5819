package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/warehouse/enginetest"
)

const installed = `
sources:
  web: {push: {}, fields: {id: bigint, agency: text, amount: integer}}
stores:
  rows: {kind: standard, key: [id], fields: {id: bigint, agency: text, amount: integer}}
  sums: {kind: aggregate, key: [agency]}
  mixed: {kind: aggregate, key: [agency]}
transfers:
  web: {from: web, to: rows}
  sums: {from: rows, to: sums, filter: "agency <> '${HIDDEN}'", rules: {n: {sum: amount}}}
  direct: {from: web, to: mixed, rules: {n: {sum: "1"}}}
  mixed: {from: rows, to: mixed, rules: {n: {sum: "2"}}}
`

func TestChangesAgainstStoredData(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d data) {
		t.Setenv("HIDDEN", "first")
		d.install(t, installed)
		for _, change := range [][3]string{
			{"key: [id]", "key: [id, agency]", "with the key [id], and neither can change"},
			{"kind: standard, key: [id]", "kind: append", "holds data as a standard store"},
			{"amount: integer}}\n  sums", "amount: smallint}}\n  sums", "type integer, which smallint would not keep"},
			{`{sum: "2"}`, `{sum: "3"}`, `would lose what transfer "direct" loaded`},
		} {
			d.refuses(t, strings.Replace(installed, change[0], change[1], 1), change[2])
		}
		wider := strings.ReplaceAll(installed, "amount: integer", "amount: bigint, note: text")
		d.install(t, wider)
		if rebuilds := d.install(t, wider).Rebuilds(); len(rebuilds) > 0 {
			t.Errorf("%s is rebuilt, and nothing has changed", rebuilds[0].Name)
		}
		t.Setenv("HIDDEN", "second")
		if rebuilds := d.install(t, wider).Rebuilds(); len(rebuilds) != 1 || rebuilds[0].Name != "sums" {
			t.Errorf("a new value in the filter rebuilds %v, want sums", rebuilds)
		}
	})
}

func wide(fields int, kind string) string {
	var declared strings.Builder
	for i := range fields - 1 {
		fmt.Fprintf(&declared, ", f%d: %s", i, kind)
	}
	return "sources:\n  web: {push: {}, fields: {id: bigint" + declared.String() + "}}\n" +
		"stores:\n  rows: {key: [id]}\ntransfers:\n  web: {from: web, to: rows}\n"
}

func TestRowsThatPostgresCannotHold(t *testing.T) {
	site := enginetest.Postgres(t)
	d := data{site.Control(t), site.Engine(t)}
	d.refuses(t, wide(1700, "text"), `source "web" has 1700 fields, and the warehouse holds at most 1500`)
	d.refuses(t, wide(1000, "bigint"), "take 8000 bytes")
	d.refuses(t, wide(400, "text"), "can take 11180 bytes")
	d.install(t, wide(1500, "smallint"))
	d.refuses(t, strings.ReplaceAll(wide(2, "text"), " f0", " renamed"), `store "rows" has 1501 fields`) // the old ones keep their data
}
