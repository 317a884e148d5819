package postgres

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"

	"freshet/internal/record"
)

func (t *transaction) Load(ctx context.Context, table string, columns []record.Column, batches ...record.Batch) error {
	if !t.tables[table] {
		definitions := make([]string, len(columns))
		for i, column := range columns {
			definitions[i] = column.Name + " " + dialect.Type(column.Type)
		}
		create := "create temp table " + table + " (" + strings.Join(definitions, ", ") + ") on commit drop"
		if _, err := t.Exec(ctx, create); err != nil {
			return err
		}
		t.tables[table] = true
	}
	if len(batches) == 0 {
		return nil
	}
	filled := record.Filled(batches...)
	if len(filled) == 0 {
		filled = []int{0} // COPY needs a column to count the rows by
	}
	names := make([]string, len(filled))
	for i, column := range filled {
		names[i] = columns[column].Name
	}
	statement := "copy " + workSchema + table + " (" + strings.Join(names, ", ") + ") from stdin; " + analyze(table)
	return t.raw(func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, &copyText{batches: batches, columns: filled}, statement)
		return err
	})
}

// copyText reads batches in the text format of COPY. It makes them as the server takes them, so the two work at once.
type copyText struct {
	batches []record.Batch
	columns []int
	row     int // the next of batches[0]
	ready   []byte
	read    int // of ready
	value   []byte
}

func (c *copyText) Read(to []byte) (int, error) {
	if c.read == len(c.ready) {
		c.ready, c.read = c.ready[:0], 0
		for len(c.ready) < len(to) && len(c.batches) > 0 {
			if c.row == c.batches[0].Len() {
				c.batches, c.row = c.batches[1:], 0
			} else if err := c.appendRow(c.batches[0]); err != nil {
				return 0, err
			}
		}
		if len(c.ready) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(to, c.ready[c.read:])
	c.read += n
	return n, nil
}

func (c *copyText) appendRow(batch record.Batch) error {
	for _, column := range c.columns {
		switch kind := batch.Columns[column].Type.Kind; {
		case batch.IsNull(column, c.row):
			c.ready = append(c.ready, `\N`...)
		case kind == record.Text || kind == record.JSON:
			c.value = batch.AppendText(c.value[:0], column, c.row)
			c.ready = appendEscaped(c.ready, c.value)
		case kind == record.Bytes:
			c.value = batch.AppendText(c.value[:0], column, c.row)
			decoded, err := base64.StdEncoding.AppendDecode(nil, c.value)
			if err != nil {
				return err
			}
			c.ready = hex.AppendEncode(append(c.ready, `\\x`...), decoded)
		default:
			c.ready = batch.AppendText(c.ready, column, c.row)
		}
		c.ready = append(c.ready, '\t')
	}
	c.ready[len(c.ready)-1] = '\n'
	c.row++
	return nil
}

var escapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendEscaped(to, text []byte) []byte {
	start := 0
	for i, b := range text {
		if escapes[b] != 0 {
			to = append(append(to, text[start:i]...), '\\', escapes[b])
			start = i + 1
		}
	}
	return append(to, text[start:]...)
}
