package monitor

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"freshet/internal/api"
	"freshet/internal/plan"
)

// grid is users' values in rows. They pass through as the text that the API wrote, so no number is ever rounded.
type grid struct {
	Columns []column
	Rows    [][]cell
}

type column struct {
	Name, Type string
	Numeric    bool
}

type cell struct {
	Value           string // in full
	Null, Absent    bool
	Numeric, Marked bool
}

// Shown is as much of the value as a table has room for.
func (c cell) Shown() string {
	const mostBytes = 1000
	if len(c.Value) > mostBytes {
		return plain(strings.ToValidUTF8(c.Value[:mostBytes], "")) + "…"
	}
	return plain(c.Value)
}

// Long reports whether the cell may be cut off.
func (c cell) Long() bool { return len(c.Value) > 40 || strings.Contains(c.Value, "\n") }

func cellOf(raw []byte, numeric bool) cell {
	c := cell{Value: string(raw), Null: string(raw) == "null", Numeric: numeric}
	if strings.HasPrefix(c.Value, `"`) {
		_ = json.Unmarshal(raw, &c.Value) // otherwise it is shown as it is
	}
	return c
}

func isNumeric(typeName string) bool {
	name, _, _ := strings.Cut(typeName, "(")
	return slices.Contains([]string{"smallint", "integer", "bigint", "double", "decimal"}, name)
}

func gridOf(table api.Table) (g grid) {
	for _, c := range table.Columns {
		g.Columns = append(g.Columns, column{c.Name, c.Type, isNumeric(c.Type)})
	}
	for _, values := range table.Rows {
		row := make([]cell, len(values))
		for i, raw := range values {
			row[i] = cellOf(raw, g.Columns[i].Numeric)
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

func (g grid) index(name string) int {
	return slices.IndexFunc(g.Columns, func(c column) bool { return c.Name == name })
}

// member is one of a record's names with its value.
type member struct {
	Name string
	cell
}

// membersOf keeps the order that a record has.
func membersOf(record json.RawMessage) (members []member) {
	_ = jx.DecodeBytes(record).Obj(func(d *jx.Decoder, name string) error { // the API has written it
		raw, err := d.Raw()
		members = append(members, member{name, cellOf(bytes.TrimSpace(raw), false)})
		return err
	})
	return members
}

// gridOfRecords has a column for each declared field, and for some of the other names that the records have.
func gridOfRecords[T any](fields []plan.Field, entries []T, record func(T) json.RawMessage) (g grid) {
	const mostUndeclared = 20
	places := map[string]int{}
	for i, field := range fields {
		g.Columns, places[field.Name] = append(g.Columns, column{field.Name, field.Type, isNumeric(field.Type)}), i
	}
	records := make([][]member, len(entries))
	for i, entry := range entries {
		records[i] = membersOf(record(entry))
		for _, m := range records[i] {
			if _, known := places[m.Name]; !known && (len(g.Columns) < len(fields)+mostUndeclared || m.Name == "_mode") {
				g.Columns, places[m.Name] = append(g.Columns, column{Name: m.Name}), len(g.Columns)
			}
		}
	}
	for _, members := range records {
		row := slices.Repeat([]cell{{Absent: true}}, len(g.Columns))
		for _, m := range members {
			if i, shown := places[m.Name]; shown {
				m.Numeric = g.Columns[i].Numeric
				row[i] = m.cell
			}
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}
