package format

import (
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/record"
)

// matched is a table whose columns have been matched with a source's fields.
type matched struct {
	*table
	columns []column
	fields  []string // the names of the slots that the columns fill
	adapted []int    // the columns that have adapt
	hasMode bool
	// complete says that the fields without a column can just be NULL.
	complete bool
}

// column is what a column of a table means to a source.
type column struct {
	name  string
	key   []byte // in the record, as JSON
	slots []int
	plain *slot // its one field, if that takes values in the standard form as they are
	// asks has a kind for each question that the column's values may raise.
	asks     []record.Kind
	known    bool // to a field or a mask
	direct   bool // one field takes the value as a whole, so it need not be written as JSON first
	opens    bool // fields or masks look inside the value
	unnamed  bool
	optional bool // an empty cell is left out, since NULL would mean something else
	adapt    func(tableCell) tableCell
}

var allQuestions = []record.Kind{record.Decimal, record.Timestamp, record.Boolean}

func (l *Layout) match(t *table) (*matched, error) {
	m := &matched{table: t, columns: make([]column, len(t.names))}
	taken, found := map[*place]string{}, make([]bool, len(l.slots))
	for i, name := range distinctNames(t.names) {
		// A repeated name has its number only if a field asks for that. Otherwise it would get past its mask.
		path, known := l.pathOf(name)
		if !known || l.places.exact[t.names[i]] != nil && taken[l.places.exact[t.names[i]]] == "" {
			path, known = l.pathOf(t.names[i])
		}
		if !known {
			path = name
		}
		c, to := &m.columns[i], l.places.find([]byte(path))
		*c = column{name: name, key: quote(path), known: known, unnamed: t.names[i] == "" && !known}
		masking := l.masks.at(path)
		c.optional, c.opens = c.unnamed, masking == maskedInside
		if to == nil {
			if masking == "" {
				c.asks = allQuestions
			}
			continue
		}
		if taken[to] != "" {
			return nil, t.at(t.line, problem.New(problem.Invalid,
				"the header has both %q and %q for %q; rename or remove one of them", taken[to], t.names[i], path))
		}
		taken[to] = name
		l.feed(c, to)
		if c.direct && t.adapter != nil && l.slots[to.slots[0]].notation.Pattern == nil {
			if c.adapt = t.adapter(i, l.slots[to.slots[0]].kind); c.adapt != nil {
				m.adapted = append(m.adapted, i)
			}
		}
		for _, slot := range append(slices.Clip(to.slots), to.inside...) {
			if found[slot] = true; !strings.HasPrefix(l.slots[slot].name, oldKeyKey) {
				m.fields = append(m.fields, l.slots[slot].name)
			}
		}
	}
	if err := l.checkHeader(m, found); err != nil && t.line == 0 {
		return nil, err
	} else if err != nil {
		return nil, t.at(t.line, err)
	}
	m.fields, m.hasMode, m.complete = slices.Compact(m.fields), found[l.modeSlot] || found[l.letterSlot], true
	for i, s := range l.slots[:len(l.schema.Fields)] {
		m.complete = m.complete && (found[i] || !l.partial && !s.required)
	}
	return m, nil
}

// feed has a column fill the slots of a place.
func (l *Layout) feed(c *column, to *place) {
	c.slots, c.opens = to.slots, c.opens || len(to.inside) > 0
	c.direct = len(to.slots) == 1 && !c.opens && to.slots[0] != l.oldKeySlot
	for _, slot := range to.slots {
		s := &l.slots[slot]
		if c.direct && slot < len(l.schema.Fields) && s.masking == "" && s.notation.Pattern == nil {
			c.plain = s
		}
		c.optional = slot >= len(l.schema.Fields) && len(to.slots) == 1
		if s.kind.Question() < record.Questions && s.notation.Pattern == nil && s.masking == "" {
			c.asks = append(c.asks, s.kind)
		}
	}
}
