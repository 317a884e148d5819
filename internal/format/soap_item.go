package format

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/record"
)

// itemReader writes each item of a SOAP message as a JSON object, which takes the way of any record.
type itemReader struct {
	bodyReader
	xml    *xmlReader
	top    tag
	known  int // the tags that are remembered
	object []byte
	start  int   // of the item in the message
	badly  []int // the json fields whose text in this item is no JSON
	room   []byte
	in     jx.Decoder
	quoter jx.Writer // appendQuoted would allocate one for each value
}

// tag is what an element means at its place in an item.
type tag struct {
	path     string
	key      []byte      // as JSON
	slots    []int       // that read it
	kind     record.Kind // as which it is read; text if it is to stay as it is
	optional bool        // a blank is none, even if it stays as it is
	opens    bool        // JSON in its text is looked into
	children map[string]*tag
}

func (l *Layout) newItemReader(x *xmlReader, size int) *itemReader {
	body := bodyReader{decoder: l.decoder(nil, false), unread: size, most: mostGrowth * l.limits.Body, growth: growth{body: size}}
	return &itemReader{bodyReader: body, xml: x}
}

func (r *itemReader) read(item *element) error {
	if !item.is("item") {
		return problem.New(problem.Invalid, "DATA has %s; each record has to be an item", item)
	} else if err := refuseAttributes(item); err != nil {
		return err
	}
	r.object, r.badly, r.start = append(r.object[:0], '{'), r.badly[:0], r.xml.input.Offset()
	if err := r.xml.each(item, func(field *element) error { return r.member(&r.top, field, 1) }); err != nil {
		return err
	}
	r.object = append(r.object, '}')
	r.input, r.spelled = r.object, nil
	r.in.ResetBytes(r.object)
	r.startRecord()
	if err := r.collect(&r.in); err != nil {
		return err
	}
	for _, slot := range r.badly {
		r.cells[slot].spelling.form, r.spelled = written, r.spellRefused
	}
	r.readMode(record.After)
	if err := r.openRow(); err != nil {
		return err
	}
	r.convert(r.part)
	r.count(r.xml.input.Offset() - r.start + len(item.name))
	return nil
}

// refuseAttributes lets those pass that are about XML itself. Any other would be a value that is lost.
func refuseAttributes(e *element) error {
	for _, a := range e.attributes {
		if bytes.IndexByte(a.name, ':') < 0 && string(a.name) != "xmlns" {
			return problem.New(problem.Invalid, "%s has the attribute %q; send each value as an element", e, problem.Excerpt(string(a.name)))
		}
	}
	return nil
}

func (r *itemReader) member(parent *tag, e *element, depth int) error {
	t := r.tagOf(parent, localName(e.name))
	r.object = appendKey(r.object, t.key)
	return r.value(t, e, depth)
}

// value writes what an element holds. Elements in it make an object, or an array if they are items.
func (r *itemReader) value(t *tag, e *element, depth int) error {
	if depth > r.limits.Nesting {
		return tooDeep(r.limits)
	} else if int64(len(r.object)) > r.limits.Record {
		return tooLarge(r.limits)
	} else if err := refuseAttributes(e); err != nil {
		return err
	}
	var first element
	switch nested, err := r.xml.next(e, &first); {
	case err != nil:
		return err
	case !nested:
		r.leaf(t, e.has("nil") && len(r.xml.text) == 0)
		return nil
	case len(bytes.TrimSpace(r.xml.text)) > 0:
		return strayText(e)
	}
	return r.nested(t, *e, first, depth+1)
}

// nested takes copies, so that the elements of a flat item need no memory of their own.
func (r *itemReader) nested(t *tag, parent, first element, depth int) error {
	brackets, visit := "{}", func(e *element) error { return r.member(t, e, depth) }
	if first.is("item") && r.places.find([]byte(t.path+".item")) == nil && r.masks.at(t.path+".item") == "" {
		entry := *t
		entry.slots, entry.kind, entry.optional = nil, record.Text, false
		brackets, visit = "[]", func(e *element) error {
			if !e.is("item") {
				return problem.New(problem.Invalid, "%s has both items and %s; a list can have only items", &parent, e)
			} else if r.object[len(r.object)-1] != '[' {
				r.object = append(r.object, ',')
			}
			return r.value(&entry, e, depth)
		}
	}
	r.object = append(r.object, brackets[0])
	err := visit(&first)
	if err == nil {
		err = r.xml.each(&parent, visit)
	}
	r.object = append(r.object, brackets[1])
	return err
}

func (r *itemReader) leaf(t *tag, isNil bool) {
	text := r.xml.text
	trimmed := bytes.TrimSpace(text)
	switch {
	case isNil || t.optional && len(trimmed) == 0:
		r.object = append(r.object, null...)
		return
	case (t.kind == record.JSON || t.opens && len(trimmed) > 0 && isContainer(trimmed)) && r.fitsJSON(trimmed):
		r.object = append(r.object, trimmed...)
		return
	case t.kind == record.JSON:
		r.badly = append(r.badly, t.slots...)
	case t.kind == record.Date && len(trimmed) > len("2026-12-31") && dayWithZone.Match(trimmed):
		text = trimmed[:len("2026-12-31")]
	case t.kind != record.Text:
		if text = FromSAP(&r.room, text, t.kind); text == nil {
			r.object = append(r.object, null...)
			return
		}
	}
	r.quoter.Buf = r.object
	r.quoter.ByteStr(text)
	r.object = r.quoter.Buf
}

// dayWithZone is how Java writes an xsd:date.
var dayWithZone = regexp.MustCompile(`^\d{4}-\d\d-\d\d(Z|[+-]\d\d:\d\d)$`)

func (r *itemReader) tagOf(parent *tag, name []byte) *tag {
	if t := parent.children[string(name)]; t != nil {
		return t
	}
	prefix := parent.path
	if parent != &r.top {
		prefix += "."
	}
	key := string(name)
	if r.places.find([]byte(prefix+key)) == nil && r.masks.at(prefix+key) == "" {
		key = fromElementName(key)
	}
	t := &tag{path: prefix + key, key: quote(key), kind: record.Text, opens: r.masks.at(prefix+key) == maskedInside}
	if to := r.places.find([]byte(t.path)); to != nil {
		if t.slots, t.opens = to.slots, t.opens || len(to.inside) > 0; len(to.slots) > 0 {
			s := &r.slots[to.slots[0]]
			t.optional = s.kind != record.Text && s.kind != record.Boolean
			if s.kind != 0 && s.notation.Pattern == nil && !slices.ContainsFunc(to.slots, func(i int) bool { return r.slots[i].kind != s.kind }) {
				t.kind = s.kind
			}
		}
	}
	if r.known++; r.known <= 2*r.limits.Fields { // a sender may make up new names without end
		if parent.children == nil {
			parent.children = map[string]*tag{}
		}
		parent.children[string(name)] = t
	}
	return t
}

var escapeInName = regexp.MustCompile(`_--[0-9A-Fa-f]{2}|_-`)

// fromElementName is the reverse of ElementName.
func fromElementName(name string) string {
	return strings.ToValidUTF8(escapeInName.ReplaceAllStringFunc(name, func(escape string) string {
		if code, err := hex.DecodeString(strings.TrimPrefix(escape, "_--")); err == nil {
			return string(code)
		}
		return "/"
	}), "\ufffd")
}

// ElementName writes a field's path as SAP does in XML: _- for a slash, and _--XX for any other byte that a name
// cannot have.
func ElementName(path string) string {
	var name strings.Builder
	last := '_' // what cannot follow it cannot start a name either
	for i, c := range path {
		switch {
		case c == '/':
			name.WriteString("_-")
		case c == '_' || unicode.IsLetter(c) && (c < 0x80 || c >= 0xc0 && c <= 0xff),
			i > 0 && (c == '.' || c >= '0' && c <= '9'), c == '-' && last != '_' && last != '/':
			name.WriteRune(c)
		default:
			for _, b := range []byte(string(c)) {
				fmt.Fprintf(&name, "_--%02X", b)
			}
		}
		last = c
	}
	return name.String()
}

// Element is a child that an item can have.
type Element struct {
	Name string
	Kind record.Kind
}

// Elements lists those that mean something to the source.
func (l *Layout) Elements() (elements []Element) {
	seen := map[string]bool{"": true, oldKeyKey: true}
	for _, s := range l.slots {
		if kind := s.kind; !seen[s.path] {
			if kind == 0 || s.notation.Pattern != nil {
				kind = record.Text
			}
			seen[s.path], elements = true, append(elements, Element{ElementName(s.path), kind})
		}
	}
	return elements
}
