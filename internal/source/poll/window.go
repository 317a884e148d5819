package poll

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source/database"
)

// The window is the rows that the next poll will read again: those from the floor on. A digest of each is stored in the
// commit that stages it. A row whose digest is there has been staged as it is, and any other is new or has changed.
// Equal rows have a digest each.

// digester makes the digests of rows. A column that is NULL adds nothing, so a new one changes no digest by itself.
type digester struct {
	columns []digested
	salt    []byte
	text    []byte
}

type digested struct {
	at       int // among the values
	name     string
	fraction bool // trailing zeros do not count, since they come and go with the column's scale
	redacted bool // a digest would let the value be found by trying
}

// newDigester takes the selected columns with these names. It reports false if one of them is not there.
func newDigester(s *project.Source, selected []database.Selected, names []string, secret []byte) (d *digester, ok bool) {
	d = &digester{salt: secret}
	for _, name := range names {
		at := slices.IndexFunc(selected, func(one database.Selected) bool { return one.Name == name })
		if at < 0 {
			return nil, false
		}
		redacted := slices.Contains(s.Masks, project.Mask{Path: name, Masking: project.Redact})
		kind := selected[at].Type.Kind
		d.columns = append(d.columns, digested{at, name, kind == record.Decimal || kind == record.Timestamp, redacted})
	}
	return d, true
}

func (d *digester) digest(values [][]byte) uint64 {
	d.text = append(d.text[:0], d.salt...)
	for i := range d.columns {
		column := &d.columns[i]
		value := values[column.at]
		switch {
		case value == nil:
			continue
		case column.redacted:
			value = nil
		case column.fraction && bytes.IndexByte(value, '.') >= 0:
			value = bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
		}
		d.text = append(binary.AppendUvarint(append(append(d.text, column.name...), 0), uint64(len(value))), value...)
	}
	return xxhash.Sum64(d.text)
}

// staged is the window of the last poll.
type staged struct {
	stored  []byte
	digests []uint64 // in order
	found   []bool   // in this poll
}

func loadWindow(ctx context.Context, from control.Reader, source string) (w staged, err error) {
	_, err = control.Select(from, "select digests from poll_windows where source = $1", source).Find(ctx, &w.stored)
	w.digests, w.found = make([]uint64, len(w.stored)/8), make([]bool, len(w.stored)/8)
	for i := range w.digests {
		w.digests[i] = binary.LittleEndian.Uint64(w.stored[8*i:])
	}
	return w, err
}

// claim reports whether there is such a digest that no other row has claimed.
func (w *staged) claim(digest uint64) bool {
	// Among equal digests the claimed ones come first, so the search passes over them.
	low, high := 0, len(w.digests)
	for low < high {
		if middle := (low + high) / 2; w.digests[middle] < digest || w.digests[middle] == digest && w.found[middle] {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(w.digests) || w.digests[low] != digest {
		return false
	}
	w.found[low] = true
	return true
}

// window collects the next one. Its floor rises as rows are read, and those that fall below it are let go.
type window struct {
	rows  []windowRow
	known int64 // how many were left by the last trim
}

type windowRow struct {
	stamp  int64
	digest uint64
}

func (w *window) add(row windowRow, floor int64) {
	if len(w.rows) == cap(w.rows) {
		w.trim(floor)
		w.rows = slices.Grow(w.rows, max(len(w.rows)/2, 1024))
	}
	w.rows = append(w.rows, row)
}

func (w *window) trim(floor int64) {
	w.rows = slices.DeleteFunc(w.rows, func(row windowRow) bool { return row.stamp < floor })
	w.known = int64(len(w.rows))
}

func (w *window) encode() []byte {
	digests := make([]uint64, len(w.rows))
	for i, row := range w.rows {
		digests[i] = row.digest
	}
	slices.Sort(digests)
	stored := make([]byte, 0, 8*len(digests))
	for _, digest := range digests {
		stored = binary.LittleEndian.AppendUint64(stored, digest)
	}
	return stored
}

func saveWindow(ctx context.Context, tx control.Tx, source string, stored []byte) error {
	const save = "insert into poll_windows values ($1, $2) on conflict (source) do update set digests = excluded.digests"
	_, err := tx.Exec(ctx, save, source, stored)
	return err
}
