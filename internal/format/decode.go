package format

import (
	"errors"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/record"
)

const (
	partRows   = 65_536
	partBytes  = 16 << 20
	sampleRows = 64 // from which the size of a part is estimated
	mostGrowth = 4  // of the decoded records over the body limit; a record of two bytes still takes a whole row
)

var errNotObject = errors.New("a record has to be a JSON object")

// DecodeJSON reads a sequence of JSON objects, or of arrays of objects. A record that does not convert gets its row all
// the same, with the reason. The error is for a body that cannot be read or is over a limit.
func (l *Layout) DecodeJSON(body []byte) (Decoded, error) {
	if !utf8.Valid(body) {
		return Decoded{}, notUTF8(body)
	}
	b := bodyReader{decoder: l.decoder(body, false), unread: len(body)}
	defer b.release()
	if err := eachRecord(body, b.read); err != nil {
		return Decoded{}, b.explain(err)
	}
	if b.part != nil {
		b.part.EndRow()
	}
	if len(b.undeclared) > 0 {
		b.result.Undeclared = make(map[string]int64, len(b.undeclared))
		for path, count := range b.undeclared {
			b.result.Undeclared[path] = count.records
		}
	}
	return b.result, nil
}

// eachRecord calls read at the start of each record.
func eachRecord(body []byte, read func(*jx.Decoder) error) (err error) {
	in := jx.GetDecoder()
	defer jx.PutDecoder(in)
	for in.ResetBytes(body); err == nil; {
		switch in.Next() {
		case jx.Array:
			err = in.Arr(read)
		case jx.Invalid:
			if err = in.Skip(); err == io.EOF { //nolint:errorlint // a wrapped EOF is one in the middle of a value
				return nil
			}
		default:
			err = read(in)
		}
	}
	return err
}

// bodyReader collects the rows of one body. It leaves each row open until the next record shows whether they pair.
type bodyReader struct {
	*decoder
	result    Decoded
	part      *record.Builder
	unread    int   // about how many bytes of the body are left
	partInput int   // how many went into the part
	finished  int64 // the size of the earlier parts
}

func (b *bodyReader) read(in *jx.Decoder) error {
	if in.Next() != jx.Object {
		return errNotObject
	}
	b.startRecord()
	if err := b.collect(in); err != nil {
		return err
	}
	previous := b.mode
	b.readMode(record.After)
	if b.part != nil {
		if previous == record.Before && (b.mode == record.After || b.mode == record.New) {
			b.part.SetInt(record.PairedColumn, 1)
		}
		b.part.EndRow()
	}
	if err := b.makeRoom(); err != nil {
		return err
	}
	b.convert(b.part)
	b.unread, b.partInput = b.unread-b.size, b.partInput+b.size
	b.result.Records++
	if b.failure.reason != "" {
		b.result.Invalid++
	}
	return nil
}

func (b *bodyReader) makeRoom() error {
	if b.part != nil {
		rows, size := b.part.Len(), b.part.Size()
		if b.finished+int64(size) > mostGrowth*b.limits.Body {
			return problem.New(problem.TooLarge,
				"the records up to here take more than %s once decoded; send fewer at a time, or raise limits.body",
				humanize.IBytes(uint64(mostGrowth*b.limits.Body)))
		}
		if rows == sampleRows {
			b.part.Reserve(min(partRows, rows*partBytes/size+1, rows+rows*b.unread/b.partInput))
		}
		if rows < partRows && size < partBytes {
			return nil
		}
		b.finished += int64(size)
	}
	b.part, b.partInput = record.NewBuilder(b.columns), 0
	b.result.Parts = append(b.result.Parts, b.part)
	return nil
}
