package format

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"freshet/internal/problem"
)

var (
	delimiters = []string{",", ";", "\t", "|"}
	// separatorLine tells Excel the delimiter. Once Excel has saved the file again, it may be quoted and padded.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\r\n])"?[,;\t ]*(\r\n|\r|\n)`)
	markupStart   = regexp.MustCompile(`^\s*(<[?!]|(?i:<html|<table|MIME-Version:))`)
)

// csvHead is the first rows of a text under one delimiter.
type csvHead struct {
	dialect      *csvDialect
	rows         []row
	ends         []int // of each row in the text
	err          error // that came after the rows
	index, score int   // of the header
}

// openCSV takes the delimiter that gives the best header. There is no table if there are no rows.
func (in *input) openCSV(s stream, text []byte, whole bool) (_ *table, fits bool, _ error) {
	candidates, skip := delimiters, 0
	if match := separatorLine.FindSubmatch(text); match != nil {
		candidates, skip = []string{string(match[1])}, len(match[0])
	}
	if in.Delimiter != 0 {
		candidates = []string{string(in.Delimiter)}
	}
	var best csvHead
	for i, delimiter := range candidates {
		head := in.readHead(newCSVDialect(delimiter, in.limits), text, skip)
		if i == 0 || head.score > best.score || head.score == best.score && head.width() > best.width() {
			best = head
		}
	}
	switch {
	case best.score <= 1 && markupStart.Match(text):
		return nil, false, problem.New(problem.Unsupported, "this is a web page or XML, which is not read; save it as .xlsx or CSV")
	case best.score == 0 && best.err != nil:
		return nil, false, best.err
	case len(best.rows) == 0 && whole:
		return nil, true, nil
	case len(best.rows) == 0:
		return nil, false, problem.New(problem.Invalid, "the file starts with a megabyte of empty rows; remove them")
	}
	t := &table{header: headerAt(best.rows, best.index), unit: "line"}
	c := &cutter{cut: best.dialect.cut, overlong: best.dialect.overlong, count: countLines, most: mostRows(in.columns, t.names)}
	t.blocks = func(ctx context.Context, yield func(block) error) error {
		return in.textBlocks(ctx, s, best.ends[best.index], c, func(b textBlock) error {
			rows := func(visit func(*row) error) error { return best.dialect.scanner(b.text, b.start.line).each(visit) }
			return yield(block{rows: rows, size: len(b.text), done: b.done})
		})
	}
	return t, best.score > 0, t.checkAbove(best.rows[:best.index])
}

func (in *input) readHead(dialect *csvDialect, text []byte, skip int) csvHead {
	head := csvHead{dialect: dialect}
	scanner := dialect.scanner(text[skip:], textStart.after(text[:skip]).line)
	err := scanner.each(func(r *row) error {
		if len(head.rows) == headRows {
			return errEnough
		}
		head.rows, head.ends = append(head.rows, r.clone()), append(head.ends, skip+scanner.at)
		return nil
	})
	if err != errEnough { //nolint:errorlint // it is not wrapped
		head.err = err
	}
	head.index, head.score = in.findHeader(head.rows)
	return head
}

func (h *csvHead) width() int {
	if len(h.rows) == 0 {
		return 0
	}
	return len(h.rows[h.index].cells)
}

func (r *row) clone() row {
	copied := *r
	copied.cells = slices.Clone(r.cells)
	for i := range copied.cells {
		copied.cells[i].text = bytes.Clone(r.cells[i].text)
	}
	return copied
}

// checkAbove keeps records from being skipped as a title, as after sorting a file with its header.
func (t *table) checkAbove(above []row) error {
	for _, r := range above {
		if len(t.names) > 2 && len(r.cells) == len(t.names) && !slices.ContainsFunc(r.cells, tableCell.isEmpty) &&
			slices.ContainsFunc(r.cells, tableCell.isFigure) {
			return t.at(r.line, problem.New(problem.Invalid,
				"this looks like a record, but the header comes only on %s %d; move the header to the top", t.unit, t.line))
		}
	}
	return nil
}

// isFigure reports whether a cell has digits and no letters.
func (c tableCell) isFigure() bool {
	return bytes.ContainsAny(c.text, "0123456789") && len(bytes.Trim(c.text, "0123456789+-.,:/ ")) == 0
}
