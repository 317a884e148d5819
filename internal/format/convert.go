package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

var (
	errTwice     = errors.New("is one of several values that the record gives for it")
	errContainer = errors.New("is an object or array, which only a json field can hold")
	errSurrogate = errors.New(`has half of a surrogate pair (\uD800 to \uDFFF), which is not a character`)
	errNotString = errors.New("is not a string in base64")
	errNotJSON   = errors.New("is not valid JSON")
	errNotUTF8   = errors.New("is not UTF-8 text; declare the field as bytes")
	errOldKey    = errors.New(`is not an object of key fields, as in {"id": 1}`)
)

// failure is the first thing that is wrong with a record.
type failure struct {
	reason, field string
	value         record.Value
}

// refuse sends a cell's value to _rest.
func (d *decoder) refuse(slot int, cause error) {
	c := &d.cells[slot]
	c.refused = true
	if d.failure.reason != "" && c.origin != edited {
		return
	}
	text, _ := textOf(d.appendRefused(nil, slot, c.json()), &d.text)
	name, value := d.slots[slot].name, problem.Excerpt(string(text))
	d.failure = failure{
		reason: fmt.Sprintf("field %q does not convert: %q %v", name, value, cause),
		field:  name,
		value:  record.Value{Text: printable(value), Set: true},
	}
}

// readMode sets d.mode, to none if it is unreadable.
func (d *decoder) readMode(otherwise record.Mode) {
	slot, parse := d.modeSlot, record.ParseMode
	if c := &d.cells[slot]; !c.hasValue() && !c.twice && c.origin != edited {
		slot, parse = d.letterSlot, record.ParseModeLetter
	}
	var err error
	switch c := &d.cells[slot]; {
	case c.twice:
		d.mode, err = "", errTwice
	case c.hasValue():
		text, _ := c.text(&d.text)
		d.mode, err = parse(string(text))
	case c.origin == edited:
		d.mode = record.After
	default:
		d.mode = otherwise
	}
	if err != nil {
		d.refuse(slot, err)
	}
}

// convert sets all columns of the current row but _paired.
func (d *decoder) convert(to *record.Builder) {
	if d.mode != record.After && d.mode != "" {
		to.SetText(record.ModeColumn, string(d.mode))
	}
	marks := d.out[:0]
	for slot := range d.schema.Fields {
		if c := &d.cells[slot]; c.raw == nil && d.isAbsent(slot) {
			marks = append(marks, d.slots[slot].absentMark...)
		} else {
			d.convertCell(to, slot)
		}
	}
	if d.out = marks; len(marks) > 0 {
		to.SetBytes(record.AbsentColumn, marks)
	}
	d.convertOldKey(to)
	d.keepRest(to)
	if d.failure.reason != "" {
		to.SetText(record.ReasonColumn, d.failure.reason)
		to.SetText(record.FieldColumn, d.failure.field)
		if d.failure.value.Set {
			to.SetText(record.ValueColumn, d.failure.value.Text)
		}
	}
}

func (d *decoder) isAbsent(slot int) bool {
	s, origin := &d.slots[slot], d.cells[slot].origin
	return (origin == absent || origin == leftOut && d.partial) && !s.key && s.masking != project.Drop &&
		d.mode != record.New && d.mode != record.Delete && d.mode != record.Reverse
}

func (d *decoder) convertCell(to *record.Builder, slot int) {
	s, c := &d.slots[slot], &d.cells[slot]
	switch {
	case s.masking == project.Drop || to.IsSet(record.FirstFieldColumn+slot): // a table sets its plain values ahead
		return
	case c.twice:
		d.refuse(slot, errTwice)
	case !c.hasValue() && (s.kind != record.Boolean || c.spelling.form != written):
	case s.negated && d.mode == "" && c.origin == sent:
		c.refused = true // its sign is not known until the mode is
	default:
		if err := d.set(to, record.FirstFieldColumn+slot, s, c); err != nil {
			d.refuse(slot, err)
		}
	}
	if s.required && !to.IsSet(record.FirstFieldColumn+slot) && d.failure.reason == "" &&
		(s.key || d.mode != record.Delete) {
		reason := fmt.Sprintf("field %q is required: the record has no value for it", s.name)
		d.failure = failure{reason: reason, field: s.name}
	}
}

func (d *decoder) set(to *record.Builder, column int, s *slot, c *cell) error {
	switch {
	case c.garbled:
		return errNotUTF8
	case s.kind == record.JSON:
		return d.setJSON(to, column, c)
	case c.bare:
	case isNull(c.raw):
		return d.setWritten(to, column, s, c, nil)
	case isContainer(c.raw):
		return errContainer
	case s.kind == record.Bytes && c.raw[0] != '"':
		return errNotString
	}
	text, exact := c.text(&d.text)
	switch {
	case hides(s.masking):
		d.hidden = d.appendHidden(d.hidden[:0], s.masking, s.notation.Pad(text), d.staged && c.origin != edited)
		to.SetBytes(column, d.hidden)
		return nil
	case !exact:
		return errSurrogate
	case c.spelling.form == written && s.kind != record.Text && s.kind != record.Bytes:
		return d.setWritten(to, column, s, c, text)
	case c.origin == sent && c.spelling.form != typed:
		return to.Convert(column, text, &s.notation, d.negates(s, c))
	}
	err := to.Convert(column, text, &s.standard, d.negates(s, c))
	if err != nil && c.origin == edited {
		err = to.Convert(column, text, &s.notation, false)
	}
	return err
}

func (d *decoder) negates(s *slot, c *cell) bool {
	return s.negated && c.origin == sent && d.mode.CarriesOldValues()
}

// setJSON takes a table's text for the JSON that it spells, since a cell has no other way to hold any.
func (d *decoder) setJSON(to *record.Builder, column int, c *cell) error {
	var value []byte
	if c.spelling.form == written && c.isString() && c.origin == sent {
		text, _ := c.text(&d.text)
		switch value = bytes.TrimSpace(text); {
		case len(value) == 0:
			return nil
		case deeperThan(value, d.limits.Nesting-1):
			return fmt.Errorf("is nested more than %d deep; flatten it, or raise limits.nesting", d.limits.Nesting)
		case !jx.Valid(value):
			return errNotJSON
		}
	} else {
		value = c.json()
	}
	if hasLoneSurrogate(value) {
		return errSurrogate
	}
	to.SetBytes(column, value)
	return nil
}

func (d *decoder) convertOldKey(to *record.Builder) {
	first, whole := len(d.schema.Fields), &d.cells[d.oldKeySlot]
	parts := d.cells[first : first+len(d.keySlots)]
	switch {
	case whole.twice:
		d.refuse(d.oldKeySlot, errTwice)
		return
	case whole.hasValue() && !d.holdsOnlyKeyFields(whole.raw):
		d.refuse(d.oldKeySlot, errOldKey)
		return
	case !whole.hasValue() && !slices.ContainsFunc(parts, func(c cell) bool { return c.raw != nil }):
		return
	}
	for i, slot := range d.keySlots {
		if parts[i].raw != nil {
			d.convertCell(to, first+i)
			// A null has to stay in _rest, or the next conversion would take it for left out.
			parts[i].refused = !to.IsSet(record.FirstFieldColumn + first + i)
		} else if to.IsSet(record.FirstFieldColumn + slot) {
			_ = d.set(to, record.FirstFieldColumn+first+i, &d.slots[slot], &d.cells[slot]) // it has just passed
		}
	}
}

// holdsOnlyKeyFields catches a misspelt field, with which the record would not move its row.
func (d *decoder) holdsOnlyKeyFields(oldKey []byte) bool {
	return oldKey[0] == '{' && !slices.ContainsFunc(pairsOf(oldKey), func(p pair) bool {
		return d.schema.Key.Index(p.name) < 0
	})
}
