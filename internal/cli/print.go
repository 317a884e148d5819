package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"freshet/internal/api"
	"freshet/internal/source"
)

func (s *session) printJSON(value any) error {
	encoder := json.NewEncoder(s.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (s *session) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(s.out, format, args...)
	return err
}

// result prints a command's result: the value with --json, and otherwise the text.
func (s *session) result(value any, format string, args ...any) error {
	if s.json {
		return s.printJSON(value)
	}
	return s.printf(format, args...)
}

// table lays out rows under a heading. A heading that starts with > is for numbers, which go on the right.
type table struct {
	rows  [][]string
	right []bool
}

func newTable(headings ...string) *table {
	t := &table{}
	for i, heading := range headings {
		t.right = append(t.right, strings.HasPrefix(heading, ">"))
		headings[i] = strings.TrimPrefix(heading, ">")
	}
	t.add(headings...)
	return t
}

func (t *table) add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = harmless(cell)
	}
	t.rows = append(t.rows, row)
}

func (t *table) String() string {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		line := ""
		for i, cell := range row {
			if t.right[i] {
				line += runewidth.FillLeft(cell, widths[i]) + "  "
			} else {
				line += runewidth.FillRight(cell, widths[i]) + "  "
			}
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

// harmless spells out control characters, with which users' text could otherwise steer the terminal.
func harmless(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// tableOf lays out values from the API.
func tableOf(values api.Table) *table {
	headings := make([]string, len(values.Columns))
	for i, column := range values.Columns {
		headings[i] = column.Name
	}
	t := &table{right: make([]bool, len(headings))}
	t.add(headings...)
	for i, column := range values.Columns {
		t.right[i] = isNumber(column)
	}
	for _, row := range values.Rows {
		t.add(cellTexts(row, "NULL")...)
	}
	return t
}

func isNumber(column api.Column) bool {
	kind, _, _ := strings.Cut(column.Type, "(")
	return kind == "decimal" || kind == "double" || kind == "integer" || strings.HasSuffix(kind, "int")
}

func cellTexts(row []json.RawMessage, null string) []string {
	texts := make([]string, len(row))
	for i, cell := range row {
		if texts[i] = string(cell); texts[i] == "null" {
			texts[i] = null
		} else if cell[0] == '"' {
			_ = json.Unmarshal(cell, &texts[i]) // it has been read as JSON once already
		}
	}
	return texts
}

func number(n int64) string { return humanize.Comma(n) }

func count(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return number(n) + " " + thing + "s"
}

func moment(at time.Time) string {
	if at.Equal(source.Never) {
		return "never"
	}
	return at.Local().Format("2006-01-02 15:04:05")
}
