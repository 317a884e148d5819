package project

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// Tables has what the databases have said about the tables and queries that sources read, by Pull.TableID.
type Tables map[string]Table

// Table describes a table, or the result of a query.
type Table struct {
	Schema  string   `json:"schema,omitempty"`
	Name    string   `json:"name,omitempty"`
	Columns []Column `json:"columns,omitempty"`
	Key     []string `json:"key,omitempty"`
	// WholeImages is true if the log has all columns of a row as it was, and not just its key.
	WholeImages bool     `json:"whole_images,omitempty"`
	Deltas      bool     `json:"deltas,omitempty"` // an entity set tracks its changes
	Notes       []string `json:"notes,omitempty"`
	// Unusable says why there is no such table, or why it cannot be read.
	Unusable string `json:"unusable,omitempty"`
	Missing  bool   `json:"missing,omitempty"` // there is no such table
	// Refused is set where the table has changed in a way that the project cannot follow. The rest is as it was before.
	Refused *Refusal `json:"refused,omitempty"`
}

// Refusal is a change to a table that has paused its sources.
type Refusal struct {
	Table  Table  `json:"table"` // as it is now
	Reason string `json:"reason"`
}

// Column is a column of a Table.
type Column struct {
	Name   string      `json:"name"`
	Type   record.Type `json:"type"`
	Native string      `json:"native"` // the database's name for its type
	// Moment is the type of the times that a text column holds. They are finer than a field's, or SQLite's.
	Moment record.Type `json:"moment,omitzero"`
	Number int         `json:"number,omitempty"` // outlasts a change of name
	Large  bool        `json:"large,omitempty"`  // the log leaves its value out of an update that does not change it
	Figure bool        `json:"figure,omitempty"` // a delta queue negates it in before images
}

// Equal reports whether two descriptions say the same.
func (t Table) Equal(other Table) bool { return t.String() == other.String() }

func (t Table) String() string {
	text, _ := json.Marshal(t) // it holds nothing that JSON cannot
	return string(text)
}

// Latest is what the database last said, whether or not the project could follow.
func (t Table) Latest() Table {
	if t.Refused != nil {
		return t.Refused.Table
	}
	return t
}

// Refusing gives the description of a table that has become another, which the project cannot follow for some reason.
func (t Table) Refusing(now Table, reason string) Table {
	if len(t.Columns) == 0 { // it has never been read
		t = Table{Schema: now.Schema, Name: now.Name, Unusable: reason}
	}
	t.Refused = &Refusal{now, reason}
	return t
}

// Column finds a column by its name, in another case if none has it exactly.
func (t Table) Column(name string) (Column, bool) {
	for _, same := range []func(string, string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(t.Columns, func(c Column) bool { return same(c.Name, name) }); i >= 0 {
			return t.Columns[i], true
		}
	}
	return Column{}, false
}

// column is Column for what a setting names.
func (r *reader) column(t Table, setting, name string, at Place) (Column, bool) {
	column, ok := t.Column(name)
	if !ok {
		var names []string
		for _, c := range t.Columns {
			names = append(names, c.Name)
		}
		r.fail(at, "%s names %q, which is not a column that can be read%s", setting, name, problem.Suggest(name, names))
	}
	return column, ok
}

// FieldNames gives a field's name for each column: its own, unless no field can have that.
func (t Table) FieldNames() map[string]string {
	names, taken := map[string]string{}, map[string]bool{}
	for _, column := range t.Columns {
		name := strings.Map(func(c rune) rune {
			if unicode.IsControl(c) {
				return '_'
			}
			return c
		}, strings.TrimSpace(column.Name))
		if name == "" || IsReserved(name) {
			name = "column_" + strings.TrimLeft(name, "_")
		}
		unique := shortened(name, maxNameBytes)
		for n := 2; taken[strings.ToLower(unique)]; n++ {
			unique = fmt.Sprint(shortened(name, maxNameBytes-5), "_", n)
		}
		names[column.Name], taken[strings.ToLower(unique)] = unique, true
	}
	return names
}

func shortened(name string, bytes int) string {
	return strings.ToValidUTF8(name[:min(len(name), bytes)], "")
}

// withTable gives a pulled source the fields and the key of its table, where it has none of its own.
func (r *reader) withTable(n node) node {
	setting, ok := n.pullSetting()
	if !ok {
		return n
	}
	pull := r.pull(setting)
	if pull == nil {
		return n
	}
	table := r.project.Tables[pull.TableID()]
	names, types := table.FieldNames(), r.chosenTypes(n, table)
	if n.has("fields") && n.has("types") {
		r.fail(n.at, "types is for the fields that come from the table; give the types under fields, or remove fields")
	} else if !n.has("fields") && len(table.Columns) > 0 {
		fields := mappingOf("fields", n.at)
		for _, column := range table.Columns {
			field := scalarOf(names[column.Name], cmp.Or(types[column.Name], column.Type).String(), n.at)
			if field.key != column.Name {
				field = mappingOf(field.key, n.at, scalarOf("type", field.text, n.at), scalarOf("from", column.Name, n.at))
			}
			fields.children = append(fields.children, field)
		}
		n = n.with(fields)
	}
	if !n.has("key") && len(table.Key) > 0 {
		n = n.with(keyOf(table, n))
	}
	return n
}

// keyOf names the fields that a source reads from the key of its table.
func keyOf(table Table, source node) node {
	key, names := node{key: "key", at: source.at, shape: list}, table.FieldNames()
	fields, _ := source.child("fields")
	for _, column := range table.Key {
		name := names[column]
		for _, field := range fields.children {
			if from, ok := field.child("from"); ok && from.text == column {
				name = field.key
			}
		}
		key.children = append(key.children, scalarOf("key", name, source.at))
	}
	return key
}

// chosenTypes has the types that a source gives some columns: by the setting types, and by masks that make text.
func (r *reader) chosenTypes(source node, table Table) map[string]record.Type {
	types := map[string]record.Type{}
	if len(table.Columns) == 0 {
		return types
	}
	masks, _ := source.child("mask")
	for _, mask := range masks.children {
		if column, ok := table.Column(mask.key); ok && !strings.EqualFold(mask.text, string(Drop)) {
			types[column.Name] = record.Type{Kind: record.Text}
		}
	}
	chosen, _ := source.child("types")
	for _, entry := range r.entries(chosen) {
		if column, ok := r.column(table, "types", entry.key, entry.at); ok {
			types[column.Name] = r.fieldType(entry)
		}
	}
	return types
}

// fitTable makes sure that a pulled source asks only for what its table has. It reports false if that is not known.
func (r *reader) fitTable(s *Source, n node) bool {
	p := s.Pull
	table, known := r.project.Tables[p.TableID()]
	if p.Found = table; !known || table.Unusable != "" {
		r.fail(cmp.Or(p.Table.At, p.Query.At), "%s", cmp.Or(table.Unusable, "its database has yet to be asked about it"))
		return false
	}
	for i, field := range s.Fields {
		if column, ok := r.column(table, "field "+strconv.Quote(field.Name), field.From, field.At); ok {
			s.Fields[i].From = column.Name
			s.Partial = s.Partial || column.Large
		}
	}
	masks, _ := n.child("mask")
	for _, mask := range masks.children {
		r.column(table, "mask", s.Path(mask.key), mask.at)
	}
	for _, setting := range n.children {
		switch key := setting.key; {
		case key == "partial" || p.ODP != nil && key == "mode_field" || p.CDC && (key == "mode_field" || key == "negated"):
			r.fail(setting.at, "%s is not for this kind of source; remove it", key)
		case key == "key" && p.CDC:
			r.checkCapturedKey(s, setting.at)
		}
	}
	return true
}

// checkCapturedKey makes sure that the log says which row an update or a delete is about.
func (r *reader) checkCapturedKey(s *Source, at Place) {
	table := s.Pull.Found
	var columns []string
	for _, name := range s.Key {
		columns = append(columns, s.Path(name.Value))
	}
	if !table.WholeImages && !slices.Equal(slices.Sorted(slices.Values(columns)), slices.Sorted(slices.Values(table.Key))) {
		r.fail(at, "the log tells the rows of %s only by the key %v; remove key, or in the source run: "+
			"alter table %s.%s replica identity full", s.Pull.Table.Value, table.Key, sqltext.Name(table.Schema), sqltext.Name(table.Name))
	}
}

func (r *reader) checkCursor(s *Source) {
	p := s.Pull
	column, ok := r.column(p.Found, "cursor", s.Path(p.Cursor.Value), p.Cursor.At)
	if p.Cursor.Value = column.Name; !ok {
		return
	}
	var err error
	switch {
	case slices.ContainsFunc(s.Masks, func(m Mask) bool { return strings.EqualFold(m.Path, column.Name) }):
		r.fail(p.Cursor.At, "the cursor's value is stored as the position, so it cannot be masked")
	case p.CursorType(s).IsMoment():
		_, err = ParseOverlap(cmp.Or(p.Overlap.Value, "0"))
	case p.CursorType(s).IsNumber():
		_, err = ParseSteps(cmp.Or(p.Overlap.Value, "0"))
	default:
		r.fail(p.Cursor.At, "cursor %q is %s; it has to be a timestamp, a date or a number that rises", column.Name, p.CursorType(s))
	}
	if err != nil {
		r.fail(p.Overlap.At, "overlap %q %v", r.shown(p.Overlap), err)
	}
}

// CursorType is the type of the cursor's field, or of its column if no field reads it as more than text.
func (p *Pull) CursorType(s *Source) record.Type {
	column, _ := p.Found.Column(p.Cursor.Value)
	if i := slices.IndexFunc(s.Fields, func(f Field) bool { return f.From == p.Cursor.Value && f.Type.Kind != record.Text }); i >= 0 {
		return s.Fields[i].Type
	}
	return cmp.Or(column.Moment, column.Type)
}
