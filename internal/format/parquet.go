package format

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

func (in *input) openParquet(s stream) (contents, error) {
	whole, err := in.atHand(s)
	if err != nil {
		return contents{}, err
	}
	return in.columnar(func(room *budget) (batches, error) { return in.parquetFile(whole, room) })
}

func (in *input) parquetFile(whole *io.SectionReader, room *budget) (batches, error) {
	settings := parquet.NewReaderProperties(room)
	settings.BufferedStreamEnabled = true // or a row group would be read at once, whatever its size
	stored, err := file.NewParquetReader(io.NewSectionReader(whole, 0, whole.Size()), file.WithReadProps(settings))
	if err != nil {
		return batches{}, err
	}
	reader, err := pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{}, room)
	if err != nil {
		return batches{}, err
	}
	opened := batches{close: stored.Close}
	var leaves, groups []int
	for i := range stored.MetaData().Schema.NumColumns() {
		logical := stored.MetaData().Schema.Column(i).LogicalType()
		isText := logical.Equals(schema.JSONLogicalType{}) || logical.Equals(schema.EnumLogicalType{})
		leaves, opened.textLeaves = append(leaves, i), append(opened.textLeaves, isText)
	}
	p := &parquetRows{room: room, step: 1}
	for i := range stored.NumRowGroups() {
		groups, p.rows = append(groups, i), p.rows+stored.MetaData().RowGroup(i).NumRows()
	}
	opened.rows = p.rows
	p.columns, opened.schema, err = reader.GetFieldReaders(context.Background(), leaves, groups)
	opened.next = func() ([]arrow.Array, int64, error) {
		columns, err := p.next()
		return columns, in.share(p.read, p.rows), err
	}
	return opened, err
}

// parquetRows reads as many rows at a time as make a small batch. Only reading tells how large they are.
type parquetRows struct {
	columns          []*pqarrow.ColumnReader
	room             *budget
	rows, read, step int64
}

func (p *parquetRows) next() ([]arrow.Array, error) {
	const mostStep, smallBatch = 4096, 1 << 20
	step := min(p.step, p.rows-p.read)
	if step <= 0 {
		return nil, io.EOF
	}
	arrays, size := make([]arrow.Array, len(p.columns)), uint64(0)
	for i, column := range p.columns {
		chunks, err := column.NextBatch(step)
		switch {
		case err != nil:
			return nil, damaged(err)
		case int64(chunks.Len()) != step:
			return nil, errors.New("a column has fewer rows than the file says")
		case len(chunks.Chunks()) == 1:
			arrays[i] = chunks.Chunk(0)
		default:
			if arrays[i], err = array.Concatenate(chunks.Chunks(), p.room); err != nil {
				return nil, err
			}
		}
		size += arrays[i].Data().SizeInBytes()
	}
	if p.read += step; size < smallBatch {
		p.step = min(2*p.step, mostStep)
	} else {
		p.step = max(p.step/2, 1)
	}
	return arrays, nil
}
