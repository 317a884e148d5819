package format

import (
	"bytes"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

// Our own keys in _rest. A sender's key of the same name is kept in another spelling.
const (
	// convertedKey is for values that have been in a column. They go by their field's name and are in the standard
	// form, so the source's from, format and negated do not apply to them.
	convertedKey = `"__converted"`
	// spelledKey says that the record was a row of a table, and how the values that need it are spelled.
	spelledKey = `"__spelled"`
	// unalignedKey is for a row whose cells could not be matched with the header.
	unalignedKey = `"__unaligned"`
)

const mostUndeclared = 100

// tally counts the records that have an undeclared field.
type tally struct{ records, last int64 }

// keepRest sets _rest.
func (d *decoder) keepRest(to *record.Builder) {
	if d.failure.reason == "" && d.converted == nil && d.allUsed() {
		return
	}
	d.path = d.path[:0]
	rest := d.appendMembers(append(d.out[:0], '{'), 0, len(d.members), false)
	for slot, c := range d.cells {
		if c.refused && c.origin != sent {
			d.converted = append(d.converted, newPair(d.slots[slot].name, d.appendRefused(nil, slot, c.raw)))
		} else if c.refused && c.direct {
			rest = d.appendRefused(appendKey(rest, sendersKey(quote(d.slots[slot].path))), slot, c.json())
		}
	}
	if d.spelled != nil && len(rest) > len("{") {
		rest = append(d.spelled(append(appendKey(rest, []byte(spelledKey)), '{')), '}')
	}
	if d.unaligned != nil {
		rest = append(appendKey(rest, []byte(unalignedKey)), marshal(d.unaligned)...)
	}
	if len(d.converted) > 0 {
		rest = append(appendKey(rest, []byte(convertedKey)), objectOf(d.converted)...)
	}
	if d.out = append(rest, '}'); len(d.out) > len("{}") {
		to.SetBytes(record.RestColumn, d.out)
	}
}

func (d *decoder) allUsed() bool {
	for i := range d.members {
		if !d.members[i].used {
			return false
		}
	}
	return true
}

// appendMembers writes those members of one object that no column holds. If a cell has taken the whole object, nothing
// in it counts as undeclared.
func (d *decoder) appendMembers(to []byte, first, end int, taken bool) []byte {
	prefix := len(d.path)
	for i := first; i < end; i = d.members[i].end {
		m := &d.members[i]
		d.path = append(d.path[:prefix], m.key...)
		switch slot := d.refusedBy(m); {
		case slot >= 0:
			to = d.appendRefused(d.appendKeyOf(to, m), slot, m.raw)
		case m.place != nil && len(m.place.inside) > 0 && m.raw[0] == '{':
			d.path = append(d.path, '.')
			object := d.appendMembers(append(d.appendKeyOf(to, m), '{'), i+1, m.end, taken || m.used)
			if object[len(object)-1] != '{' {
				to = append(object, '}')
			}
		case m.used || taken:
		case len(d.masks) == 0:
			d.countUndeclared()
			to = append(d.appendKeyOf(to, m), m.raw...)
		case d.masks.at(string(d.path)) != project.Drop:
			d.countUndeclared()
			to = d.appendMasked(d.appendKeyOf(to, m), string(d.path), m.raw)
		}
	}
	return to
}

// refusedBy gives a slot that did not take the member, or -1.
func (d *decoder) refusedBy(m *member) int {
	if m.place != nil {
		for _, slot := range m.place.slots {
			if c := &d.cells[slot]; c.refused && c.origin == sent {
				return slot
			}
		}
	}
	return -1
}

func (d *decoder) appendKeyOf(to []byte, m *member) []byte {
	return appendKey(to, sendersKey(keyBefore(d.input, m.raw)))
}

func sendersKey(key []byte) []byte {
	if string(key) == convertedKey || string(key) == spelledKey || string(key) == unalignedKey {
		return append([]byte(`"\u005f`), key[len(`"_`):]...)
	}
	return key
}

// countUndeclared counts the field at d.path, once for each record.
func (d *decoder) countUndeclared() {
	const longName = 200
	name := d.path
	if len(name) > longName || bytes.IndexByte(name, 0) >= 0 {
		name = []byte(printable(problem.Excerpt(string(name))))
	}
	count := d.undeclared[string(name)]
	if count == nil {
		if d.staged || len(d.undeclared) == mostUndeclared {
			return
		}
		count = &tally{}
		d.undeclared[string(name)] = count
	}
	if count.last != d.records {
		count.records, count.last = count.records+1, d.records
	}
}

// printable spells out NUL, which PostgreSQL cannot store.
func printable(text string) string { return strings.ReplaceAll(text, "\x00", `\u0000`) }

// restParts is a row's _rest, taken apart.
type restParts struct {
	asSent, converted []pair
	spelled           []byte // nil unless the record was a row of a table
	unaligned         *unaligned
}

func splitRest(row []record.Value) (rest restParts) {
	for _, p := range pairsOf([]byte(row[record.RestColumn].Text)) {
		switch string(p.key) {
		case convertedKey:
			rest.converted = pairsOf(p.raw)
		case spelledKey:
			rest.spelled = p.raw
		case unalignedKey:
			rest.unaligned = unalignedFrom(p.raw)
		default:
			rest.asSent = append(rest.asSent, p)
		}
	}
	return rest
}
