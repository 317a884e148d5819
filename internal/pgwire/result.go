package pgwire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"freshet/internal/export"
	"freshet/internal/pgwire/catalog"
	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/record"
)

// result is a query.Sink that keeps rows as the DataRow messages that will be sent: a few in memory, more in a file.
type result struct {
	portal *portal
	zone   *time.Location
	folder string
	// The limit on bytes is the whole session's, so that cursors cannot fill the disk.
	limit, others, size int64

	encoders []encoder
	buffer   []byte
	file     *os.File
	rows     int64 // that have not been taken
	reader   io.Reader
	row      []byte
}

const mostInMemory = 256 << 10

// Start implements query.Sink. A change of the project can have changed the columns since the client was told of them.
func (r *result) Start(columns []query.Column) error {
	if len(columns) != len(r.portal.columns) {
		return errReshaped
	}
	for i, column := range columns {
		t, _ := catalog.TypeOf(column)
		if told, _ := catalog.TypeOf(r.portal.columns[i]); told != t || column.Name != r.portal.columns[i].Name {
			return errReshaped
		}
		if r.encoders = append(r.encoders, encoderFor(t.OID, r.portal.formats.of(i), r.zone)); r.portal.isCursor {
			r.encoders[i] = asItIs
		}
	}
	return nil
}

// Row implements query.Sink.
func (r *result) Row(values []record.Value) (err error) {
	start := len(r.buffer)
	row := binary.BigEndian.AppendUint16(append(r.buffer, 'D', 0, 0, 0, 0), uint16(len(values)))
	for i, value := range values {
		if row = append(row, 0xff, 0xff, 0xff, 0xff); value.Set { // which is the length of NULL
			at := len(row)
			if row, err = r.encoders[i](row, value.Text); err != nil {
				return fail("22003", "column %q: %s; cast it to text", r.portal.columns[i].Name, err)
			}
			binary.BigEndian.PutUint32(row[at-4:], uint32(len(row)-at))
		}
	}
	binary.BigEndian.PutUint32(row[start+1:], uint32(len(row)-start-1))
	if r.buffer, r.rows, r.size = row, r.rows+1, r.size+int64(len(row)-start); r.size+r.others > r.limit {
		return r.tooLarge()
	} else if len(row) >= mostInMemory {
		return r.spill()
	}
	return nil
}

func (r *result) tooLarge() error {
	what := "the result"
	if r.others > 0 {
		what += ", with those of the open cursors,"
	}
	return problem.New(problem.TooLarge, "%s is larger than %s; ask for less, export it with freshet query --output, or raise limits.body",
		what, humanize.IBytes(uint64(r.limit)))
}

func (r *result) spill() (err error) {
	if r.file == nil {
		if r.file, err = export.NewSpool(r.folder); err != nil {
			return err
		}
	}
	_, err = r.file.Write(r.buffer)
	r.buffer = r.buffer[:0]
	return export.ExplainSpool(err)
}

// rewind turns from writing to reading.
func (r *result) rewind() error {
	if r.reader = bytes.NewReader(r.buffer); r.file == nil {
		return nil
	}
	err := r.spill()
	r.reader, r.buffer = bufio.NewReaderSize(io.NewSectionReader(r.file, 0, r.size), mostInMemory), nil
	return err
}

// next gives a row's message, which lasts until the next call.
func (r *result) next() ([]byte, error) {
	const header = 5
	r.row = slices.Grow(r.row[:0], header)[:header]
	if _, err := io.ReadFull(r.reader, r.row); err != nil {
		return nil, err
	}
	rest := int(binary.BigEndian.Uint32(r.row[1:])) + 1 - header
	r.row, r.rows = slices.Grow(r.row, rest)[:header+rest], r.rows-1
	_, err := io.ReadFull(r.reader, r.row[header:])
	if r.rows == 0 {
		r.close()
	}
	return r.row, err
}

func (r *result) close() {
	if r.file != nil {
		_ = r.file.Close() // nothing in it has to last
	}
	r.rows, r.file, r.reader, r.buffer = 0, nil, nil, nil
}
