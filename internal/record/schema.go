package record

import (
	"slices"
	"strconv"
	"strings"
)

// Field is a named, typed part of a record or row. Its ID never changes and is never used again.
type Field struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Column is the field's name in packages and tables. Users' names appear only in views, so they cannot collide with
// ours or with an engine's.
func (f Field) Column() string { return "f" + strconv.Itoa(f.ID) }

// OldColumn holds the value that a key field had before the record moved its row.
func (f Field) OldColumn() string { return "old" + strconv.Itoa(f.ID) }

// AbsentMark is what the _absent column contains if the record left this field out.
func (f Field) AbsentMark() string { return "(" + strconv.Itoa(f.ID) + ")" }

// Fields is a list of fields.
type Fields []Field

// Index finds a field by name, whatever its case. It gives -1 if there is none.
func (fields Fields) Index(name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Find is like Index, and gives the field.
func (fields Fields) Find(name string) (Field, bool) {
	if i := fields.Index(name); i >= 0 {
		return fields[i], true
	}
	return Field{}, false
}

// Has reports whether the field is in the list.
func (fields Fields) Has(field Field) bool { return slices.Contains(fields, field) }

// Names lists the fields' names.
func (fields Fields) Names() []string { return fields.Map(func(f Field) string { return f.Name }) }

// Columns lists the fields' columns.
func (fields Fields) Columns() []string { return fields.Map(Field.Column) }

// Map gives a text for each field.
func (fields Fields) Map(text func(Field) string) []string {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = text(field)
	}
	return texts
}

// Schema is one version of the fields that a source's records have.
type Schema struct {
	Version int    `json:"version"`
	Fields  Fields `json:"fields"`
	Key     Fields `json:"key,omitempty"`
}

// Column is a column of a batch, a table or a query's result.
type Column struct {
	Name string
	Type Type
}

// The places of the columns that every package has, before its fields and the old key.
const (
	ModeColumn   = iota // NULL stands for after
	PairedColumn        // true on a before image whose after image comes next
	AbsentColumn        // the marks of the fields that the record left out
	RestColumn          // a JSON object of what was not converted, as it came: undeclared fields and bad values
	ReasonColumn        // why the record does not convert
	FieldColumn         // the field that the reason is about
	ValueColumn         // and its value
	FirstFieldColumn
)

// Columns lists the columns of a package with this schema.
func (s Schema) Columns() []Column {
	text := Type{Kind: Text}
	columns := []Column{
		{"_mode", text}, {"_paired", Type{Kind: Boolean}}, {"_absent", text}, {"_rest", text},
		{"_reason", text}, {"_field", text}, {"_value", text},
	}
	for _, field := range s.Fields {
		columns = append(columns, Column{field.Column(), field.Type})
	}
	for _, field := range s.Key {
		columns = append(columns, Column{field.OldColumn(), field.Type})
	}
	return columns
}

// NumberColumn holds each record's number in its stream. Numbers are consecutive, so staging stores only the first.
var NumberColumn = Column{"_record", Type{Kind: BigInt}}

// OldKeyColumn is the place of the i-th field of the old key.
func (s Schema) OldKeyColumn(i int) int { return FirstFieldColumn + len(s.Fields) + i }
