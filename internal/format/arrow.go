package format

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

// batches is an open file of Arrow's arrays.
type batches struct {
	schema *arrow.Schema
	next   func() (columns []arrow.Array, done int64, err error) // gives io.EOF at the end
	close  func() error
	rows   int64 // 0 if the file does not say
	// textLeaves marks the binary columns that Parquet says are text, counted through nested ones.
	textLeaves []bool
}

func (in *input) openArrow(s stream, isFile bool) (contents, error) {
	if isFile {
		whole, err := in.atHand(s)
		if err != nil {
			return contents{}, err
		}
		return in.columnar(func(room *budget) (batches, error) { return in.arrowFile(whole, room) })
	}
	return in.columnar(func(room *budget) (batches, error) { return arrowStream(s, room) })
}

func (in *input) arrowFile(whole *io.SectionReader, room *budget) (batches, error) {
	if err := vetArrowFile(whole); err != nil {
		return batches{}, err
	}
	reader, err := ipc.NewFileReader(io.NewSectionReader(whole, 0, whole.Size()), ipc.WithAllocator(room), ipc.WithBodySizeLimit(0))
	if err != nil {
		return batches{}, err
	}
	read := 0
	return batches{schema: reader.Schema(), close: reader.Close, next: func() ([]arrow.Array, int64, error) {
		if read++; read > reader.NumRecords() {
			return nil, 0, io.EOF
		}
		batch, err := reader.RecordBatch(read - 1)
		if err != nil {
			return nil, 0, damaged(err)
		}
		return batch.Columns(), in.share(int64(read), int64(reader.NumRecords())), nil
	}}, nil
}

func arrowStream(s stream, room *budget) (batches, error) {
	from, done, err := s.open()
	if err != nil {
		return batches{}, err
	}
	reader, err := ipc.NewReader(&vettedStream{body: io.LimitedReader{R: from}}, ipc.WithAllocator(room), ipc.WithBodySizeLimit(0))
	if err != nil {
		_ = from.Close() // the other error says more
		return batches{}, err
	}
	return batches{schema: reader.Schema(), close: from.Close, next: func() ([]arrow.Array, int64, error) {
		if reader.Next() {
			return reader.RecordBatch().Columns(), done(), nil
		} else if reader.Err() != nil {
			return nil, 0, reader.Err()
		}
		if n, err := io.ReadFull(from, []byte{0}); n == 0 {
			return nil, 0, err
		}
		return nil, 0, problem.New(problem.Invalid, "more follows the end of the Arrow stream; keep each stream in a file of its own")
	}}, nil
}

// budget bounds the memory for one batch, whose sizes the file is free to make up. An allocator can only panic.
type budget struct {
	memory.GoAllocator
	used, most int64
}

func (b *budget) Allocate(size int) []byte {
	b.spend(size)
	return b.GoAllocator.Allocate(size)
}

func (b *budget) Reallocate(size int, old []byte) []byte {
	b.spend(size - len(old))
	return b.GoAllocator.Reallocate(size, old)
}

func (b *budget) spend(size int) {
	if b.used += int64(size); b.used > b.most {
		panic("over the budget")
	}
}

// withBatches turns the panics with which Arrow's readers meet a damaged file into errors.
func (in *input) withBatches(open func(*budget) (batches, error), use func(batches, *budget) error) (err error) {
	room := &budget{most: max(in.limits.Body, project.DefaultLimits.Body)}
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Errorf("%v", cause))
		}
		if room.used > room.most {
			err = in.unpacksTooLarge("a batch of the file's rows", room.most)
		}
	}()
	file, err := open(room)
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = file.close() }() // reading has reported whatever is wrong
	return use(file, room)
}

// columnar makes a table of batches.
func (in *input) columnar(open func(*budget) (batches, error)) (contents, error) {
	t := &table{unit: "row"}
	err := in.withBatches(open, func(file batches, _ *budget) error {
		leaves := &renderers{textLeaves: file.textLeaves}
		for _, field := range file.schema.Fields() {
			t.names, t.types = append(t.names, field.Name), append(t.types, leaves.typeOf(field.Type))
		}
		if t.width = len(t.names); t.width > in.limits.Fields {
			return tooManyFields(in.limits)
		}
		return nil
	})
	t.blocks = func(ctx context.Context, yield func(block) error) error {
		return in.withBatches(open, func(file batches, room *budget) error { return in.batchBlocks(ctx, t, file, room, yield) })
	}
	t.adapter = func(column int, kind record.Kind) func(tableCell) tableCell {
		switch {
		case t.types[column].Kind == record.Bytes && kind != record.Bytes:
			return textOfBinary
		case t.types[column].IsNumber() && kind.Question() == record.DateOrder:
			return digitsOfDate
		default:
			return nil
		}
	}
	return contents{table: t}, err
}

func (in *input) batchBlocks(ctx context.Context, t *table, file batches, room *budget, yield func(block) error) error {
	var held heldRows
	most, line, done := mostRows(in.columns, t.names), 0, int64(0)
	for ctx.Err() == nil {
		room.used = 0
		columns, next, err := file.next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is not the end
			return yield(held.take(done))
		} else if err != nil {
			return t.at(line+1, damaged(err))
		}
		if len(columns) == 0 {
			continue
		} else if err := in.boundCells(max(int64(line)+int64(columns[0].Len()), file.rows), len(columns)); err != nil {
			return err
		}
		build := renderers{textLeaves: file.textLeaves, most: int(in.limits.Record)}
		render := make([]renderer, len(columns))
		for i, values := range columns {
			render[i] = build.of(values)
		}
		for i := range columns[0].Len() {
			line++
			if err := in.holdRow(&held, render, i); err != nil {
				return t.at(line, err)
			}
			if held.endRow(line); held.isFull(most) {
				if err := yield(held.take(done)); err != nil {
					return err
				}
			}
		}
		done = next
	}
	return ctx.Err()
}

// boundCells counts a pushed cell as a byte. Any number of empty ones take no room, in the body or once decoded.
func (in *input) boundCells(rows int64, columns int) error {
	if in.caller == pushRoute && (rows < 0 || rows > in.limits.Body/int64(columns)) {
		return in.unpacksTooLarge("the body", in.limits.Body)
	}
	return nil
}

func (in *input) holdRow(held *heldRows, render []renderer, i int) error {
	rowStart := len(held.text)
	for column, value := range render {
		start := len(held.text)
		text, f := value(held.text, i)
		switch held.text = text; {
		case int64(len(held.text)-rowStart) > in.limits.Record:
			return tooLarge(in.limits)
		case f != typed && !utf8.Valid(held.text[start:]):
			return problem.New(problem.Invalid, "the text in column %d is not UTF-8; write that column as binary", column+1)
		}
		held.endCell(f, f == literal && len(held.text) == start)
	}
	return nil
}

// textOfBinary is for the writers that do not mark their text as such. Other bytes become what no field takes.
func textOfBinary(c tableCell) tableCell {
	if text, _ := base64.StdEncoding.AppendDecode([]byte{}, c.text); utf8.Valid(text) {
		return tableCell{text, typed}
	}
	return tableCell{fmt.Appendf(nil, `{"base64":%q}`, c.text), literal}
}
