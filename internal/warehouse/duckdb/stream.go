package duckdb

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"time"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/record"
)

// The driver has DuckDB compute a whole result before it gives the first row, in memory that no limit bounds. DuckDB
// can stream, so this file asks it to, through the C interface and on the driver's connection.

// StreamTexts implements warehouse.Streamer.
func (s session) StreamTexts(ctx context.Context, query string, visit func([]record.Value) error, args ...record.Value) error {
	err := s.conn.Raw(func(driverConn any) error {
		conn := driverConn.(directConn).handle
		defer interruptWith(ctx, conn)()
		return stream(ctx, conn, query, args, visit)
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return s.in.notice(err)
}

// interruptWith interrupts the connection once the context ends. It repeats that, since starting a statement clears it.
func interruptWith(ctx context.Context, conn bindings.Connection) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for {
			bindings.Interrupt(conn)
			select {
			case <-stopping:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	return func() {
		if close(stopping); !cancel() {
			<-stopped
		}
	}
}

func stream(ctx context.Context, conn bindings.Connection, query string, args []record.Value, visit func([]record.Value) error) error {
	var statement bindings.PreparedStatement
	defer bindings.DestroyPrepare(&statement)
	if bindings.Prepare(conn, query, &statement) == bindings.StateError {
		return &duckdb.Error{Msg: bindings.PrepareError(statement)}
	}
	for i, arg := range args { // one that cannot be bound is missed when the statement runs
		if arg.Set {
			bindings.BindVarchar(statement, bindings.IdxT(i+1), arg.Text)
		} else {
			bindings.BindNull(statement, bindings.IdxT(i+1))
		}
	}
	var result bindings.Result
	defer bindings.DestroyResult(&result)
	if bindings.ExecutePreparedStreaming(statement, &result) == bindings.StateError {
		return errorOf(&result)
	}
	columns := make([][]record.Value, bindings.ColumnCount(&result))
	for i := range columns {
		if bindings.ColumnType(&result, bindings.IdxT(i)) != bindings.TypeVarchar {
			return errors.New("only text can be streamed")
		}
	}
	for row := make([]record.Value, len(columns)); ctx.Err() == nil; {
		chunk := bindings.FetchChunk(result)
		if chunk.Ptr == nil { // the end and a failure look the same
			return errorOf(&result)
		}
		if err := visitChunk(chunk, columns, row, visit); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// visitChunk destroys the chunk. It copies a few rows at a time, since DuckDB's 2,048 can be gigabytes.
func visitChunk(chunk bindings.DataChunk, columns [][]record.Value, row []record.Value, visit func([]record.Value) error) error {
	const mostCopied = 4 << 20
	defer bindings.DestroyDataChunk(&chunk)
	rows, vectors := int(bindings.DataChunkGetSize(chunk)), make([]textVector, len(columns))
	for i := range vectors {
		vectors[i] = textsOf(bindings.DataChunkGetVector(chunk, bindings.IdxT(i)), rows)
	}
	for start, end := 0, 0; start < rows; start = end {
		for size := 0; end < rows && size < mostCopied; end++ {
			for i := range vectors {
				size += len(vectors[i].at(end))
			}
		}
		for i := range columns {
			columns[i] = vectors[i].appendTo(columns[i][:0], start, end)
		}
		for r := range end - start {
			for i := range columns {
				row[i] = columns[i][r]
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func errorOf(result *bindings.Result) error {
	if message := bindings.ResultError(result); message != "" {
		return &duckdb.Error{Type: duckdb.ErrorType(bindings.ResultErrorType(result)), Msg: message}
	}
	return nil
}

// text is the C interface's duckdb_string_t: a length, and then up to 12 bytes, or else 4 and a pointer to all.
type text [16]byte

func (t *text) bytes() []byte {
	length := binary.NativeEndian.Uint32(t[:])
	if length <= 12 {
		return t[4 : 4+length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&t[8])), length)
}

// validity has a bit for each row that is not NULL. A vector without any has no bits.
type validity struct{ bits *uint64 }

func validityOf(vector bindings.Vector) validity {
	return validity{(*uint64)(bindings.VectorGetValidity(vector))}
}

func (v validity) has(row int) bool {
	return v.bits == nil || unsafe.Slice(v.bits, row/64+1)[row/64]&(1<<(row%64)) != 0
}

type textVector struct {
	validity
	texts []text
}

func textsOf(vector bindings.Vector, rows int) textVector {
	return textVector{validityOf(vector), unsafe.Slice((*text)(bindings.VectorGetData(vector)), rows)}
}

func (v *textVector) at(row int) []byte {
	if !v.has(row) {
		return nil
	}
	return v.texts[row].bytes()
}

// appendTo copies some rows' values into one allocation.
func (v *textVector) appendTo(values []record.Value, start, end int) []record.Value {
	size := 0
	for r := start; r < end; r++ {
		size += len(v.at(r))
	}
	var all strings.Builder
	all.Grow(size)
	for r := start; r < end; r++ {
		at := all.Len()
		all.Write(v.at(r))
		values = append(values, record.Value{Text: all.String()[at:], Set: v.has(r)})
	}
	return values
}
