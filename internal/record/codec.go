package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Encode appends the batch as an Arrow IPC stream, leaving out the columns that are NULL throughout.
func (b Batch) Encode(to *bytes.Buffer) error {
	filled := b.Arrow(Filled(b))
	writer := ipc.NewWriter(to, ipc.WithSchema(filled.Schema()))
	return errors.Join(writer.Write(filled), writer.Close())
}

// DecodeBatch reads what Encode wrote for these columns.
func DecodeBatch(data []byte, columns []Column) (Batch, error) {
	reader, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return Batch{}, err
	}
	filled, err := reader.Read()
	if err != nil {
		return Batch{}, err
	}
	batch := Batch{Columns: columns, arrays: make([]arrow.Array, len(columns)), rows: int(filled.NumRows())}
	next := 0 // the columns come in order, so each search starts where the last one ended
	for i, values := range filled.Columns() {
		name := filled.ColumnName(i)
		skipped := slices.IndexFunc(columns[next:], func(c Column) bool { return c.Name == name })
		if skipped < 0 || !arrow.TypeEqual(values.DataType(), columns[next+skipped].Type.arrow()) {
			return Batch{}, fmt.Errorf("column %s of type %s is not in the package's schema", name, values.DataType())
		}
		batch.arrays[next+skipped] = values
		next += skipped + 1
	}
	return batch, nil
}
