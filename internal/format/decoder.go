package format

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"

	"freshet/internal/record"
)

// decoder makes one row at a time, in three steps. collect lists the record's members and hands each to the cells that
// read it. convert turns the cells into columns; it has to wait, since the mode may come last. keepRest writes down
// the members that no column holds. Reconvert fills some cells beforehand, and then takes the same steps.
type decoder struct {
	*Layout
	staged bool   // the members come from a row's _rest
	input  []byte // of which the members are parts

	members   []member
	cells     []cell // by slot
	converted []pair // values in their standard form that no column holds
	size      int    // of the record, without the spaces between its members
	mode      record.Mode
	failure   failure

	// For a record that is a row of a table:
	spelled   func(to []byte) []byte // appends the spellings that a later conversion of _rest needs
	unaligned *unaligned
	telling   bool // a cell says something that its column's spelling does not

	records    int64
	undeclared map[string]*tally
	guesses    []guess // by member: records mostly have their keys in the order of the one before

	path, text, respelled, hidden, out []byte // room to work in
	hasher                             hash.Hash
	digest                             [sha256.Size]byte
}

// member is a key with its value. The members of an object that holds declared fields follow that object's own.
type member struct {
	key, raw []byte
	place    *place
	end      int  // the first member that is not inside this one
	used     bool // by a cell
}

type guess struct {
	path  []byte
	place *place
}

// origin says where a cell's value comes from, and so what remains to be done to it.
type origin uint8

const (
	leftOut   origin = iota // there is no value
	cleared                 // nor here, but that is known to mean NULL
	absent                  // nor here, and the staged row had it marked as absent
	sent                    // in the sender's notation
	converted               // in its standard form
	edited                  // by an operator
)

// cell is what the record has for one slot.
type cell struct {
	raw      []byte // JSON, unless it is bare
	origin   origin
	twice    bool
	refused  bool // the value goes to _rest
	direct   bool // it comes straight from a table, and is not among the members
	bare     bool // raw is the content of a string
	garbled  bool // it stands for bytes that are not UTF-8
	spelling spelling
	tells    record.Answer
}

func (c *cell) hasValue() bool { return c.bare || c.raw != nil && !isNull(c.raw) }

func (c *cell) isString() bool { return c.bare || c.raw[0] == '"' }

func (c *cell) text(room *[]byte) (text []byte, exact bool) {
	if c.bare {
		return c.raw, true
	}
	return textOf(c.raw, room)
}

func (c *cell) json() []byte {
	if c.bare {
		return appendQuoted(nil, c.raw)
	}
	return c.raw
}

func newDecoder(l *Layout) *decoder {
	return &decoder{
		Layout: l, cells: make([]cell, len(l.slots)), undeclared: map[string]*tally{},
		hasher: hmac.New(sha256.New, l.secret),
	}
}

func (l *Layout) decoder(input []byte, staged bool) *decoder {
	d := l.decoders.Get().(*decoder)
	d.input, d.staged, d.records = input, staged, 0
	return d
}

// release lets go of the input, which the pool would otherwise keep alive.
func (d *decoder) release() {
	d.startRecord()
	clear(d.members[:cap(d.members)])
	clear(d.undeclared)
	d.input, d.spelled = nil, nil
	d.decoders.Put(d)
}

func (d *decoder) startRecord() {
	clear(d.cells)
	d.members, d.converted, d.path, d.size, d.failure = d.members[:0], nil, d.path[:0], len("{"), failure{}
	d.unaligned, d.telling = nil, false
	d.records++
}
