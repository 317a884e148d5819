package poll

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"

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
	digests []byte // 8 for each, in order
	found   []bool // in this poll
	starts  []int  // of each bucket. Digests are spread evenly, so one spares a search nearly all its cache misses.
}

func loadWindow(ctx context.Context, from control.Reader, source string) (w staged, err error) {
	const perBucket = 16
	_, err = control.Select(from, "select digests from poll_windows where source = $1", source).Find(ctx, &w.digests)
	w.found = make([]bool, len(w.digests)/8)
	w.starts = make([]int, len(w.found)/perBucket+2)
	for i := range w.found {
		w.starts[w.bucket(w.at(i))+1]++
	}
	for i := 1; i < len(w.starts); i++ {
		w.starts[i] += w.starts[i-1]
	}
	return w, err
}

func (w *staged) len() int        { return len(w.found) }
func (w *staged) at(i int) uint64 { return binary.LittleEndian.Uint64(w.digests[8*i:]) }

func (w *staged) bucket(digest uint64) int {
	bucket, _ := bits.Mul64(digest, uint64(len(w.starts)-1))
	return int(bucket)
}

// claim reports whether there is such a digest that no other row has claimed.
func (w *staged) claim(digest uint64) bool {
	if w.len() == 0 {
		return false
	}
	// Among equal digests the claimed ones come first, so the search passes over them.
	start, end := w.starts[w.bucket(digest)], w.starts[w.bucket(digest)+1]
	i := start + sort.Search(end-start, func(i int) bool {
		return w.at(start+i) > digest || w.at(start+i) == digest && !w.found[start+i]
	})
	if i == end || w.at(i) != digest {
		return false
	}
	w.found[i] = true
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

// encode uses the window up.
func (w *window) encode() []byte {
	digests := make([]uint64, len(w.rows))
	for i, row := range w.rows {
		digests[i] = row.digest
	}
	w.rows = nil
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
