package export

import (
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"freshet/internal/query"
	"freshet/internal/record"
)

// csvWriter leaves NULL empty and quotes the empty text, as PostgreSQL does. encoding/csv cannot tell the two apart.
type csvWriter struct {
	to             io.Writer
	zone           *time.Location
	forSpreadsheet bool
	columns        []query.Column
	text           []byte
}

func (w *csvWriter) Start(columns []query.Column) error {
	if w.columns = columns; w.forSpreadsheet {
		w.text = append(w.text, "\ufeff"...) // without which Excel does not take it for UTF-8
	}
	for i, column := range columns {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		w.cell(column.Name)
	}
	w.text = append(w.text, '\n')
	return nil
}

func (w *csvWriter) Row(values []record.Value) error {
	for i, value := range values {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		switch t := w.columns[i].Type; {
		case !value.Set:
		case t.Kind == record.Text || t.Kind == record.JSON || t.Kind == record.Bytes:
			w.cell(value.Text)
		default:
			w.text = append(w.text, value.InZone(t, w.zone).Text...)
		}
	}
	if w.text = append(w.text, '\n'); len(w.text) < textBuffer {
		return nil
	}
	return w.flush()
}

// cell appends text that could be anything.
func (w *csvWriter) cell(text string) {
	if w.forSpreadsheet && isFormula(text) {
		text = "'" + text
	}
	if !w.needsQuotes(text) {
		w.text = append(w.text, text...)
		return
	}
	w.text = append(append(append(w.text, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// needsQuotes is also true for what some readers would change: \N, which is their NULL, and spaces at the ends.
func (w *csvWriter) needsQuotes(text string) bool {
	if text == "" || text[0] == '\\' || text[0] <= ' ' || text[len(text)-1] <= ' ' {
		return true
	}
	for i := range len(text) {
		switch text[i] {
		case ',', '"', '\r', '\n':
			return true
		case ';', '\t': // at which spreadsheets split in some countries
			if w.forSpreadsheet {
				return true
			}
		}
	}
	return false
}

func isFormula(text string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}

func (w *csvWriter) flush() error {
	_, err := w.to.Write(w.text)
	w.text = w.text[:0]
	return err
}

func (w *csvWriter) Finish(time.Time) error { return w.flush() }
