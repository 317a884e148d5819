package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/dustin/go-humanize"

	"freshet/internal/problem"
	"freshet/internal/project"
)

// csvDialect reads delimited text. encoding/csv does not tell "" from an empty cell or padding from content, allocates
// for each row, and cannot say where a text may be cut.
//
// A quote is special only at the start of a cell, after any padding. A line ends with LF, CRLF or CR.
type csvDialect struct {
	delimiter []byte
	stops     [256]bool // the bytes at which a cell without quotes may end
	padding   string
	limits    project.Limits
}

func newCSVDialect(delimiter string, limits project.Limits) *csvDialect {
	d := &csvDialect{delimiter: []byte(delimiter), limits: limits}
	d.stops['\n'], d.stops['\r'], d.stops[delimiter[0]] = true, true, true
	d.padding = string(bytes.Trim([]byte(" \t"), delimiter))
	return d
}

// closingQuote finds the end of the quoted text that starts at open, or gives -1.
func closingQuote(text []byte, open int) (end int, doubled bool) {
	for end = open + 1; ; end, doubled = end+2, true {
		i := bytes.IndexByte(text[end:], '"')
		if i < 0 {
			return -1, false
		}
		if end += i; end+1 == len(text) || text[end+1] != '"' {
			return end, doubled
		}
	}
}

// cut finds the last line end outside quotes.
func (d *csvDialect) cut(text []byte) (end int) {
	for outside, at := 0, 0; ; {
		i := bytes.IndexByte(text[at:], '"')
		if i < 0 {
			if last := lastLineEnd(text[outside:]); last > 0 {
				return outside + last
			}
			return end
		}
		open := at + i
		if at = open + 1; !d.startsCell(text[:open]) {
			continue
		}
		if last := lastLineEnd(text[outside:open]); last > 0 {
			end = outside + last
		}
		closing, _ := closingQuote(text, open)
		if closing < 0 {
			return end
		}
		outside, at = closing+1, closing+1
	}
}

func (d *csvDialect) startsCell(before []byte) bool {
	if n := len(before); n > 0 && (before[n-1] == ' ' || before[n-1] == '\t') {
		before = bytes.TrimRight(before, d.padding)
	}
	n := len(before)
	return n == 0 || before[n-1] == '\n' || before[n-1] == '\r' || bytes.HasSuffix(before, d.delimiter)
}

func (d *csvDialect) overlong(text []byte) error {
	if lastLineEnd(text) == 0 {
		return tooLarge(d.limits)
	}
	return problem.New(problem.TooLarge, "a quote is not closed within %s; close it, or raise limits.record",
		humanize.IBytes(uint64(d.limits.Record)))
}

type csvScanner struct {
	*csvDialect
	text     []byte
	at, line int
	row      row
	unquoted []byte // room for the row's cells that have quotes in them
}

func (d *csvDialect) scanner(text []byte, line int) *csvScanner {
	return &csvScanner{csvDialect: d, text: text, line: line}
}

// each visits the rows that are not blank.
func (s *csvScanner) each(visit func(*row) error) error {
	for s.at < len(s.text) {
		if err := s.scanRow(); err != nil {
			return fmt.Errorf("line %d: %w", s.line, err)
		}
		if !s.row.isBlank() {
			if err := visit(&s.row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *csvScanner) scanRow() (err error) {
	text, at, cells := s.text, s.at, s.row.cells[:0]
	s.row.line, s.row.flaw, s.unquoted = s.line, "", s.unquoted[:0]
	for {
		start := at
		at = s.cellEnd(at)
		cell := text[start:at]
		if len(cell) == 0 {
			cell = nil
		} else if cell[0] <= '"' || cell[len(cell)-1] <= ' ' {
			if cell, at, err = s.unwrap(start, at); err != nil {
				return err
			}
		}
		if len(cells) < s.limits.Fields {
			cells = append(cells, tableCell{cell, written})
		} else if len(cell) > 0 {
			return tooManyFields(s.limits)
		}
		if at == len(text) || text[at] == '\n' || text[at] == '\r' {
			break
		}
		at += len(s.delimiter)
	}
	s.row.cells, s.row.size = cells, max(at-s.at, 1)
	if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
		at++
	}
	s.at, s.line = min(at+1, len(text)), s.line+1
	return nil
}

// cellEnd skips eight bytes at a time, up to one that is the delimiter's first or no greater than CR.
func (s *csvScanner) cellEnd(at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	text, stops := s.text, &s.stops
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		other := word ^ ones*uint64(s.delimiter[0])
		if found := ((other-ones)&^other | (word-ones*('\r'+1))&^word) & highs; found != 0 {
			at += bits.TrailingZeros64(found) / 8
			break
		}
	}
	for ; at < len(text); at++ {
		if c := text[at]; stops[c] && (c < 0x80 || bytes.HasPrefix(text[at:], s.delimiter)) {
			break
		}
	}
	return at
}

// unwrap takes the padding or the quotes off a cell, which with quotes may end later than it seemed.
func (s *csvScanner) unwrap(start, end int) (cell []byte, _ int, _ error) {
	for start < end && (s.text[start] == ' ' || s.text[start] == '\t') {
		start++
	}
	if start == end {
		return nil, end, nil
	} else if s.text[start] != '"' {
		return bytes.TrimRight(s.text[start:end], s.padding), end, nil
	}
	closing, doubled := closingQuote(s.text, start)
	if closing < 0 {
		return nil, 0, problem.New(problem.Invalid, "a quote is opened and never closed; close it, or double a quote that is part of the text")
	}
	lines := 0
	if cell = s.text[start+1 : closing]; closing >= end {
		lines, end = countLines(cell), s.cellEnd(closing+1)
	}
	switch {
	case end == closing+1 || len(bytes.TrimLeft(s.text[closing+1:end], s.padding)) == 0:
	case lines > 0:
		return nil, 0, problem.New(problem.Invalid, "a quote is opened and not closed before the next one on line %d; "+
			"close it, or double a quote that is part of the text", s.line+lines)
	default:
		// Tab-separated text often knows no quoting, so there the quotes are part of the value.
		if s.delimiter[0] != '\t' {
			s.row.flaw = "the row has text after a closing quote"
		}
		return bytes.TrimRight(s.text[start:end], s.padding), end, nil
	}
	if s.line += lines; doubled {
		first := len(s.unquoted)
		for i := 0; i < len(cell); i++ {
			if s.unquoted = append(s.unquoted, cell[i]); cell[i] == '"' {
				i++
			}
		}
		cell = s.unquoted[first:]
	}
	return cell, end, nil
}
