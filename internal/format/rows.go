package format

import (
	"bytes"
	"errors"

	"github.com/go-faster/jx"

	"freshet/internal/record"
)

var null = []byte("null")

// rowReader converts the rows of one block. It hands most cells straight to their fields. The others it writes as a
// JSON object, which takes the way of any record.
type rowReader struct {
	bodyReader
	*matched
	answers []answers       // by column
	points  []record.Answer // by column: the most that a plain number may tell
	seen    findings
	row     *row
	object  []byte
	marked  []int // the undeclared columns whose value in this row needs its spelling
}

// decodedRows is a block's records, with the values that were ambiguous or went against their column.
type decodedRows struct {
	piece
	seen findings
	// undecided is set in place of the records if a value raised a question that its column has not answered yet.
	undecided *undecided
}

type undecided struct {
	column   int
	question record.Question
}

func (*undecided) Error() string { return "a column's notation is not decided yet" }

func (l *Layout) decodeRows(m *matched, known []answers, rows block) (decodedRows, error) {
	r := &rowReader{
		bodyReader: bodyReader{decoder: l.decoder(nil, false), unread: rows.size, most: anySize},
		matched:    m, answers: known, seen: findings{},
	}
	defer r.release()
	for _, column := range known {
		r.points = append(r.points, record.Open)
		if column[record.DecimalMark] == record.Usual {
			r.points[len(r.points)-1] = record.Usual
		}
	}
	r.spelled = r.appendSpellings
	err := rows.rows(func(next *row) error {
		if err := r.readRow(next); err != nil {
			return m.at(next.line, err)
		}
		return nil
	})
	if open, ok := errors.AsType[*undecided](err); ok {
		return decodedRows{undecided: open}, nil
	}
	return decodedRows{piece: r.finish(), seen: r.seen}, err
}

func (r *rowReader) readRow(next *row) error {
	if int64(next.size) > r.limits.Record {
		return tooLarge(r.limits)
	}
	aligned := r.aligns(next)
	for _, i := range r.adapted {
		if aligned && next.cells[i].text != nil {
			next.cells[i] = r.columns[i].adapt(next.cells[i])
		}
	}
	// Where no column can give a mode, the row can be opened at once, and most values go straight into it.
	early := aligned && !r.hasMode
	if early {
		r.mode = record.After
		if err := r.openRow(); err != nil {
			return err
		} else if r.setPlain(next.cells) {
			r.count(next.size)
			return nil
		}
	}
	r.startRecord()
	r.row, r.marked = next, r.marked[:0]
	if !aligned {
		r.keepUnaligned(r.unalignedRow(next))
	} else if err := r.collectRow(); err != nil {
		return err
	}
	if r.readMode(record.After); !early {
		if err := r.openRow(); err != nil {
			return err
		}
	}
	r.convert(r.part)
	r.count(next.size)
	return r.noteTelling()
}

// setPlain sets the values that are in the standard form, and reports whether that leaves nothing to do.
func (r *rowReader) setPlain(cells []tableCell) (done bool) {
	done = r.complete
	for i := range min(len(cells), len(r.columns)) {
		c, cell := &r.columns[i], &cells[i]
		switch {
		case c.plain == nil:
			done = done && c.optional && cell.isEmpty()
		case cell.text == nil:
			done = done && !c.plain.required &&
				(c.plain.kind != record.Boolean || r.answers[i][record.BlankBoolean] == record.Usual)
		case cell.form == written:
			done = r.part.SetPlain(record.FirstFieldColumn+c.slots[0], cell.text, &c.plain.standard, r.points[i]) && done
		default:
			done = (cell.form != literal || !isContainer(cell.text)) &&
				r.part.SetPlain(record.FirstFieldColumn+c.slots[0], cell.text, &c.plain.standard, record.Either) && done
		}
	}
	return done
}

// noteTelling keeps the values of the row that are ambiguous or go against their column.
func (r *rowReader) noteTelling() error {
	if !r.telling {
		return nil
	}
	for i := range r.columns {
		for _, slot := range r.columns[i].slots {
			if tells := r.cells[slot].tells; tells != record.Open {
				if err := r.note(i, r.slots[slot].kind.Question(), tells); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *rowReader) collectRow() error {
	r.object = append(r.object[:0], '{')
	columns := r.columns
	cells := r.row.cells[:min(len(r.row.cells), len(columns))]
	for i := range cells {
		c, value := &columns[i], &cells[i]
		switch {
		case c.optional && value.isEmpty():
		case c.direct && (value.form != literal || value.text == nil || !isContainer(value.text)):
			to := &r.cells[c.slots[0]]
			to.raw, to.origin, to.direct, to.bare = value.text, sent, true, value.form != literal
			to.spelling = spelling{value.form, r.answers[i]}
			if value.text == nil {
				to.raw, to.bare = null, false
			}
		default:
			if err := r.addMember(i, value); err != nil {
				return err
			}
		}
	}
	if len(r.object) == len("{") {
		return nil
	}
	r.object = append(r.object, '}')
	r.input = r.object
	if err := r.collect(jx.DecodeBytes(r.object)); err != nil {
		return err
	}
	for i, value := range cells {
		for _, slot := range columns[i].slots {
			if r.cells[slot].origin == sent {
				r.cells[slot].spelling = spelling{value.form, r.answers[i]}
			}
		}
	}
	return nil
}

func (r *rowReader) addMember(i int, value *tableCell) error {
	c := &r.columns[i]
	if c.opens && value.form == written {
		if text := bytes.TrimSpace(value.text); len(text) > 0 && isContainer(text) && jx.Valid(text) {
			*value = tableCell{text, literal}
		}
	}
	r.object = value.appendJSON(appendKey(r.object, c.key))
	if c.slots != nil {
		return nil
	}
	needed := value.form == typed
	for _, kind := range c.asks {
		if value.form != written || value.isEmpty() != (kind == record.Boolean) {
			continue
		}
		if _, tells := record.Respell(&r.respelled, value.text, kind, record.Open); tells.IsAmbiguous() {
			answer := r.answers[i][kind.Question()]
			if answer == record.Open {
				return &undecided{i, kind.Question()}
			}
			needed = needed || kind != record.Boolean || answer == record.Other
		}
	}
	if needed {
		r.marked = append(r.marked, i)
	}
	return nil
}

func (r *rowReader) note(column int, question record.Question, tells record.Answer) error {
	if r.answers[column][question] == record.Open {
		return &undecided{column, question}
	}
	if question == record.DecimalMark && tells == record.Either && r.points[column] == record.Usual {
		r.points[column] = record.Either // one such value is evidence enough
	}
	if question != record.BlankBoolean {
		r.seen.of(column, question).add(tells, r.row.line, r.row.cells[column].text)
	}
	return nil
}

func (r *rowReader) appendSpellings(to []byte) []byte {
	for i := range r.columns {
		for _, slot := range r.columns[i].slots {
			if r.cells[slot].refused {
				r.marked = append(r.marked, i)
				break
			}
		}
	}
	for _, i := range r.marked {
		to = spelling{r.row.cells[i].form, r.answers[i]}.appendJSON(appendKey(to, r.columns[i].key))
	}
	return to
}
