package record

import (
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Batch is a set of rows in Arrow's columnar form. Its memory is the garbage collector's.
type Batch struct {
	Columns []Column
	arrays  []arrow.Array // nil for a column that is NULL throughout
	rows    int
}

// Len is the number of rows.
func (b Batch) Len() int { return b.rows }

// Numbered adds NumberColumn, counting from first.
func (b Batch) Numbered(first int64) Batch {
	numbers := make([]int64, b.rows)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int64Traits.CastToBytes(numbers))}
	column := array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int64, b.rows, buffers, nil, 0, 0))
	return Batch{append(slices.Clip(b.Columns), NumberColumn), append(slices.Clip(b.arrays), column), b.rows}
}

// Size is about the memory that the batch takes.
func (b Batch) Size() (bytes int64) {
	for _, values := range b.arrays {
		if values != nil {
			bytes += int64(values.Data().SizeInBytes())
		}
	}
	return bytes
}

// Select gives the chosen columns.
func (b Batch) Select(chosen []int) Batch {
	selected := Batch{rows: b.rows}
	for _, column := range chosen {
		selected.Columns, selected.arrays = append(selected.Columns, b.Columns[column]), append(selected.arrays, b.arrays[column])
	}
	return selected
}

// HasValues reports whether the column is anything but NULL in some row.
func (b Batch) HasValues(column int) bool { return b.arrays[column] != nil }

// IsNull reports whether a value is NULL.
func (b Batch) IsNull(column, row int) bool {
	return b.arrays[column] == nil || b.arrays[column].IsNull(row)
}

// Bytes gives a value of that type which is not NULL. It is the batch's own memory.
func (b Batch) Bytes(column, row int) []byte { return b.arrays[column].(*array.Binary).Value(row) }

// Arrow gives the chosen columns as an Arrow record batch.
func (b Batch) Arrow(chosen []int) arrow.RecordBatch {
	fields, arrays := make([]arrow.Field, len(chosen)), make([]arrow.Array, len(chosen))
	for i, column := range chosen {
		fields[i] = arrow.Field{Name: b.Columns[column].Name, Type: b.Columns[column].Type.arrow(), Nullable: true}
		if arrays[i] = b.arrays[column]; arrays[i] == nil {
			arrays[i] = array.MakeArrayOfNull(memory.DefaultAllocator, fields[i].Type, b.rows)
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(b.rows))
}

// Filled lists the columns that have a value in any of the batches.
func Filled(batches ...Batch) []int {
	var filled []int
	for column := range batches[0].Columns {
		if slices.ContainsFunc(batches, func(b Batch) bool { return b.HasValues(column) }) {
			filled = append(filled, column)
		}
	}
	return filled
}

// AppendText appends a value that is not NULL in its standard form, which Convert reads back exactly.
func (b Batch) AppendText(text []byte, column, row int) []byte {
	t := b.Columns[column].Type
	switch values := b.arrays[column].(type) {
	case *array.String:
		return append(text, values.Value(row)...)
	case *array.Binary:
		return base64.StdEncoding.AppendEncode(text, values.Value(row))
	case *array.Int64:
		return strconv.AppendInt(text, values.Value(row), 10)
	case *array.Float64:
		return strconv.AppendFloat(text, values.Value(row), 'g', -1, 64)
	case *array.Decimal64:
		return AppendScaled(text, strconv.FormatInt(int64(values.Value(row)), 10), t.Scale)
	case *array.Decimal128:
		return AppendScaled(text, values.Value(row).BigInt().String(), t.Scale)
	case *array.Date32:
		return values.Value(row).ToTime().AppendFormat(text, "2006-01-02")
	case *array.Time64:
		return values.Value(row).ToTime(arrow.Microsecond).AppendFormat(text, "15:04:05.999999")
	case *array.Timestamp:
		text = values.Value(row).ToTime(arrow.Microsecond).AppendFormat(text, "2006-01-02T15:04:05.999999")
		if t.Kind == TimestampTZ {
			text = append(text, 'Z')
		}
		return text
	default:
		return append(text, values.ValueStr(row)...)
	}
}

// AppendScaled puts the decimal point into a whole number.
func AppendScaled(text []byte, number string, scale int) []byte {
	if number[0] == '-' {
		text, number = append(text, '-'), number[1:]
	}
	for range scale + 1 - len(number) {
		text = append(text, '0')
	}
	if text = append(text, number...); scale > 0 {
		text = slices.Insert(text, len(text)-scale, '.')
	}
	return text
}

// width is the size of a value in a builder, or 0 where that varies.
func (t Type) width() int {
	const digitsInInt64 = 18
	switch t.Kind {
	case Boolean:
		return 1
	case SmallInt:
		return 2
	case Integer, Date:
		return 4
	case Text, UUID, JSON, Bytes:
		return 0
	default:
		if t.Precision > digitsInInt64 {
			return 16
		}
		return 8
	}
}

var arrowTypes = map[Kind]arrow.DataType{
	Text:        arrow.BinaryTypes.String,
	Boolean:     arrow.FixedWidthTypes.Boolean,
	SmallInt:    arrow.PrimitiveTypes.Int16,
	Integer:     arrow.PrimitiveTypes.Int32,
	BigInt:      arrow.PrimitiveTypes.Int64,
	Double:      arrow.PrimitiveTypes.Float64,
	Date:        arrow.FixedWidthTypes.Date32,
	Time:        arrow.FixedWidthTypes.Time64us,
	Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	TimestampTZ: arrow.FixedWidthTypes.Timestamp_us,
	UUID:        arrow.BinaryTypes.String,
	JSON:        arrow.BinaryTypes.String,
	Bytes:       arrow.BinaryTypes.Binary,
}

func (t Type) arrow() arrow.DataType {
	switch {
	case t.Kind != Decimal:
		return arrowTypes[t.Kind]
	case t.width() == 8:
		return &arrow.Decimal64Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	default:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	}
}
