package format

import (
	"context"
	"fmt"
	"slices"

	"freshet/internal/record"
)

// table is the rows of a file under their header.
type table struct {
	header
	unit string // in which the file's rows are counted: line or row
	// blocks reads the rows below the header, from the start each time.
	blocks func(ctx context.Context, yield func(block) error) error
	// adapter may give a function that rewrites a column's cells, where their meaning depends on the field's kind.
	adapter func(column int, kind record.Kind) func(tableCell) tableCell
	types   []record.Type // of the columns, as far as the file states them
}

// header is the row that names the columns.
type header struct {
	names []string
	line  int
	// width is the number of cells in most rows. It differs from the header's where only one has empty cells at the end.
	width int
}

// block is a run of rows that can be converted by itself, and more than once.
type block struct {
	rows func(visit func(*row) error) error // the row is only lent
	size int                                // of all its rows
	done int64                              // bytes of the file
}

type row struct {
	cells []tableCell
	line  int
	size  int
	flaw  string // why the cells cannot be trusted
}

// tableCell is one value. Without text it is blank if people wrote it, and otherwise NULL.
type tableCell struct {
	text []byte
	form form
}

func (c tableCell) isEmpty() bool { return len(c.text) == 0 }

func (c tableCell) appendJSON(to []byte) []byte {
	switch {
	case c.text == nil:
		return append(to, "null"...)
	case c.form == literal:
		return append(to, c.text...)
	default:
		return appendQuoted(to, c.text)
	}
}

// digitsOfDate lets a number such as 20261231 be a date.
func digitsOfDate(c tableCell) tableCell {
	if c.form == literal && !isContainer(c.text) {
		c.form = written
	}
	return c
}

func allEmpty(cells []tableCell) bool {
	return !slices.ContainsFunc(cells, func(c tableCell) bool { return !c.isEmpty() })
}

// isBlank reports whether a row is only there for the looks. A lone "" is a value.
func (r *row) isBlank() bool {
	return allEmpty(r.cells) && (len(r.cells) != 1 || r.cells[0].text == nil)
}

// aligns reports whether the row's cells can be matched with the header's.
func (h *header) aligns(r *row) bool {
	return r.flaw == "" && (len(r.cells) == len(h.names) ||
		len(r.cells) == h.width && allEmpty(r.cells[min(h.width, len(h.names)):]))
}

// at puts a row's number before an error.
func (t *table) at(line int, err error) error { return fmt.Errorf("%s %d: %w", t.unit, line, err) }

// mostRows bounds a block so that its records fill about one part, even if each has every name in its _rest.
func mostRows(columns int, names []string) int {
	size := 4 * columns
	for _, name := range names {
		size += len(name) + len(`"":null,`)
	}
	return min(max(partBytes/(size+1), 1), partRows)
}

// heldRows collects the rows of a file that cannot be cut into blocks before it is read.
type heldRows struct {
	text  []byte
	cells []heldCell
	rows  []heldRow
}

type heldCell struct {
	end  int // in text; it starts where the one before ends
	form form
	none bool
}

type heldRow struct{ end, line int }

// add appends a cell.
func (h *heldRows) add(c tableCell) {
	h.text = append(h.text, c.text...)
	h.endCell(c.form, c.text == nil)
}

// endCell makes a cell of what has been appended to text.
func (h *heldRows) endCell(f form, none bool) {
	h.cells = append(h.cells, heldCell{len(h.text), f, none})
}

func (h *heldRows) endRow(line int) { h.rows = append(h.rows, heldRow{len(h.cells), line}) }

func (h *heldRows) isFull(mostRows int) bool {
	const cellSize = 16
	return len(h.rows) >= mostRows || len(h.text)+cellSize*len(h.cells) >= 2*blockSize
}

// take gives the rows as a block, and makes as much room for the next.
func (h *heldRows) take(done int64) block {
	full := *h
	*h = heldRows{make([]byte, 0, cap(h.text)), make([]heldCell, 0, len(h.cells)), make([]heldRow, 0, len(h.rows))}
	return block{rows: full.each, size: len(full.text) + len(full.rows), done: done}
}

func (h *heldRows) each(visit func(*row) error) error {
	var r row
	first, start := 0, 0
	for _, held := range h.rows {
		r.cells, r.line, r.size = r.cells[:0], held.line, 1
		for _, c := range h.cells[first:held.end] {
			cell := tableCell{form: c.form}
			if !c.none {
				if cell.text = h.text[start:c.end]; cell.text == nil {
					cell.text = []byte{}
				}
			}
			r.cells, r.size, start = append(r.cells, cell), r.size+c.end-start, c.end
		}
		if first = held.end; len(r.cells) > 0 {
			if err := visit(&r); err != nil {
				return err
			}
		}
	}
	return nil
}
