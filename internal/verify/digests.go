package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"freshet/internal/record"
)

// Neither side comes in any order. Each row's key and checksum go to a file, in shares by the key's hash, and one share
// at a time is compared in memory.
const shares = 256

type side int

const (
	inSource side = iota
	inStore
	inChanges
)

type digests struct {
	file   *os.File
	mutex  sync.Mutex
	size   int64
	blocks [shares][]block
}

type block struct {
	side   side
	offset int64
	size   int
}

func newDigests(file *os.File) *digests { return &digests{file: file} }

// writer takes the rows of one side.
type writer struct {
	*digests
	*mirroring
	side    side
	rows    *record.Builder
	buffers [shares][]byte
	text    []byte
}

func (d *digests) writer(of side, m *mirroring) *writer {
	return &writer{digests: d, mirroring: m, side: of, rows: record.NewBuilder(m.source.Schema.Columns())}
}

// added follows each row that is added to rows.
func (w *writer) added() error {
	if w.rows.Size() < 1<<20 {
		return nil
	}
	return w.digest()
}

func (w *writer) digest() error {
	batch := w.rows.Batch()
	w.rows = record.NewBuilder(batch.Columns)
	for row := range batch.Len() {
		w.text = appendValues(w.text[:0], batch, row, w.columns)
		if !batch.IsNull(record.ReasonColumn, row) { // what does not convert equals nothing
			w.text = append(w.text, byte(w.side))
		}
		if err := w.write(xxh3.Hash(w.text), batch, row, w.key); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeChanges(batch record.Batch) (err error) {
	schema, oldKey := w.source.Schema, slices.Clone(w.key)
	for i, field := range schema.Key {
		if place := slices.Index(w.key, record.FirstFieldColumn+schema.Fields.Index(field.Name)); place >= 0 {
			oldKey[place] = schema.OldKeyColumn(i)
		}
	}
	for row := 0; row < batch.Len() && err == nil; row++ {
		if err = w.write(0, batch, row, w.key); err == nil && len(schema.Key) > 0 && !batch.IsNull(schema.OldKeyColumn(0), row) {
			err = w.write(0, batch, row, oldKey)
		}
	}
	return err
}

// appendValues ends each value with its length, so that no two rows run together alike.
func appendValues(text []byte, batch record.Batch, row int, columns []int) []byte {
	for _, column := range columns {
		start := len(text)
		if batch.IsNull(column, row) {
			text = binary.LittleEndian.AppendUint32(text, 0)
		} else {
			text = batch.AppendText(text, column, row)
			text = binary.LittleEndian.AppendUint32(text, uint32(len(text)-start+1))
		}
	}
	return text
}

func valuesOf(key string) (values []*string) {
	for key != "" {
		end := len(key) - 4
		length := int(binary.LittleEndian.Uint32([]byte(key[end:])))
		if key = key[:end]; length == 0 {
			values = append(values, nil)
		} else {
			values, key = append(values, new(key[end-length+1:])), key[:end-length+1]
		}
	}
	slices.Reverse(values)
	return values
}

func (w *writer) write(checksum uint64, batch record.Batch, row int, key []int) error {
	const blockSize = 16 << 10
	w.text = appendValues(w.text[:0], batch, row, key)
	share := xxh3.Hash(w.text) % shares
	buffer := binary.LittleEndian.AppendUint64(w.buffers[share], checksum)
	if w.buffers[share] = append(binary.LittleEndian.AppendUint32(buffer, uint32(len(w.text))), w.text...); len(w.buffers[share]) < blockSize {
		return nil
	}
	return w.flush(int(share))
}

func (w *writer) flush(share int) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	written, err := w.file.WriteAt(w.buffers[share], w.size)
	w.blocks[share] = append(w.blocks[share], block{w.side, w.size, written})
	w.size, w.buffers[share] = w.size+int64(written), w.buffers[share][:0]
	return err
}

func (w *writer) close() error {
	err := w.digest()
	for share := 0; share < shares && err == nil; share++ {
		err = w.flush(share)
	}
	return err
}

// tally is the rows of one key, by side.
type tally struct {
	rows      [3]int64
	checksums [3]uint64
}

func (d *digests) read(share int) (map[string]tally, error) {
	tallies := map[string]tally{}
	for _, b := range d.blocks[share] {
		data := make([]byte, b.size)
		if _, err := d.file.ReadAt(data, b.offset); err != nil {
			return nil, err
		}
		for len(data) > 0 {
			const header = 12
			end := header + binary.LittleEndian.Uint32(data[8:])
			t := tallies[string(data[header:end])]
			t.rows[b.side], t.checksums[b.side] = t.rows[b.side]+1, t.checksums[b.side]+binary.LittleEndian.Uint64(data)
			tallies[string(data[header:end])], data = t, data[end:]
		}
	}
	return tallies, nil
}

func (d *digests) compare(ctx context.Context, report *Report, limit int) error {
	var all tally
	for share := range shares {
		tallies, err := d.read(share)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		for key, t := range tallies {
			if t.rows[inChanges] > 0 {
				report.Changing++
				continue
			}
			for side := range inChanges {
				all.rows[side], all.checksums[side] = all.rows[side]+t.rows[side], all.checksums[side]+t.checksums[side]
			}
			if kind := t.difference(); kind != "" {
				if report.Differences++; len(report.Keys) < limit {
					report.Keys = append(report.Keys, Mismatch{valuesOf(key), kind})
				}
			}
		}
	}
	slices.SortFunc(report.Keys, func(a, b Mismatch) int { return slices.CompareFunc(a.Key, b.Key, compareValues) })
	report.InSource, report.InStore = all.totals(inSource), all.totals(inStore)
	return nil
}

// compareValues puts whole numbers in their order.
func compareValues(a, b *string) int {
	first, second := *cmp.Or(a, new("")), *cmp.Or(b, new(""))
	return cmp.Or(cmp.Compare(len(first), len(second)), strings.Compare(first, second))
}

func (t tally) totals(of side) Totals {
	return Totals{t.rows[of], fmt.Sprintf("%016x", t.checksums[of])}
}

func (t tally) difference() string {
	switch {
	case t.rows[inStore] < t.rows[inSource]:
		return "missing"
	case t.rows[inStore] > t.rows[inSource]:
		return "extra"
	case t.checksums[inStore] != t.checksums[inSource]:
		return "different"
	default:
		return ""
	}
}
