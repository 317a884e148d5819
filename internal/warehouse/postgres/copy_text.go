package postgres

import (
	"bufio"
	"context"
	"encoding/hex"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"

	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// CopyInto implements warehouse.Copier. Only the text format of COPY leaves the casts to the server.
func (t *transaction) CopyInto(ctx context.Context, table string, batch record.Batch) (rows int64, _ error) {
	names := make([]string, len(batch.Columns))
	for i, column := range batch.Columns {
		names[i] = sqltext.Name(column.Name)
	}
	from, to := io.Pipe()
	defer func() { _ = from.Close() }() // which ends the writer, and cannot fail
	go func() { to.CloseWithError(writeCopyText(to, batch)) }()
	err := t.raw(func(conn *pgx.Conn) error {
		tag, err := conn.PgConn().CopyFrom(ctx, from, "copy "+table+" ("+strings.Join(names, ", ")+") from stdin")
		rows = tag.RowsAffected()
		return err
	})
	return rows, err
}

func writeCopyText(to io.Writer, batch record.Batch) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	var line, value []byte
	for row := range batch.Len() {
		line = line[:0]
		for i, column := range batch.Columns {
			switch {
			case batch.IsNull(i, row):
				line = append(line, `\N`...)
			case column.Type.Kind == record.Bytes:
				line = hex.AppendEncode(append(line, `\\x`...), batch.Bytes(i, row))
			default:
				value = batch.AppendText(value[:0], i, row)
				line = appendEscaped(line, value)
			}
			line = append(line, '\t')
		}
		line[len(line)-1] = '\n'
		if _, err := buffered.Write(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

var escapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendEscaped(to, text []byte) []byte {
	for _, b := range text {
		if escapes[b] != 0 {
			to, b = append(to, '\\'), escapes[b]
		}
		to = append(to, b)
	}
	return to
}
