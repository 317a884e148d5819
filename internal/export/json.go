package export

import (
	"io"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"freshet/internal/query"
	"freshet/internal/record"
)

// jsonWriter writes one object with columns, rows and fresh_as_of, or else a line with an object for each row.
type jsonWriter struct {
	jx.Encoder
	to      io.Writer
	zone    *time.Location
	lines   bool
	columns []query.Column
}

func (w *jsonWriter) Start(columns []query.Column) error {
	if w.columns = columns; w.lines {
		return refuseRepeatedNames(columns)
	}
	w.ObjStart()
	w.FieldStart("columns")
	w.ArrStart()
	for _, column := range columns {
		w.Obj(func(e *jx.Encoder) {
			e.Field("name", func(e *jx.Encoder) { e.Str(column.Name) })
			e.Field("type", func(e *jx.Encoder) { e.Str(column.TypeName) })
		})
	}
	w.ArrEnd()
	w.FieldStart("rows")
	w.ArrStart()
	return nil
}

// oneLine is safe for valid JSON, where a line break can only be space between values.
var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

func (w *jsonWriter) Row(values []record.Value) error {
	if w.lines {
		w.ObjStart()
		for i, value := range values {
			if w.FieldStart(w.columns[i].Name); w.columns[i].Type.Kind == record.JSON {
				value.Text = oneLine.Replace(value.Text)
			}
			EncodeJSON(&w.Encoder, value, w.columns[i].Type, w.zone)
		}
		w.ObjEnd()
		w.RawStr("\n")
	} else {
		w.ArrStart()
		for i, value := range values {
			EncodeJSON(&w.Encoder, value, w.columns[i].Type, w.zone)
		}
		w.ArrEnd()
	}
	if len(w.Bytes()) < textBuffer {
		return nil
	}
	return w.flush()
}

func (w *jsonWriter) flush() error {
	_, err := w.to.Write(w.Bytes())
	w.SetBytes(w.Bytes()[:0]) // unlike Reset, this keeps the place in the document
	return err
}

func (w *jsonWriter) Finish(freshAsOf time.Time) error {
	if !w.lines {
		w.ArrEnd()
		w.FieldStart("fresh_as_of")
		w.Str(freshAsOf.UTC().Format(time.RFC3339Nano))
		w.ObjEnd()
		w.RawStr("\n")
	}
	return w.flush()
}
