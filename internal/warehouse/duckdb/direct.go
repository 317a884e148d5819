package duckdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/record"
)

// The driver prepares every statement, and DuckDB plans a prepared statement again when it runs. Planning is most of what
// a small activation costs, so statements without parameters go to DuckDB as they are.

type directConnector struct{ *duckdb.Connector }

func (c directConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	handle := reflect.ValueOf(conn).Elem().FieldByName("conn").FieldByName("Ptr").UnsafePointer()
	return directConn{conn.(*duckdb.Conn), bindings.Connection{Ptr: handle}}, nil
}

type directConn struct {
	*duckdb.Conn
	handle bindings.Connection
}

// run leaves the result to be destroyed, unless it fails.
func (c directConn) run(ctx context.Context, statement string, result *bindings.Result) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer interruptWith(ctx, c.handle)()
	if bindings.Query(c.handle, statement, result) == bindings.StateError {
		defer bindings.DestroyResult(result)
		return errors.Join(ctx.Err(), errorOf(result))
	}
	return nil
}

func (c directConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		return c.Conn.ExecContext(ctx, statement, args)
	}
	var result bindings.Result
	if err := c.run(ctx, statement, &result); err != nil {
		return nil, err
	}
	defer bindings.DestroyResult(&result)
	return driver.RowsAffected(bindings.RowsChanged(&result)), nil
}

// QueryContext has the driver run a query again whose result has one of the rarer types. Those that write give a count.
func (c directConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if len(args) > 0 {
		return c.Conn.QueryContext(ctx, query, args)
	}
	rows := &directRows{}
	if err := c.run(ctx, query, &rows.result); err != nil {
		return nil, err
	}
	for i := range bindings.ColumnCount(&rows.result) {
		read := vectorReaders[bindings.ColumnType(&rows.result, i)]
		if read == nil {
			_ = rows.Close() // it cannot fail
			return c.Conn.QueryContext(ctx, query, nil)
		}
		rows.names, rows.readers = append(rows.names, bindings.ColumnName(&rows.result, i)), append(rows.readers, read)
	}
	return rows, nil
}

type vectorReader func(vector bindings.Vector, rows int) func(row int) driver.Value

var vectorReaders = map[bindings.Type]vectorReader{
	bindings.TypeBoolean: readPlain[bool], bindings.TypeInteger: readPlain[int32], bindings.TypeBigInt: readPlain[int64],
	bindings.TypeDouble: readPlain[float64], bindings.TypeVarchar: readTexts,
}

func readPlain[T bool | int32 | int64 | float64](vector bindings.Vector, rows int) func(int) driver.Value {
	values, validity := unsafe.Slice((*T)(bindings.VectorGetData(vector)), rows), validityOf(vector)
	return func(row int) driver.Value {
		if !validity.has(row) {
			return nil
		}
		return values[row]
	}
}

func readTexts(vector bindings.Vector, rows int) func(int) driver.Value {
	texts := textsOf(vector, rows)
	values := texts.appendTo(make([]record.Value, 0, rows), 0, rows)
	return func(row int) driver.Value {
		if !values[row].Set {
			return nil
		}
		return values[row].Text
	}
}

type directRows struct {
	result    bindings.Result
	names     []string
	readers   []vectorReader
	chunk     bindings.DataChunk
	columns   []func(row int) driver.Value // of the chunk
	row, rows int
}

func (r *directRows) Columns() []string { return r.names }

func (r *directRows) Next(values []driver.Value) error {
	for r.row == r.rows {
		bindings.DestroyDataChunk(&r.chunk)
		if r.chunk = bindings.FetchChunk(r.result); r.chunk.Ptr == nil { // the result is whole, so this is no failure
			return io.EOF
		}
		r.row, r.rows, r.columns = 0, int(bindings.DataChunkGetSize(r.chunk)), r.columns[:0]
		for i, read := range r.readers {
			r.columns = append(r.columns, read(bindings.DataChunkGetVector(r.chunk, bindings.IdxT(i)), r.rows))
		}
	}
	for i, column := range r.columns {
		values[i] = column(r.row)
	}
	r.row++
	return nil
}

func (r *directRows) Close() error {
	bindings.DestroyDataChunk(&r.chunk)
	bindings.DestroyResult(&r.result)
	return nil
}
