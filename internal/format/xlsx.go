package format

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"path"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/record"
)

// workbook is an xlsx file. It is read here and not by excelize, whose streaming reader does not tell a number from a
// text or a date, takes a damaged sheet for a short one, and spills the cells, masked or not, into temporary files.
type workbook struct {
	in       *input
	archive  *zip.Reader
	sheets   []sheet
	from1904 bool
	styles   []cellStyle
	shared   sharedStrings
	searched int64 // bytes of the sheets that were read to find their headers
}

type sheet struct {
	name, part string
	hidden     bool
}

const workbookPart = "xl/workbook.xml"

func partOf(archive *zip.Reader, name string) *zip.File {
	for _, f := range archive.File {
		if strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), name) {
			return f
		}
	}
	return nil
}

func isWorkbook(archive *zip.Reader) bool { return partOf(archive, workbookPart) != nil }

func (in *input) openWorkbook(archive *zip.Reader) (contents, error) {
	w := &workbook{in: in, archive: archive}
	if err := w.readContents(); err != nil {
		return contents{}, err
	}
	var names []string
	for _, s := range w.sheets {
		if names = append(names, s.name); in.Sheet != "" && strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(in.Sheet)) {
			t, _, err := w.table(s)
			return contents{table: t}, err
		}
	}
	if in.Sheet != "" {
		return contents{}, problem.New(problem.Invalid, "the workbook has no sheet %q%s", in.Sheet, problem.Suggest(in.Sheet, names))
	}
	t, err := w.onlyTable()
	return contents{table: t}, err
}

// onlyTable gives the one visible sheet that could be meant, or else the closest, whose header will be refused.
func (w *workbook) onlyTable() (*table, error) {
	var best *table
	var fitting []string
	bestScore := -1
	for _, s := range w.sheets {
		if s.hidden {
			continue
		}
		t, score, err := w.table(s)
		switch {
		case err != nil:
			return nil, err
		case t != nil && w.in.fits(t):
			best, fitting = t, append(fitting, s.name)
		case t != nil && fitting == nil && score > bestScore:
			best, bestScore = t, score
		}
	}
	if len(fitting) > 1 {
		return nil, problem.New(problem.Invalid, "the sheets %s could each be meant; choose one, as with %s",
			listed(fitting), w.in.setting("sheet", fitting[0]))
	}
	return best, nil
}

// table finds a sheet's header. An empty sheet has no table.
func (w *workbook) table(s sheet) (_ *table, score int, _ error) {
	var head []row
	size := 0
	read, err := w.rows(s, func(r *row, _ int64) error {
		if head, size = append(head, r.clone()), size+r.size; len(head) == headRows || size > headSize {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, 0, err
	} else if w.searched += read; w.searched > mostGrowth*w.in.limits.Body {
		return nil, 0, w.in.unpacksTooLarge("the workbook", mostGrowth*w.in.limits.Body)
	} else if len(head) == 0 {
		return nil, 0, nil
	}
	// A sheet does not store the empty cells at the end of a row.
	width := len(slices.MaxFunc(head, func(a, b row) int { return len(a.cells) - len(b.cells) }).cells)
	for i := range head {
		head[i].padTo(width)
	}
	index, score := w.in.findHeader(head)
	t := &table{header: headerAt(head, index), unit: "row"}
	t.adapter = func(_ int, kind record.Kind) func(tableCell) tableCell {
		if kind.Question() == record.DateOrder {
			return w.dateOfSerial
		}
		return nil
	}
	t.blocks = func(_ context.Context, yield func(block) error) error { return w.blocks(s, t, yield) }
	return t, score, t.checkAbove(head[:index])
}

func (r *row) padTo(width int) {
	for len(r.cells) < width {
		r.cells = append(r.cells, tableCell{form: written})
	}
}

func (w *workbook) blocks(s sheet, t *table, yield func(block) error) error {
	var held heldRows
	most, below := min(mostRows(w.in.columns, t.names), partRows/4), false // sheets are slow to read, and progress should show
	_, err := w.rows(s, func(r *row, done int64) error {
		if !below {
			below = r.line == t.line
			return nil
		}
		r.padTo(t.width)
		for _, cell := range r.cells {
			held.add(cell)
		}
		if held.endRow(r.line); held.isFull(most) {
			return yield(held.take(done))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return yield(held.take(w.in.Content.Size()))
}

// readContents reads all but the sheets' rows.
func (w *workbook) readContents() error {
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	var relations struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	err := w.unmarshal(workbookPart, &book)
	if err == nil {
		err = w.unmarshal("xl/_rels/workbook.xml.rels", &relations)
	}
	const mostSheets = 4096
	if len(book.Sheets) > mostSheets {
		return problem.New(problem.Unsupported, "the workbook has more than %d sheets; save the one with the records by itself", mostSheets)
	}
	parts, seen := map[string]string{}, map[string]bool{}
	for _, relation := range relations.All {
		part, absolute := strings.CutPrefix(relation.Target, "/")
		if !absolute {
			part = path.Join("xl", part)
		}
		switch kind := path.Base(relation.Type); {
		case err != nil:
		case kind == "worksheet":
			parts[relation.ID] = part
		case seen[kind]: // a workbook has one of each
		case kind == "styles":
			seen[kind], err = true, w.readStyles(part)
		case kind == "sharedStrings":
			if seen[kind] = true; partOf(w.archive, part) != nil {
				err = w.readSharedStrings(part)
			}
		}
	}
	for _, s := range book.Sheets {
		if parts[s.ID] != "" {
			w.sheets = append(w.sheets, sheet{s.Name, parts[s.ID], s.State != "" && s.State != "visible"})
		}
	}
	w.from1904 = book.Properties.Date1904
	return err
}

func (w *workbook) unmarshal(part string, into any) error {
	const mostDescription = 32 << 20
	p, err := w.open(part, mostDescription)
	if err != nil {
		return err
	}
	defer p.close()
	p.most = mostDescription
	return damaged(xml.NewTokenDecoder(&fewElements{from: p.tokens}).Decode(into))
}

// fewElements bounds a description, each of whose elements takes far more in memory than in the file.
type fewElements struct {
	from  *xml.Decoder
	count int
}

func (f *fewElements) Token() (xml.Token, error) {
	const mostElements = 1_000_000
	token, err := f.from.RawToken()
	if _, starts := token.(xml.StartElement); starts {
		if f.count++; f.count > mostElements {
			return nil, problem.New(problem.Unsupported, "the workbook has over a million names or styles; save its sheet as CSV")
		}
	}
	return token, err
}
