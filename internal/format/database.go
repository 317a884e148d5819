package format

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"freshet/internal/project"
	"freshet/internal/record"
)

// Row is a row of a database's table, or a change to one. Each value is text in the standard form, or the bytes of a
// bytes field. It is nil for NULL.
type Row struct {
	Mode   record.Mode
	Values [][]byte // by field
	Absent []bool   // by field; nil if the row has them all
	OldKey [][]byte // by field of the key; nil unless the row moves
	// Unknown is what the sender has said in place of a mode, if Mode is empty. It makes the record invalid.
	Unknown []byte
}

// AppendRow adds a row. Like any record, one that does not convert is added with the reason.
func (l *Layout) AppendRow(to *record.Builder, row *Row) {
	if row.Absent == nil && row.OldKey == nil && row.Unknown == nil && l.setRow(to, row) {
		if row.Mode != record.After {
			to.SetText(record.ModeColumn, string(row.Mode))
		}
	} else {
		l.convertRow(to, row)
	}
	to.EndRow()
}

// IsFull reports whether a builder has enough rows for a package.
func IsFull(part *record.Builder) bool { return part.Len() >= partRows || part.Size() >= partBytes }

// setRow is the short way. It reports false at the first value that needs more than converting.
func (l *Layout) setRow(to *record.Builder, row *Row) bool {
	if l.slots[l.letterSlot].name != "" {
		return false
	}
	for i, value := range row.Values {
		switch s := &l.slots[i]; {
		case value == nil && (s.key || s.required && row.Mode != record.Delete):
			return false
		case value == nil || s.masking == project.Drop:
		case s.masking != "":
			return false
		case s.kind == record.Bytes:
			to.SetBytes(record.FirstFieldColumn+i, value)
		case s.kind == record.JSON && l.fitsJSON(value):
			to.SetBytes(record.FirstFieldColumn+i, bytes.TrimSpace(value))
		case s.kind == record.JSON || s.kind == record.Text && !utf8.Valid(value):
			return false
		case to.Convert(record.FirstFieldColumn+i, value, &s.notation, s.negated && row.Mode.CarriesOldValues()) != nil:
			return false
		}
	}
	return true
}

func (l *Layout) fitsJSON(text []byte) bool {
	return utf8.Valid(text) && !deeperThan(text, l.limits.Nesting-1) && jx.Valid(text) && !hasLoneSurrogate(text)
}

func (l *Layout) convertRow(to *record.Builder, row *Row) {
	d := l.decoder(nil, false)
	defer d.release()
	d.startRecord()
	for i, value := range row.Values {
		if d.take(i, value); row.Absent != nil && row.Absent[i] {
			d.cells[i].origin = absent
		}
		if l.slots[i].path == l.slots[l.letterSlot].path {
			d.cells[l.letterSlot] = d.cells[i]
		}
	}
	for i, value := range row.OldKey {
		d.take(len(row.Values)+i, value)
	}
	if row.Unknown != nil {
		d.take(l.modeSlot, row.Unknown)
	}
	d.readMode(row.Mode)
	d.convert(to)
}

func (d *decoder) take(slot int, value []byte) {
	c := cell{raw: value, origin: sent, direct: true, bare: true}
	switch s := &d.slots[slot]; {
	case value == nil:
		c = cell{origin: cleared}
	case s.kind == record.Bytes:
		c = cell{raw: quote(base64.StdEncoding.EncodeToString(value)), origin: sent, direct: true}
	case s.kind == record.JSON:
		if c.spelling.form = written; !d.fitsJSON(value) {
			d.spelled = d.spellRefused
		}
		if !utf8.Valid(value) {
			c.raw, c.garbled = strconv.AppendQuoteToASCII([]byte("not UTF-8: "), string(value)), true
		}
	case !hides(s.masking) && !utf8.Valid(value):
		// With its bytes spelled out it would be text, and pass the next time.
		spelled := strconv.QuoteToASCII(string(value))
		c = cell{raw: append(append([]byte("["), quote(spelled[1:len(spelled)-1])...), ']'), origin: sent, direct: true, garbled: true}
	}
	d.cells[slot] = c
}

// spellRefused notes that the text of a json field is JSON. The next conversion would take it for a string, and pass it.
func (d *decoder) spellRefused(to []byte) []byte {
	for slot, c := range d.cells {
		if c.refused && d.slots[slot].kind != record.JSON {
			c.spelling.form = typed
		}
		if c.refused {
			to = c.spelling.appendJSON(appendKey(to, sendersKey(quote(d.slots[slot].path))))
		}
	}
	return to
}
