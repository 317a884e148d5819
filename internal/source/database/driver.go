package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"time"

	"freshet/internal/project"
	"freshet/internal/record"
)

// driverSession is a session through database/sql.
type driverSession struct {
	db   *sql.DB
	conn *sql.Conn
	zone time.Duration
	// typeOf gives a column's types, from what the driver calls its own.
	typeOf func(native string, precision, scale int64) project.Column
	// writerFor is for the columns that need more than write. It gives nil for the others.
	writerFor func(project.Column) writer
}

// writer appends a driver's value, which is not NULL, in its standard form. It gives nil to make it NULL.
type writer func(to []byte, value any) ([]byte, error)

// start connects, runs the settings, and asks for the seconds by which the database's zone is ahead of UTC.
func (s *driverSession) start(ctx context.Context, db *sql.DB, askOffset string, settings ...string) (_ session, err error) {
	s.db = db
	if s.conn, err = db.Conn(ctx); err != nil {
		_ = db.Close() // it has no connection
		return nil, err
	}
	var seconds float64
	err = s.conn.QueryRowContext(ctx, askOffset).Scan(&seconds)
	for i := 0; err == nil && i < len(settings); i++ {
		_, err = s.conn.ExecContext(ctx, settings[i])
	}
	if s.zone = time.Duration(seconds * float64(time.Second)).Round(time.Minute); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *driverSession) offset() time.Duration          { return s.zone }
func (s *driverSession) ping(ctx context.Context) error { return s.conn.PingContext(ctx) }
func (s *driverSession) close()                         { _, _ = s.conn.Close(), s.db.Close() } // it has only read

func (s *driverSession) columns(ctx context.Context, query string) (columns []project.Column, _ error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports whatever Close would
	types, err := rows.ColumnTypes()
	for _, t := range types {
		precision, scale, sized := t.DecimalSize()
		column := s.typeOf(t.DatabaseTypeName(), precision, scale)
		if column.Name, column.Native = t.Name(), t.DatabaseTypeName(); sized && column.Type.Kind != record.Double {
			column.Native += fmt.Sprintf("(%d,%d)", precision, scale)
		}
		columns = append(columns, column)
	}
	rows.Next() // some errors come only now
	return columns, cmp.Or(err, rows.Err())
}

// cell scans one column.
type cell struct {
	write writer
	room  []byte
	value *[]byte
}

func (c *cell) Scan(value any) (err error) {
	if *c.value = nil; value != nil {
		if *c.value, err = c.write(c.room[:0], value); cap(*c.value) > cap(c.room) {
			c.room = *c.value
		}
	}
	return err
}

func (s *driverSession) rows(ctx context.Context, query string, args []string, selected []Selected, visit func([][]byte) error) error {
	var parameters []any
	for _, arg := range args {
		parameters = append(parameters, arg)
	}
	rows, err := s.conn.QueryContext(ctx, query, parameters...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports whatever Close would
	names, err := rows.Columns()
	values, cells := make([][]byte, len(names)), make([]any, len(names))
	for i := range cells {
		var column project.Column
		if selected != nil {
			column = selected[i].Column
		}
		cells[i] = &cell{write: s.writer(column), room: make([]byte, 0, 64), value: &values[i]}
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(cells...); err == nil {
			err = visit(values)
		}
	}
	return cmp.Or(err, rows.Err())
}

func (s *driverSession) writer(column project.Column) writer {
	if s.writerFor != nil {
		if special := s.writerFor(column); special != nil {
			return special
		}
	}
	layout := cmp.Or(layouts[cmp.Or(column.Moment, column.Type).Kind], layouts[record.Timestamp])
	return func(to []byte, value any) ([]byte, error) {
		switch value := value.(type) {
		case []byte:
			return append(to, value...), nil
		case string:
			return append(to, value...), nil
		case int64:
			return strconv.AppendInt(to, value, 10), nil
		case float64:
			return appendFloat(to, value, 64), nil
		case bool:
			return strconv.AppendBool(to, value), nil
		case time.Time:
			return value.AppendFormat(to, layout), nil
		default:
			return nil, unreadable(value)
		}
	}
}

var layouts = map[record.Kind]string{
	record.Date: dateLayout, record.Time: "15:04:05.999999999", record.Timestamp: secondLayout + ".999999999",
	record.TimestampTZ: secondLayout + ".999999999Z07:00",
}

// unreadableError is a value of a type that is not known here.
type unreadableError struct{ goType string }

func (e *unreadableError) Error() string {
	return "its driver gives a " + e.goType + ", which Freshet cannot read; cast the column to text in a query"
}

func unreadable(value any) error { return &unreadableError{fmt.Sprintf("%T", value)} }

// appendFloat writes the fewest digits that give the same float of so many bits.
func appendFloat(to []byte, value float64, bits int) []byte {
	switch size := math.Abs(value); {
	case math.IsInf(value, 1):
		return append(to, "Infinity"...)
	case math.IsInf(value, -1):
		return append(to, "-Infinity"...)
	case size == 0 || size >= 1e-20 && size < 1e21:
		return strconv.AppendFloat(to, value, 'f', -1, bits)
	default:
		return strconv.AppendFloat(to, value, 'g', -1, bits)
	}
}

// writeSingle is for a float of 32 bits that has come as one of 64. Like PostgreSQL, it gives 0.1 for 0.1.
func writeSingle(to []byte, value any) ([]byte, error) {
	switch number := value.(type) {
	case float64:
		return appendFloat(to, number, 32), nil
	case float32: // MySQL's max of a cursor
		return appendFloat(to, float64(number), 32), nil
	default:
		return nil, unreadable(value)
	}
}

// typed is a column of a kind, or of text if that is none.
func typed(kind record.Kind) project.Column {
	return project.Column{Type: record.Type{Kind: cmp.Or(kind, record.Text)}}
}

// fine is a column of times that may be finer than microseconds.
func fine(kind record.Kind) project.Column { return project.Column{Moment: record.Type{Kind: kind}} }
