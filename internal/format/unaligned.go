package format

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/problem"
)

// cellsKey is where users see the line and the cells of an unaligned row.
const cellsKey = "_row"

// unaligned is a row whose cells cannot be matched with the header. None of them goes into a field, where it would
// look trustworthy, and the record fails until an operator has given a value for each of the file's fields.
type unaligned struct {
	Cause string          `json:"cause"`
	Cells json.RawMessage `json:"cells"`
	Unset []string        `json:"unset"`
}

func (u *unaligned) json() []byte {
	text, _ := json.Marshal(u) // Cells is valid JSON
	return text
}

func unalignedFrom(raw []byte) *unaligned {
	u := &unaligned{}
	_ = json.Unmarshal(raw, u) // we wrote it
	return u
}

// keepUnaligned fails the record, unless the last of its fields has just been set.
func (d *decoder) keepUnaligned(u *unaligned) {
	if u == nil {
		return
	}
	u.Unset = slices.DeleteFunc(u.Unset, func(name string) bool {
		slot, exists := d.slotByName[strings.ToLower(name)]
		return !exists || d.cells[slot].origin == edited
	})
	if len(u.Unset) > 0 {
		const remedy = "%s; discard it and load it again corrected, or edit it to set each of: %s"
		d.unaligned = u
		d.failure = failure{reason: fmt.Sprintf(remedy, u.Cause, problem.Excerpt(strings.Join(u.Unset, ", ")))}
	}
}

// unalignedRow keeps a row's cells. Any of them may be the one that a mask is for.
func (m *matched) unalignedRow(r *row) *unaligned {
	u := &unaligned{Cause: r.flaw, Cells: []byte("["), Unset: slices.Clone(m.fields)}
	if u.Cause == "" {
		u.Cause = fmt.Sprintf("the header has %d cells, and the row has %d", len(m.columns), len(r.cells))
	}
	for i, cell := range r.cells {
		if i > 0 {
			u.Cells = append(u.Cells, ',')
		}
		if m.masked && cell.text != nil {
			cell = tableCell{text: []byte(redacted), form: written}
		}
		u.Cells = cell.appendJSON(u.Cells)
	}
	u.Cells = fmt.Appendf(nil, `{"line":%d,"values":%s]}`, r.line, u.Cells)
	return u
}
