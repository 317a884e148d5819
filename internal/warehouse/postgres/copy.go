package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"freshet/internal/record"
)

// The binary format of COPY spares both sides the spelling of numbers and times. pgx would box each value to write it.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	copyNull    = "\xff\xff\xff\xff"

	// PostgreSQL counts from the year 2000, and Arrow from 1970.
	epochDays   = 10_957
	epochMicros = epochDays * 86_400_000_000
)

var wire = binary.BigEndian

// copyRows reads batches in that format. It makes the rows as the server takes them, so the two work at once.
type copyRows struct {
	batches  []record.Batch
	columns  []int
	encoders []encoder // for the columns of batches[0]
	row      int       // the next of batches[0]
	ready    []byte
	read     int // of ready
}

// encoder appends the value of a row that is not NULL.
type encoder func(to []byte, row int) []byte

func newCopyRows(batches []record.Batch, columns []int) *copyRows {
	return &copyRows{batches: batches, columns: columns, ready: []byte(copyHeader)}
}

func (c *copyRows) Read(to []byte) (int, error) {
	if c.read == len(c.ready) {
		if len(c.batches) == 0 {
			return 0, io.EOF
		}
		c.ready, c.read = c.ready[:0], 0
		for len(c.ready) < len(to) && len(c.batches) > 0 {
			if c.row < c.batches[0].Len() {
				c.appendRow(&c.batches[0])
			} else if c.batches, c.row = c.batches[1:], 0; len(c.batches) == 0 {
				c.ready = append(c.ready, copyTrailer...)
			}
		}
	}
	n := copy(to, c.ready[c.read:])
	c.read += n
	return n, nil
}

func (c *copyRows) appendRow(batch *record.Batch) {
	if c.row == 0 {
		c.encoders = c.encoders[:0]
		for _, column := range c.columns {
			c.encoders = append(c.encoders, encoderOf(*batch, column))
		}
	}
	c.ready = wire.AppendUint16(c.ready, uint16(len(c.columns)))
	for i, column := range c.columns {
		if c.ready = append(c.ready, copyNull...); !batch.IsNull(column, c.row) {
			start := len(c.ready)
			c.ready = c.encoders[i](c.ready, c.row)
			wire.PutUint32(c.ready[start-len(copyNull):], uint32(len(c.ready)-start))
		}
	}
	c.row++
}

func encoderOf(batch record.Batch, column int) encoder {
	var text []byte
	switch values := batch.Arrow([]int{column}).Column(0).(type) {
	case *array.Boolean:
		return func(to []byte, row int) []byte {
			if values.Value(row) {
				return append(to, 1)
			}
			return append(to, 0)
		}
	case *array.Int16:
		return func(to []byte, row int) []byte { return wire.AppendUint16(to, uint16(values.Value(row))) }
	case *array.Int32:
		return func(to []byte, row int) []byte { return wire.AppendUint32(to, uint32(values.Value(row))) }
	case *array.Int64:
		return func(to []byte, row int) []byte { return wire.AppendUint64(to, uint64(values.Value(row))) }
	case *array.Float64:
		return func(to []byte, row int) []byte { return wire.AppendUint64(to, math.Float64bits(values.Value(row))) }
	case *array.Date32:
		return func(to []byte, row int) []byte { return wire.AppendUint32(to, uint32(values.Value(row)-epochDays)) }
	case *array.Time64:
		return func(to []byte, row int) []byte { return wire.AppendUint64(to, uint64(values.Value(row))) }
	case *array.Timestamp:
		return func(to []byte, row int) []byte { return wire.AppendUint64(to, uint64(values.Value(row)-epochMicros)) }
	case *array.Binary:
		return func(to []byte, row int) []byte { return append(to, values.Value(row)...) }
	case *array.String:
		if batch.Columns[column].Type.Kind != record.UUID {
			return func(to []byte, row int) []byte { return append(to, values.Value(row)...) }
		}
		return func(to []byte, row int) []byte {
			text = slices.DeleteFunc(append(text[:0], values.Value(row)...), func(b byte) bool { return b == '-' })
			to, _ = hex.AppendDecode(to, text) // the server refuses one that is cut short
			return to
		}
	default:
		return func(to []byte, row int) []byte {
			text = batch.AppendText(text[:0], column, row)
			return appendNumeric(to, text)
		}
	}
}

// appendNumeric takes a decimal in its standard form. A numeric has groups of four digits, counted from the point.
func appendNumeric(to, text []byte) []byte {
	const group, minus = 4, 0x4000
	var sign uint16
	if text[0] == '-' {
		sign, text = minus, text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	before, after := (len(whole)+group-1)/group, (len(fraction)+group-1)/group
	for _, field := range [...]uint16{uint16(before + after), uint16(before - 1), sign, uint16(len(fraction))} {
		to = wire.AppendUint16(to, field)
	}
	for end := len(whole) - (before-1)*group; end <= len(whole); end += group {
		to = wire.AppendUint16(to, digitsAt(whole, end-group, end))
	}
	for start := 0; start < len(fraction); start += group {
		to = wire.AppendUint16(to, digitsAt(fraction, start, start+group))
	}
	return to
}

// digitsAt reads a number from some places, with zeros for those outside the digits.
func digitsAt(digits []byte, start, end int) (number uint16) {
	for i := start; i < end; i++ {
		if number *= 10; i >= 0 && i < len(digits) {
			number += uint16(digits[i] - '0')
		}
	}
	return number
}
