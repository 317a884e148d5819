package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

// Reconvert appends a row of the schema from as a row of the layout's schema. What was converted carries over, and what
// is in _rest is read as if it had just arrived. edits has what an operator typed, by the name of a field or _mode. The
// error is about the edits, and leaves the builder unusable.
func (l *Layout) Reconvert(to *record.Builder, from record.Schema, row []record.Value, edits map[string]string) error {
	rest := splitRest(row)
	spellings := l.matchAgain(rest)
	d := l.decoder(objectOf(rest.asSent), true)
	defer d.release()
	d.startRecord()
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		if err := d.edit(name, edits[name]); err != nil {
			return err
		}
	}
	for _, value := range append(d.carryOver(from, row), rest.converted...) {
		d.adopt(value)
	}
	if err := d.collect(jx.DecodeBytes(d.input)); err != nil {
		return err
	}
	if rest.spelled != nil {
		d.spellAgain(spellings)
	}
	d.keepUnaligned(rest.unaligned)
	d.readMode(cmp.Or(record.Mode(row[record.ModeColumn].Text), record.After))
	d.convert(to)
	if slices.ContainsFunc(d.cells, func(c cell) bool { return c.origin == edited && c.refused && c.hasValue() }) {
		return problem.New(problem.Invalid, "%s", d.failure.reason)
	}
	if d.mode == record.Before && row[record.PairedColumn].Text == "true" {
		to.SetInt(record.PairedColumn, 1)
	}
	to.EndRow()
	return nil
}

func (d *decoder) edit(name, typed string) error {
	slot, ok := d.slotByName[strings.ToLower(name)]
	if !ok {
		known := append(d.schema.Fields.Names(), modeKey)
		return problem.New(problem.Invalid, "the record has no field %q%s", name, problem.Suggest(name, known))
	}
	raw := []byte(strings.TrimSpace(typed))
	switch {
	case !utf8.ValidString(typed):
		return problem.New(problem.Invalid, "the value for field %q is not UTF-8 text", name)
	case typed == "null":
	case slot == d.oldKeySlot:
		return problem.New(problem.Invalid, "%s can only be set to null; set one of its fields as %[1]s.%s",
			oldKeyKey, d.schema.Key[0].Name)
	case d.slots[slot].kind != record.JSON:
		raw = quote(typed)
	case !json.Valid(raw):
		return problem.New(problem.Invalid, "the value for field %q is not valid JSON", name)
	}
	d.cells[slot] = cell{raw: raw, origin: edited}
	if d.slots[slot].path == d.slots[d.letterSlot].path {
		d.cells[d.letterSlot] = d.cells[slot]
	}
	if slot == d.oldKeySlot {
		for i := range d.keySlots {
			d.cells[len(d.schema.Fields)+i] = cell{origin: edited}
		}
	}
	return nil
}

// carryOver fills the cells of the fields that are still there, and gives the other values by name.
func (d *decoder) carryOver(from record.Schema, row []record.Value) (others []pair) {
	for i, field := range from.Fields {
		value := row[record.FirstFieldColumn+i]
		slot, exists := d.slotByID[field.ID]
		switch {
		case !exists && value.Set:
			others = append(others, newPair(field.Name, carriedJSON(value, field.Type)))
		case !exists || d.cells[slot].origin == edited:
		case value.Set && field.Type.Kind == record.JSON && d.slots[slot].kind == record.Text &&
			isContainer([]byte(value.Text)) && d.slots[slot].masking != maskedInside:
			d.cells[slot] = cell{raw: quote(value.Text), origin: converted}
		case value.Set && field.Type.Kind == record.Text && d.files != nil:
			// Nobody has asked what such a text means as a number or a date.
			d.cells[slot] = cell{raw: quote(value.Text), origin: converted, spelling: spelling{form: written}}
		case value.Set:
			d.cells[slot] = d.convertedCell(slot, carriedJSON(value, field.Type))
		case record.Lacks(row, field):
			d.cells[slot].origin = absent
		default:
			d.cells[slot].origin = cleared
		}
	}
	for i, field := range from.Key {
		name := field.Name
		if slot, exists := d.slotByID[field.ID]; exists {
			name = d.slots[slot].name
		}
		if value := row[from.OldKeyColumn(i)]; value.Set {
			others = append(others, newPair(oldKeyKey+"."+name, carriedJSON(value, field.Type)))
		}
	}
	return others
}

// adopt gives a value in its standard form to the field of its name, or keeps it for _rest.
func (d *decoder) adopt(value pair) {
	slot, exists := d.slotByName[strings.ToLower(value.name)]
	switch {
	case exists && d.cells[slot].origin == edited:
	case exists && d.cells[slot].raw == nil && slot < d.modeSlot:
		d.cells[slot] = d.convertedCell(slot, value.raw)
	case d.masks.at(value.name) != project.Drop:
		value.raw = d.appendMasked(nil, value.name, value.raw)
		d.converted = append(d.converted, value)
	}
}

// convertedCell holds a value that has been in a column. A text may have come from a table, so one that can be read in
// two ways is not taken for the standard form.
func (d *decoder) convertedCell(slot int, raw []byte) cell {
	c := cell{raw: raw, origin: converted}
	if kind := d.slots[slot].kind; c.isString() && kind != record.Text && kind != record.JSON && kind != record.Bytes {
		text, _ := c.text(&d.text)
		if _, tells := record.Respell(&d.respelled, text, kind, record.Open); tells == record.Either && len(text) > 0 {
			c.spelling.form = written
		}
	}
	return c
}

// carriedJSON writes a decimal as a number, which tells it from such a text.
func carriedJSON(value record.Value, t record.Type) []byte {
	if t.Kind == record.Decimal {
		return []byte(value.Text)
	}
	return standardJSON(value, t)
}

func standardJSON(value record.Value, t record.Type) []byte {
	var to jx.Encoder
	value.EncodeJSON(&to, t)
	return bytes.TrimSpace(to.Bytes())
}
