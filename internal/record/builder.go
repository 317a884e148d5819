package record

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder collects rows into a batch. It writes Arrow's buffers directly: a column that is never set costs nothing,
// which matters for the one-record push, and two builders can be joined, which lets pushes share a package.
type Builder struct {
	columns []Column
	buffers []buffer
	rows    int
	size    int // of the text and bytes
	rowSize int
}

// buffer holds a column up to the last row that has a value. The rows after that are NULL.
type buffer struct {
	width   int    // of a value, or 0 where that varies
	present []bool // by row
	data    []byte
	offsets []int32 // where each value of varying width starts
}

// NewBuilder starts an empty batch.
func NewBuilder(columns []Column) *Builder {
	b := &Builder{columns: columns, buffers: make([]buffer, len(columns))}
	for i, column := range columns {
		b.buffers[i].width = column.Type.width()
		b.rowSize += max(b.buffers[i].width, 4)
	}
	return b
}

// Len is the number of finished rows.
func (b *Builder) Len() int { return b.rows }

// Size is about the memory that the batch will take.
func (b *Builder) Size() int { return b.size + b.rows*b.rowSize }

// Reserve makes room for so many rows in all, going by the rows so far.
func (b *Builder) Reserve(rows int) {
	for i := range b.buffers {
		if c := &b.buffers[i]; len(c.present) > 0 && b.rows > 0 && rows > b.rows {
			more := rows - b.rows
			c.present = slices.Grow(c.present, more)
			c.data = slices.Grow(c.data, len(c.data)*more/b.rows*17/16)
			c.offsets = slices.Grow(c.offsets, len(c.offsets)*more/b.rows)
		}
	}
}

// Reset empties the builder, and keeps its memory. No batch of it may be in use.
func (b *Builder) Reset() {
	b.rows, b.size = 0, 0
	for i := range b.buffers {
		c := &b.buffers[i]
		c.present, c.data, c.offsets = c.present[:0], c.data[:0], c.offsets[:0]
	}
}

// EndRow finishes the current row. Its columns that were not set are NULL.
func (b *Builder) EndRow() { b.rows++ }

// IsSet reports whether a column of the current row has a value.
func (b *Builder) IsSet(column int) bool { return len(b.buffers[column].present) > b.rows }

// SetInt sets an integer column, or a boolean from 0 or 1. Like all setters it is called at most once a row.
func (b *Builder) SetInt(column int, value int64) { b.setBits(column, uint64(value), 0) }

func (b *Builder) setBits(column int, low, high uint64) {
	c := b.open(column)
	switch c.width {
	case 1:
		c.data = append(c.data, byte(low))
	case 2:
		c.data = binary.LittleEndian.AppendUint16(c.data, uint16(low))
	case 4:
		c.data = binary.LittleEndian.AppendUint32(c.data, uint32(low))
	case 8:
		c.data = binary.LittleEndian.AppendUint64(c.data, low)
	default:
		c.data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.data, low), high)
	}
}

// SetText sets a text column.
func (b *Builder) SetText(column int, value string) { b.SetBytes(column, []byte(value)) }

// SetBytes sets a column of varying width.
func (b *Builder) SetBytes(column int, value []byte) {
	c := b.open(column)
	c.offsets = append(c.offsets, int32(len(c.data)))
	c.data = append(c.data, value...)
	b.size += len(value)
}

func (b *Builder) open(column int) *buffer {
	c := &b.buffers[column]
	if len(c.present) < b.rows {
		c.padWithNulls(b.rows)
	}
	c.present = append(c.present, true)
	return c
}

func (c *buffer) padWithNulls(rows int) {
	missing := rows - len(c.present)
	c.present = append(c.present, make([]bool, missing)...)
	c.data = append(c.data, make([]byte, missing*c.width)...)
	for c.width == 0 && len(c.offsets) < rows {
		c.offsets = append(c.offsets, int32(len(c.data)))
	}
}

// Append adds the rows of a builder with the same columns.
func (b *Builder) Append(other *Builder) {
	for i := range b.buffers {
		to, from := &b.buffers[i], &other.buffers[i]
		if len(from.present) == 0 {
			continue
		}
		to.padWithNulls(b.rows)
		for _, offset := range from.offsets {
			to.offsets = append(to.offsets, offset+int32(len(to.data)))
		}
		to.present = append(to.present, from.present...)
		to.data = append(to.data, from.data...)
	}
	b.rows += other.rows
	b.size += other.size
}

// Count is the number of rows that have a value in the column.
func (b *Builder) Count(column int) int {
	count := 0
	for _, present := range b.buffers[column].present {
		if present {
			count++
		}
	}
	return count
}

// Batch gives the finished rows. It shares the builder's memory, so nothing may be added afterwards.
func (b *Builder) Batch() Batch {
	arrays := make([]arrow.Array, len(b.columns))
	for i, column := range b.columns {
		if values := b.Count(i); values > 0 {
			arrays[i] = b.buffers[i].array(column.Type, b.rows, values)
		}
	}
	return Batch{Columns: b.columns, arrays: arrays, rows: b.rows}
}

func (c *buffer) array(t Type, rows, values int) arrow.Array {
	c.padWithNulls(rows)
	var validity *memory.Buffer
	if values < rows {
		validity = bitmap(c.present, true)
	}
	buffers := []*memory.Buffer{validity, memory.NewBufferBytes(c.data)}
	switch {
	case t.Kind == Boolean:
		buffers[1] = bitmap(c.data, 1)
	case c.width == 0:
		offsets := arrow.Int32Traits.CastToBytes(append(c.offsets, int32(len(c.data))))
		buffers = slices.Insert(buffers, 1, memory.NewBufferBytes(offsets))
	}
	return array.MakeFromData(array.NewData(t.arrow(), rows, buffers, nil, rows-values, 0))
}

func bitmap[T comparable](values []T, set T) *memory.Buffer {
	bits := make([]byte, bitutil.BytesForBits(int64(len(values))))
	for i, value := range values {
		if value == set {
			bitutil.SetBit(bits, i)
		}
	}
	return memory.NewBufferBytes(bits)
}
