package format

import (
	"errors"
	"strings"

	"freshet/internal/project"
	"freshet/internal/record"
)

// form says how a value is written.
type form uint8

const (
	literal form = iota // as JSON
	written             // as people write it into a table
	typed               // as text in the standard form, because the file knows its type
)

// answers settle the questions of notation for one column. Either means that the file does not settle one.
type answers [record.Questions + 1]record.Answer

// spelling is how to read a value of a table. It stays with a value in _rest, where the rest of its column is gone.
type spelling struct {
	form    form
	answers answers
}

// The letters for a spelling in _rest: for each question those of Usual, Other and Either.
const (
	answerLetters = ".,?" + "dm/" + "nx_"
	typedLetter   = 't'
)

func (s spelling) appendJSON(to []byte) []byte {
	if to = append(to, '"'); s.form == typed {
		return append(to, typedLetter, '"')
	}
	for question, answer := range s.answers {
		if answer != record.Open {
			to = append(to, answerLetters[3*question+int(answer-record.Usual)])
		}
	}
	return append(to, '"')
}

func spellingFrom(raw []byte) spelling {
	s := spelling{form: written}
	for _, letter := range raw {
		if i := strings.IndexByte(answerLetters, letter); i >= 0 {
			s.answers[i/3] = record.Usual + record.Answer(i%3)
		} else if letter == typedLetter {
			s.form = typed
		}
	}
	return s
}

func decimalAnswer(reading project.Reading) record.Answer {
	switch reading.Decimal {
	case '.':
		return record.Usual
	case ',':
		return record.Other
	default:
		return record.Open
	}
}

var (
	errAmbiguous = [...]error{
		record.DecimalMark: errors.New("may have a decimal mark or a mark between thousands; " +
			"write it so that it is clear, as in 1234 or 1.2340"),
		record.DateOrder: errors.New("may have the day or the month first; give the field a format, or write it as 2026-12-31"),
	}
	errContrary = [...][record.Answers]error{
		record.DecimalMark: {
			record.Usual: errors.New("is not written with a decimal point, as its column is"),
			record.Other: errors.New("is not written with a decimal comma, as its column is"),
		},
		record.DateOrder: {
			record.Usual: errors.New("does not have the day first, as its column has"),
			record.Other: errors.New("does not have the month first, as its column has"),
		},
	}
)

// setWritten converts a value as people write it, by its column's answers.
func (d *decoder) setWritten(to *record.Builder, column int, s *slot, c *cell, text []byte) error {
	question := s.kind.Question()
	answer := c.spelling.answers[question]
	if d.staged && question == record.DecimalMark && answer != record.Usual && answer != record.Other {
		answer = d.decimalSetting()
	}
	standard, tells := record.Respell(&d.respelled, text, s.kind, answer)
	if c.origin == edited && (tells != record.Either || answer != record.Other) &&
		to.Convert(column, text, &s.standard, false) == nil {
		return nil
	}
	switch {
	case len(standard) == 0 && tells == record.Open:
		return nil
	case s.notation.Pattern != nil && (c.origin != converted || string(standard) != string(text)):
		return to.Convert(column, text, &s.notation, false)
	case tells == record.Either || tells != record.Open && tells != answer:
		c.tells, d.telling = tells, true
		if err := d.checkAnswer(question, tells, answer, c); err != nil || len(standard) == 0 {
			return err
		}
	}
	return to.Convert(column, standard, &s.standard, d.negates(s, c))
}

// checkAnswer refuses a value that its column leaves ambiguous, or that goes against it.
func (d *decoder) checkAnswer(question record.Question, tells, answer record.Answer, c *cell) error {
	settled, isNumber := answer == record.Usual || answer == record.Other, question == record.DecimalMark
	switch {
	case question == record.BlankBoolean:
		return nil
	case tells == record.Either && c.origin == edited && isNumber: // an operator may mean the file's notation or ours
		return errAmbiguous[question]
	case tells == record.Either && !settled, tells == record.Presumed && answer == record.Either:
		return errAmbiguous[question]
	case tells.IsAmbiguous() || !settled || c.origin == edited:
		return nil
	case d.staged && isNumber && tells == d.decimalSetting(): // the setting has been mended
		return nil
	default:
		return errContrary[question][answer]
	}
}

func (l *Layout) decimalSetting() record.Answer {
	if l.files == nil {
		return record.Open
	}
	return decimalAnswer(l.files.Reading)
}

// matchAgain gives the values of a table's row the keys that today's fields and masks have for their columns, and
// returns their spellings.
func (l *Layout) matchAgain(rest restParts) []pair {
	if rest.spelled == nil {
		return nil
	}
	spellings := pairsOf(rest.spelled)
	for _, list := range [][]pair{rest.asSent, spellings} {
		for i, p := range list {
			if path, known := l.headings[loose(p.name)]; known && l.places.find([]byte(p.name)) == nil {
				list[i].name, list[i].key = path, sendersKey(quote(path))
			}
		}
	}
	return spellings
}

// spellAgain tells the cells of a staged row how they are written.
func (d *decoder) spellAgain(spellings []pair) {
	tell := func(to *place, s spelling) {
		for _, slot := range to.slots {
			// An edit is in the standard form where it can be, whatever the file had.
			if c := &d.cells[slot]; c.origin == edited && c.hasValue() || c.origin == sent && (c.isString() || !c.hasValue()) {
				c.spelling = s
			}
		}
	}
	for i := 0; i < len(d.members); i = d.members[i].end {
		if m := &d.members[i]; m.place != nil {
			tell(m.place, spelling{form: written})
		}
	}
	for _, p := range spellings {
		if found := d.places.find([]byte(p.name)); found != nil {
			tell(found, spellingFrom(p.raw))
		}
	}
	d.spelled = func(to []byte) []byte {
		for _, p := range spellings {
			to = append(appendKey(to, p.key), p.raw...)
		}
		return to
	}
}
