package export

import (
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/record"
)

// A row group is held in memory until it has so many rows or bytes.
const groupRows, groupBytes = 128 << 10, 32 << 20

// parquetWriter converts the values as a source's are converted, so one that would not be exact is an error.
type parquetWriter struct {
	to      io.Writer
	file    *file.Writer
	columns []record.Column
	group   *record.Builder
	text    []byte
}

func (w *parquetWriter) Start(columns []query.Column) (err error) {
	if err := refuseRepeatedNames(columns); err != nil {
		return err
	}
	fields := make(schema.FieldList, len(columns))
	for i, column := range columns {
		if fields[i], err = parquetField(column.Column); err != nil {
			return err
		}
		w.columns = append(w.columns, column.Column)
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, noFieldID)
	if err != nil {
		return err
	}
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryPageSizeLimit(64<<10))
	w.group = record.NewBuilder(w.columns)
	w.file, err = file.NewParquetWriterWithError(struct{ io.Writer }{w.to}, root, file.WithWriterProps(properties)) // which would close a file
	return err
}

var standard = &record.Notation{Zone: time.UTC}

func (w *parquetWriter) Row(values []record.Value) error {
	for i, value := range values {
		if !value.Set {
			continue
		}
		if w.text = append(w.text[:0], value.Text...); w.columns[i].Type.Kind == record.Text {
			w.group.SetBytes(i, w.text)
		} else if w.group.Convert(i, w.text, standard, false) != nil {
			return problem.New(problem.Invalid, "column %q has the value %s, which its Parquet type %s cannot hold exactly; "+
				"cast it in the query to a type that does, or to text", w.columns[i].Name, problem.Excerpt(value.Text), w.columns[i].Type)
		}
	}
	if w.group.EndRow(); w.group.Len() == 1024 {
		w.group.Reserve(min(groupRows, 1024*(groupBytes/w.group.Size())))
	}
	if w.group.Len() < groupRows && w.group.Size() < groupBytes {
		return nil
	}
	return w.writeGroup()
}

func (w *parquetWriter) writeGroup() error {
	batch := w.group.Batch()
	w.group = record.NewBuilder(w.columns)
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i := range w.columns {
		chunk, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := errors.Join(writeColumn(chunk, batch.Arrow([]int{i}).Column(0), w.columns[i].Type), chunk.Close()); err != nil {
			return err
		}
	}
	return group.Close()
}

func (w *parquetWriter) Finish(time.Time) error {
	if w.group.Len() > 0 {
		if err := w.writeGroup(); err != nil {
			return err
		}
	}
	return w.file.Close()
}
