package format

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"freshet/internal/problem"
)

// part is one XML file of a workbook. It refuses to read more than most bytes after the last call of mark, since
// encoding/xml holds a text of any length in memory.
type part struct {
	in                       *input
	from                     io.ReadCloser
	size, read, marked, most int64
	tokens                   *xml.Decoder
	attributes               int // at most so many has the tag that is being read
}

// open refuses a part by the size that the archive states, to which archive/zip holds it.
func (w *workbook) open(name string, most int64) (*part, error) {
	file := partOf(w.archive, name)
	if file == nil {
		return nil, damaged(fmt.Errorf("it lacks %s", name))
	} else if file.UncompressedSize64 > uint64(most) {
		return nil, w.in.unpacksTooLarge("the workbook's "+name, most)
	}
	const bufferSize = 32 << 10
	from, err := file.Open()
	p := &part{in: w.in, from: from, size: int64(file.UncompressedSize64), most: 2*w.in.limits.Record + 1<<20}
	p.tokens = xml.NewDecoder(bufio.NewReaderSize(p, bufferSize))
	return p, damaged(err)
}

func (p *part) Read(to []byte) (int, error) {
	if p.read-p.marked > p.most {
		return 0, tooLarge(p.in.limits)
	}
	if p.in.ended != nil && p.in.ended() != nil {
		return 0, p.in.ended()
	}
	const mostAttributes = 100_000 // a cell of Excel's has fewer characters
	n, err := p.from.Read(to)
	tag := bytes.LastIndexByte(to[:n], '<')
	if p.read += int64(n); tag >= 0 {
		p.attributes = 0
	}
	if p.attributes += bytes.Count(to[tag+1:n], []byte("=")); p.attributes > mostAttributes {
		return 0, errors.New("a tag has no end")
	}
	return n, err
}

func (p *part) mark()  { p.marked = p.read }
func (p *part) close() { _ = p.from.Close() } // reading has reported whatever is wrong

// walk calls start and end for each element, and appends to *text what the cells' and strings' elements hold.
func (p *part) walk(text *[]byte, start func(*xml.StartElement) error, end func(name string) error) error {
	depth, inText, phonetic := 0, false, false
	for {
		token, err := p.tokens.RawToken()
		if err == io.EOF && depth == 0 { //nolint:errorlint // a wrapped EOF is not the end
			return nil
		} else if err != nil {
			return damaged(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			depth, inText, phonetic = depth+1, name == "v" || name == "t" || name == "f", phonetic || name == "rPh"
			err = start(&token)
		case xml.EndElement:
			depth, inText, phonetic = depth-1, false, phonetic && token.Name.Local != "rPh"
			err = end(token.Name.Local)
		case xml.CharData:
			if inText && !phonetic {
				*text = append(*text, token...)
			}
		}
		if err != nil {
			return err
		}
	}
}

// sharedStrings has the texts that cells refer to by number.
type sharedStrings struct {
	text []byte
	ends []int
}

func (w *workbook) readSharedStrings(name string) error {
	p, err := w.open(name, w.in.limits.Body)
	if err != nil {
		return err
	}
	defer p.close()
	var text []byte
	w.shared.ends = []int{0}
	return p.walk(&text, func(*xml.StartElement) error { return nil }, func(name string) error {
		if name == "si" {
			w.shared.text, text = append(w.shared.text, cellText(text)...), text[:0]
			w.shared.ends = append(w.shared.ends, len(w.shared.text))
			p.mark()
		}
		if int64(len(w.shared.ends)*len("<si><t></t></si>")) > w.in.limits.Body { // an empty one can be written shorter
			return w.in.unpacksTooLarge("the workbook's list of texts", w.in.limits.Body)
		}
		return nil
	})
}

var escapedCharacter = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// cellText undoes the escapes for what XML cannot hold, and takes off the padding as in CSV.
func cellText(text []byte) []byte {
	if bytes.Contains(text, []byte("_x")) {
		text = escapedCharacter.ReplaceAllFunc(text, func(escape []byte) []byte {
			code, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
			if 0xd800 <= code && code <= 0xdfff {
				return escape
			}
			return []byte(string(rune(code)))
		})
	}
	return bytes.Trim(text, " \t")
}

// sheetReader makes rows of a sheet's elements.
type sheetReader struct {
	*workbook
	row   row
	room  []byte // for the row's values
	inRow bool

	// Of the cell that is being read:
	column, style int
	kind          string
	text, formula []byte
}

// rows visits the rows that are not empty, with the number of the file's bytes that are done. It says how much
// it has unpacked.
func (w *workbook) rows(s sheet, visit func(r *row, done int64) error) (int64, error) {
	p, err := w.open(s.part, mostGrowth*w.in.limits.Body)
	if err != nil {
		return 0, err
	}
	defer p.close()
	r := &sheetReader{workbook: w}
	var stopped error
	errPastRows := errors.New("the rows have ended")
	err = p.walk(&r.text, r.start, func(name string) error {
		switch name {
		case "f":
			r.formula, r.text = append(append(r.formula[:0], '='), r.text...), r.text[:0]
		case "c":
			return r.endCell()
		case "row":
			r.inRow = false
			if p.mark(); len(r.row.cells) > 0 {
				stopped = visit(&r.row, w.in.share(p.read, p.size))
			}
			return stopped
		case "sheetData":
			if r.inRow {
				return damaged(io.ErrUnexpectedEOF)
			}
			return errPastRows
		}
		return nil
	})
	if errors.Is(err, errPastRows) { // the rest is read only for the archive's checksum
		p.most = p.size
		_, err = io.Copy(io.Discard, p)
		err = damaged(err)
	}
	if err != nil && stopped == nil {
		err = fmt.Errorf("sheet %q, row %d: %w", s.name, max(r.row.line, 1), err)
	}
	return p.read, err
}

func (r *sheetReader) start(element *xml.StartElement) (err error) {
	switch element.Name.Local {
	case "row":
		r.inRow = true
		r.row, r.room, r.column = row{cells: r.row.cells[:0], line: r.row.line + 1}, r.room[:0], -1
		for _, attribute := range element.Attr {
			if attribute.Name.Local == "r" {
				r.row.line, err = strconv.Atoi(attribute.Value)
			}
		}
	case "c":
		r.column, r.style, r.kind, r.text, r.formula = r.column+1, 0, "n", r.text[:0], r.formula[:0]
		for _, attribute := range element.Attr {
			switch attribute.Name.Local {
			case "r":
				r.column = columnNumber(attribute.Value)
			case "s":
				r.style, err = strconv.Atoi(attribute.Value)
			case "t":
				r.kind = attribute.Value
			}
		}
	case "v":
		if r.kind == "str" {
			r.formula = r.formula[:0] // the empty text is a result too
		}
	}
	return damaged(err)
}

// columnNumber gives 0 for A1 and 26 for AA1.
func columnNumber(reference string) (number int) {
	for i := 0; i < min(len(reference), 4) && reference[i] >= 'A'; i++ {
		number = 26*number + int(reference[i]&^0x20-'A') + 1
	}
	return number - 1
}

func (r *sheetReader) endCell() error {
	start := len(r.room)
	f, err := r.appendValue()
	text := r.room[start:]
	switch r.row.size += len(text); {
	case err != nil || len(text) == 0:
		return err
	case r.column >= r.in.limits.Fields:
		return tooManyFields(r.in.limits)
	case int64(r.row.size) > r.in.limits.Record:
		return tooLarge(r.in.limits)
	case r.column < len(r.row.cells):
		return damaged(errors.New("its cells are out of order"))
	}
	r.row.padTo(r.column)
	r.row.cells = append(r.row.cells, tableCell{text, f})
	return nil
}

// appendValue gives a formula that was never calculated as its text, so that it does not pass for an empty cell.
func (r *sheetReader) appendValue() (f form, err error) {
	switch text := r.text; {
	case len(text) == 0:
		r.room = append(r.room, r.formula...)
	case r.kind == "s":
		i, err := strconv.Atoi(string(bytes.TrimSpace(text)))
		if err != nil || i < 0 || i >= len(r.shared.ends)-1 {
			return 0, problem.New(problem.Invalid, "a cell refers to a text that the workbook lacks; save it again")
		}
		r.room = append(r.room, r.shared.text[r.shared.ends[i]:r.shared.ends[i+1]]...)
	case r.kind == "b":
		r.room = strconv.AppendBool(r.room, string(text) == "1" || string(text) == "true")
		return literal, nil
	case r.kind == "d":
		r.room = append(r.room, text...)
		return typed, nil
	case r.kind == "n":
		r.room, f = r.appendNumber(r.room, bytes.TrimSpace(text), r.style)
		return f, nil
	default:
		r.room = append(r.room, cellText(text)...)
	}
	return written, nil
}
