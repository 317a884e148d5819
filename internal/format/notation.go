package format

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"freshet/internal/record"
)

// tableDecoder decides each column's notation while it decodes a table, so that a clean file is read only once.
//
// A value that can be read in only one way means the same under any decision. So the first block that has such values
// decides, by their majority, and those that go against it are stacked. Only if an ambiguous value comes before any of
// them is the whole file surveyed. The decision is put to the test by the rest of the file: a column that turns out to
// have both notations and an ambiguous value refuses the file, and with it all that has been handed on.
//
// An undeclared column cannot refuse a file, so its ambiguous values always wait for the survey.
type tableDecoder struct {
	layout *Layout
	in     *input
	*matched
	answers atomic.Pointer[[]answers]
	seen    findings // that led to the decisions, and that were ambiguous or went against them
}

// firstRows are surveyed before any are decoded, which spares most files a second attempt at their first blocks.
const firstRows = 1000

var errEnough = errors.New("enough rows have been read")

func (l *Layout) decodeTable(ctx context.Context, in *input, t *table, out *joiner) error {
	m, err := l.match(t)
	if err != nil {
		return err
	}
	d := &tableDecoder{layout: l, in: in, matched: m, seen: findings{}}
	given := slices.Repeat([]answers{{record.DecimalMark: decimalAnswer(in.Reading)}}, len(m.columns))
	d.answers.Store(&given)
	started := false
	blocks := func(ctx context.Context, yield func(block) error) error {
		return t.blocks(ctx, func(b block) error {
			if !started {
				started = true
				found, _ := d.survey(b, firstRows) // decoding will meet the error
				d.decide(found, false)
			}
			return yield(b)
		})
	}
	return inOrder(ctx, blocks, d.decode, func(b block, decoded decodedRows) (err error) {
		for decoded.undecided != nil {
			if err := d.settle(ctx, b, *decoded.undecided); err != nil {
				return err
			}
			if decoded, err = d.decode(b); err != nil {
				return err
			}
		}
		if err := d.check(decoded.seen); err != nil {
			return err
		}
		return out.add(decoded.piece, b.done)
	})
}

func (d *tableDecoder) decode(b block) (decodedRows, error) {
	return d.layout.decodeRows(d.matched, *d.answers.Load(), b)
}

// survey gathers what a block's values say about the questions that are open.
func (d *tableDecoder) survey(b block, most int) (findings, error) {
	found, known := findings{}, *d.answers.Load()
	var room []byte
	err := b.rows(func(r *row) error {
		if most--; most < 0 {
			return errEnough
		} else if !d.aligns(r) {
			return nil
		}
		for i, cell := range r.cells[:min(len(r.cells), len(d.columns))] {
			for _, kind := range d.columns[i].asks {
				question := kind.Question()
				if known[i][question] != record.Open || cell.form != written && (kind != record.Boolean || cell.text == nil) {
					continue
				}
				_, tells := record.Respell(&room, cell.text, kind, record.Open)
				if tells == record.Open && kind == record.Boolean && d.columns[i].slots == nil {
					tells = record.Usual // no column of flags, so its blanks need no survey
				}
				if tells != record.Open {
					found.of(i, question).add(tells, r.line, cell.text)
				}
			}
		}
		return nil
	})
	return found, err
}

// settle answers a question from the block that raised it, or else from the whole file.
func (d *tableDecoder) settle(ctx context.Context, b block, open undecided) error {
	isOpen := func() bool { return (*d.answers.Load())[open.column][open.question] == record.Open }
	survey := func(b block) (findings, error) { return d.survey(b, math.MaxInt) }
	if !isOpen() {
		return nil
	}
	found, err := survey(b)
	if d.decide(found, false); err != nil || !isOpen() {
		return err
	}
	found = findings{}
	err = inOrder(ctx, d.blocks, survey, func(_ block, more findings) error {
		found.merge(more)
		return nil
	})
	d.decide(found, true)
	return err
}

// decide answers the open questions that the findings settle. Those of the whole file leave none open.
func (d *tableDecoder) decide(found findings, whole bool) {
	known := slices.Clone(*d.answers.Load())
	for i, c := range d.columns {
		for _, kind := range c.asks {
			question := kind.Question()
			answer, e := &known[i][question], found.of(i, question)
			switch {
			case *answer != record.Open:
			case e.majority() != record.Open && (c.slots != nil || kind == record.Boolean):
				*answer = e.majority()
				d.seen.of(i, question)[*answer] = e[*answer]
			case !whole:
			case kind == record.Boolean && c.slots != nil && d.layout.slots[c.slots[0]].required:
				*answer = record.Other // nothing but blanks, which cannot be NULL
			default:
				*answer = e.verdict()
			}
		}
	}
	d.answers.Store(&known)
}

// check refuses the file once it has an ambiguous value in a column that has no notation, or two.
func (d *tableDecoder) check(found findings) error {
	d.seen.merge(found)
	known := *d.answers.Load()
	for _, i := range slices.Sorted(maps.Keys(found)) {
		for _, question := range []record.Question{record.DecimalMark, record.DateOrder} {
			e := d.seen.of(i, question)
			if e.ambiguous().count > 0 && (e.isMixed() || known[i][question] == record.Either) {
				return d.in.refuseAmbiguous(d.table, d.columns[i].name, question, e)
			}
		}
	}
	return nil
}
