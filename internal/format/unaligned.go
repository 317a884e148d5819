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
	Cause string         `json:"cause"`
	Row   unalignedCells `json:"row"`
	Unset []string       `json:"unset"`
}

type unalignedCells struct {
	Line   int               `json:"line"`
	Values []json.RawMessage `json:"values"`
}

func marshal(value any) []byte {
	text, _ := json.Marshal(value) // its raw parts are valid JSON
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
	for i, value := range u.Row.Values {
		if len(d.masks) > 0 && !isNull(value) { // any cell may be the one that a mask is for
			u.Row.Values[i] = quote(redacted)
		}
	}
	if len(u.Unset) > 0 {
		const remedy = "%s; discard it and load it again corrected, or edit it to set each of: %s"
		d.unaligned = u
		d.failure = failure{reason: fmt.Sprintf(remedy, u.Cause, problem.Excerpt(strings.Join(u.Unset, ", ")))}
	}
}

func (m *matched) unalignedRow(r *row) *unaligned {
	u := &unaligned{Cause: r.flaw, Row: unalignedCells{Line: r.line}, Unset: slices.Clone(m.fields)}
	if u.Cause == "" {
		u.Cause = fmt.Sprintf("the header has %d cells, and the row has %d", len(m.columns), len(r.cells))
	}
	for _, cell := range r.cells {
		u.Row.Values = append(u.Row.Values, cell.appendJSON(nil))
	}
	return u
}
