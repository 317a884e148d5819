package format

import (
	"strings"
	"testing"

	"freshet/internal/record"
)

// texts makes the values of a row, with NULL for "-".
func texts(all ...string) (row [][]byte) {
	for _, text := range all {
		if row = append(row, []byte(text)); text == "-" {
			row[len(row)-1] = nil
		}
	}
	return row
}

func TestARowOfADatabaseBecomesARecord(t *testing.T) {
	const table = `key: [id], fields: {id: bigint, name: text, amount: "decimal(5,2)", raw: bytes, doc: json}`
	for _, c := range []struct {
		name, settings string
		row            Row
		want           values
	}{
		{"plain values", table, Row{Values: texts("1", "", "1.50", "\x00\xff", "-")}, values{"id": "1", "name": "", "amount": "1.50", "raw": "AP8="}},
		{"JSON", table, Row{Values: texts("1", `"a"`, "-", "", `{"a": 1}`)}, values{"id": "1", "name": `"a"`, "raw": "", "doc": `{"a": 1}`}},
		{
			"bad JSON", table, Row{Values: texts("1", "-", "1,005", "-", "{")},
			values{"id": "1"}.bad("amount", "1,005", `"1,005" is not a number`, `{"amount":"1,005","doc":"{","__spelled":{"amount":"t","doc":""}}`),
		},
		{"a delete", table, Row{Mode: record.Delete, Values: texts("1", "-", "-", "-", "-")}, values{"_mode": "delete", "id": "1"}},
		{"no key", table, Row{Values: texts("-", "a", "-", "-", "-")}, values{"name": "a"}.lacking("id")},
		{
			"a value that does not fit", table, Row{Values: texts("1", "a", "1.005", "\xff", "[]")},
			values{"id": "1", "name": "a", "raw": "/w==", "doc": "[]"}.bad("amount", "1.005", `"1.005" has more than the 2 decimal places of decimal(5,2)`, `{"amount":"1.005"}`),
		},
		{
			"a move, with a value left out", table + ", partial: true",
			Row{Values: texts("2", "-", "-", "-", "-"), Absent: []bool{false, true, false, false, false}, OldKey: texts("1")},
			values{"id": "2", "name": "absent", "old id": "1"},
		},
		{
			"masks", `mask: {a: hash, b: redact, c: drop}, fields: {a: text, b: text, c: integer}`, Row{Values: texts("x", "\xff", "bad")},
			values{"a": hashOf("x"), "b": "***"},
		},
		{
			"a mode letter", `mode_field: m, negated: [n], fields: {m: text, n: integer}`, Row{Values: texts("X", "-5")},
			values{"_mode": "before", "m": "X", "n": "5"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := layoutOf(t, c.settings)
			to := record.NewBuilder(l.Schema().Columns())
			if c.row.Mode == "" {
				c.row.Mode = record.After
			}
			l.AppendRow(to, &c.row)
			checkRow(t, l, to.Batch().Row(0), c.want)
		})
	}
}

func TestBytesThatAreNoTextNeverPassAsText(t *testing.T) {
	l := layoutOf(t, "fields: {name: text}")
	to := record.NewBuilder(l.Schema().Columns())
	l.AppendRow(to, &Row{Mode: record.After, Values: texts("caf\xe9")})
	row := to.Batch().Row(0)
	if reason := row[record.ReasonColumn].Text; !strings.Contains(reason, "is not UTF-8 text") {
		t.Errorf("the reason is %q", reason)
	}
	if again, err := reconvert(l, l.Schema(), row, nil); err != nil || !again[record.ReasonColumn].Set {
		t.Errorf("converting it again gives %q, %v", valuesOf(l.Schema(), again), err)
	}
}
