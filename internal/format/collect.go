package format

import (
	"bytes"

	"github.com/dustin/go-humanize"
	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/project"
)

// collect reads an object, whose path with a dot after it is in d.path.
func (d *decoder) collect(in *jx.Decoder) error {
	prefix := len(d.path)
	entries, err := in.ObjIter()
	if err != nil {
		return err
	}
	for entries.Next() {
		raw, err := in.Raw()
		if err != nil {
			return err
		}
		key, index := entries.Key(), len(d.members)
		if prefix == 0 {
			d.size += len(key) + len(raw) + len(`"":,`)
		}
		if !d.staged && (index >= d.limits.Fields || int64(d.size) > d.limits.Record || isContainer(raw)) {
			if err := d.checkLimits(raw); err != nil {
				return err
			}
		}
		path := key
		if prefix > 0 {
			d.path = append(d.path[:prefix], key...)
			path = d.path
		}
		found := d.find(path, index)
		d.members = append(d.members, member{})
		m := &d.members[index] // filled in place, since copying it shows in profiles
		m.key, m.raw, m.place, m.end, m.used = key, raw, found, index+1, d.deliver(found, raw)
		if found != nil && len(found.inside) > 0 && raw[0] == '{' {
			d.path = append(append(d.path[:prefix], key...), '.')
			if err := d.collect(jx.DecodeBytes(raw)); err != nil {
				return err
			}
			d.members[index].end = len(d.members)
		}
	}
	return entries.Err()
}

func (d *decoder) find(path []byte, index int) *place {
	if index == len(d.guesses) {
		d.guesses = append(d.guesses, guess{})
	}
	g := &d.guesses[index]
	if !bytes.Equal(g.path, path) {
		g.path, g.place = append(g.path[:0], path...), d.places.find(path)
	}
	return g.place
}

// deliver hands a value to the cells that read its place, and reports whether any took it.
func (d *decoder) deliver(to *place, raw []byte) (used bool) {
	if to == nil {
		return false
	}
	for _, slot := range to.slots {
		switch c := &d.cells[slot]; {
		case c.origin < sent:
			c.raw, c.origin = raw, sent
		case c.origin == sent:
			c.twice = true
		case c.origin == converted:
			continue // the value is in _rest for the sake of another field
		}
		used = true
	}
	if len(to.inside) > 0 && isNull(raw) {
		for _, slot := range to.inside {
			d.cells[slot].origin = max(d.cells[slot].origin, cleared)
		}
		used = true
	}
	return used
}

func (d *decoder) checkLimits(raw []byte) error {
	switch {
	case len(d.members) >= d.limits.Fields:
		return tooManyFields(d.limits)
	case int64(d.size) > d.limits.Record:
		return tooLarge(d.limits)
	case deeperThan(raw, d.limits.Nesting-1):
		return tooDeep(d.limits)
	default:
		return nil
	}
}

func tooDeep(limits project.Limits) error {
	return problem.New(problem.TooLarge, "the record is nested more than %d deep; flatten it, or raise limits.nesting",
		limits.Nesting)
}

func tooManyFields(limits project.Limits) error {
	return problem.New(problem.TooLarge, "the record has more than %d fields; send fewer, or raise limits.fields",
		limits.Fields)
}

func tooLarge(limits project.Limits) error {
	return problem.New(problem.TooLarge, "the record is larger than %s; send less, or raise limits.record",
		humanize.IBytes(uint64(limits.Record)))
}
