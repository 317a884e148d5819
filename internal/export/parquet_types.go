package export

import (
	"encoding/binary"
	"fmt"
	"uuid"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"freshet/internal/record"
)

// The types are chosen here, since a batch has uuid and json as plain text, and a time with no word on its zone.

const noFieldID = -1

func parquetField(column record.Column) (schema.Node, error) {
	const micros, wide = schema.TimeUnitMicros, 16
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical, length := parquet.Types.Int64, -1
	switch t := column.Type; t.Kind {
	case record.Text:
		logical, physical = schema.StringLogicalType{}, parquet.Types.ByteArray
	case record.JSON:
		logical, physical = schema.JSONLogicalType{}, parquet.Types.ByteArray
	case record.Bytes:
		physical = parquet.Types.ByteArray
	case record.UUID:
		logical, physical, length = schema.UUIDLogicalType{}, parquet.Types.FixedLenByteArray, wide
	case record.Boolean:
		physical = parquet.Types.Boolean
	case record.SmallInt:
		logical, physical = schema.NewIntLogicalType(16, true), parquet.Types.Int32
	case record.Integer:
		physical = parquet.Types.Int32
	case record.Double:
		physical = parquet.Types.Double
	case record.Decimal:
		if logical = schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale)); t.Precision > 18 {
			physical, length = parquet.Types.FixedLenByteArray, wide
		}
	case record.Date:
		logical, physical = schema.DateLogicalType{}, parquet.Types.Int32
	case record.Time:
		logical = schema.NewTimeLogicalType(false, micros)
	case record.Timestamp, record.TimestampTZ:
		logical = schema.NewTimestampLogicalType(t.Kind == record.TimestampTZ, micros)
	}
	return schema.NewPrimitiveNodeLogical(column.Name, parquet.Repetitions.Optional, logical, physical, length, noFieldID)
}

func writeColumn(chunk file.ColumnChunkWriter, values arrow.Array, t record.Type) error {
	switch a := values.(type) {
	case *array.String:
		if t.Kind == record.UUID {
			return writeValues(chunk, a, func(i int) parquet.FixedLenByteArray {
				id := uuid.MustParse(a.Value(i)) // converting has checked it
				return id[:]
			})
		}
		data, offsets := a.ValueBytes(), a.ValueOffsets()
		return writeValues(chunk, a, func(i int) parquet.ByteArray { return data[offsets[i]:offsets[i+1]] })
	case *array.Binary:
		return writeValues(chunk, a, func(i int) parquet.ByteArray { return a.Value(i) })
	case *array.Boolean:
		return writeValues(chunk, a, a.Value)
	case *array.Float64:
		return writeValues(chunk, a, a.Value)
	case *array.Int16:
		return writeValues(chunk, a, func(i int) int32 { return int32(a.Value(i)) })
	case *array.Decimal128:
		return writeValues(chunk, a, func(i int) parquet.FixedLenByteArray {
			high := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(a.Value(i).HighBits()))
			return binary.BigEndian.AppendUint64(high, a.Value(i).LowBits())
		})
	case *array.Int32, *array.Date32:
		numbers := arrow.GetValues[int32](a.Data(), 1)
		return writeValues(chunk, a, func(i int) int32 { return numbers[i] })
	default: // the others are all numbers of 64 bits, in the units that Parquet has too
		numbers := arrow.GetValues[int64](a.Data(), 1)
		return writeValues(chunk, a, func(i int) int64 { return numbers[i] })
	}
}

// writeValues hands Parquet the values that are not NULL, and a level for each row that says which those are.
func writeValues[T any](chunk file.ColumnChunkWriter, values arrow.Array, value func(row int) T) error {
	writer, ok := chunk.(interface {
		WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
	})
	if !ok {
		return fmt.Errorf("values of type %s do not fit the Parquet column %s", values.DataType(), chunk.Descr())
	}
	const step = 4096
	present, levels := make([]T, 0, step), make([]int16, 0, step)
	for row := range values.Len() {
		if values.IsNull(row) {
			levels = append(levels, 0)
		} else {
			present, levels = append(present, value(row)), append(levels, 1)
		}
		if len(levels) == step || row == values.Len()-1 {
			if _, err := writer.WriteBatch(present, levels, nil); err != nil {
				return err
			}
			present, levels = present[:0], levels[:0]
		}
	}
	return nil
}
