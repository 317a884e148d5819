package record

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// Value is one value as text in its standard form. Values have this shape wherever they are handled one by one: in
// results, on the error stack, and when they are converted again.
type Value struct {
	Text string
	Set  bool // false for NULL
}

// Row gives all values of one row.
func (b Batch) Row(row int) []Value {
	values := make([]Value, len(b.Columns))
	var text []byte
	for column := range values {
		if !b.IsNull(column, row) {
			text = b.AppendText(text[:0], column, row)
			values[column] = Value{string(text), true}
		}
	}
	return values
}

// EncodeJSON writes a value of the given type. Decimals are strings, so that no reader turns them into floats.
func (v Value) EncodeJSON(to *jx.Encoder, t Type) {
	switch {
	case !v.Set:
		to.Null()
	case t.IsInteger() || t.Kind == Boolean:
		to.RawStr(v.Text)
	case t.Kind == Double && !strings.ContainsAny(v.Text, "nN"): // NaN and the infinities are no JSON numbers
		to.RawStr(v.Text)
	case t.Kind == JSON && jx.Valid([]byte(v.Text)):
		to.RawStr(v.Text)
	default:
		to.Str(v.Text)
	}
}

// Lacks reports whether a row of a package left the field out.
func Lacks(row []Value, field Field) bool {
	return strings.Contains(row[AbsentColumn].Text, field.AbsentMark())
}

// Standard gives the standard form of a value that someone has typed. The error is as for Builder.Convert.
func Standard(text string, t Type, notation *Notation) (string, error) {
	if !utf8.ValidString(text) || t.Kind == JSON && !jx.Valid([]byte(text)) {
		return "", errors.New("is not valid as that")
	}
	one := NewBuilder([]Column{{Type: t}})
	if err := one.Convert(0, []byte(text), notation, false); err != nil {
		return "", err
	}
	one.EndRow()
	return one.Batch().Row(0)[0].Text, nil
}
