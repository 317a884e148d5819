package format

import (
	"errors"
	"io"
	"math"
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
	anySize    = math.MaxInt64
)

var errNotObject = errors.New("a record has to be a JSON object")

// DecodeJSON reads a sequence of JSON objects, or of arrays of objects. A record that does not convert gets its row all
// the same, with the reason. The error is for a body that cannot be read or is over a limit.
func (l *Layout) DecodeJSON(body []byte) (Decoded, error) {
	decoded, err := l.decodeJSON(body, textStart, mostGrowth*l.limits.Body)
	decoded.end(false)
	return decoded.Decoded, err
}

// decodeJSON reads text that starts at a position in its body or file, into at most so many bytes.
func (l *Layout) decodeJSON(text []byte, start position, most int64) (piece, error) {
	if !utf8.Valid(text) {
		return piece{}, notUTF8(text, start, "send it as UTF-8")
	}
	b := bodyReader{decoder: l.decoder(text, false), unread: len(text), most: most, growth: growth{body: len(text)}}
	defer b.release()
	if err := eachRecord(text, b.read); err != nil {
		return piece{}, b.explain(err, start)
	}
	return b.finish(), nil
}

// piece is the records of a part of the input. Its last row is open until the next record shows whether they pair.
type piece struct {
	Decoded
	first, last record.Mode
}

func (p *piece) end(paired bool) {
	if len(p.Parts) > 0 {
		endRow(p.Parts[len(p.Parts)-1], paired)
	}
}

func endRow(part *record.Builder, paired bool) {
	if paired {
		part.SetInt(record.PairedColumn, 1)
	}
	part.EndRow()
}

func isPair(first, second record.Mode) bool {
	return first == record.Before && (second == record.After || second == record.New)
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
	result    piece
	most      int64 // bytes that the records may take
	part      *record.Builder
	unread    int   // about how many bytes of the body are left
	partInput int   // how many went into the part
	finished  int64 // the size of the earlier parts
	growth    growth
}

func (b *bodyReader) release() {
	b.growth.end()
	b.decoder.release()
}

func (b *bodyReader) read(in *jx.Decoder) error {
	if in.Next() != jx.Object {
		return errNotObject
	}
	b.startRecord()
	if err := b.collect(in); err != nil {
		return err
	}
	b.readMode(record.After)
	if err := b.openRow(); err != nil {
		return err
	}
	b.convert(b.part)
	b.count(b.size)
	return nil
}

// openRow ends the last row, and starts one for a record whose mode has been read.
func (b *bodyReader) openRow() error {
	if b.part == nil {
		b.result.first = b.mode
	} else {
		endRow(b.part, isPair(b.result.last, b.mode))
	}
	b.result.last = b.mode
	return b.makeRoom()
}

// count books the open row, which took so many bytes of the input.
func (b *bodyReader) count(size int) {
	b.unread, b.partInput = b.unread-size, b.partInput+size
	b.result.Records++
	if b.part.IsSet(record.ReasonColumn) {
		b.result.Invalid++
	}
}

func (b *bodyReader) makeRoom() error {
	if b.part != nil {
		rows, size := b.part.Len(), b.part.Size()
		if b.finished+int64(size) > b.most {
			return decodesTooLarge(b.most)
		}
		if rows == sampleRows {
			b.part.Reserve(min(partRows, rows*partBytes/size+1, rows+rows*b.unread/b.partInput))
		}
		if rows < partRows && size < partBytes {
			return nil
		}
		if b.finished += int64(size); b.most != anySize {
			b.growth.reach(b.finished)
		}
	}
	b.part, b.partInput = record.NewBuilder(b.columns), 0
	b.result.Parts = append(b.result.Parts, b.part)
	return nil
}

func decodesTooLarge(most int64) error {
	return problem.New(problem.TooLarge,
		"the records up to here take more than %s once decoded; send fewer at a time, or raise limits.body",
		humanize.IBytes(uint64(most)))
}

func (b *bodyReader) finish() piece {
	if len(b.undeclared) > 0 {
		b.result.Undeclared = make(map[string]int64, len(b.undeclared))
		for path, count := range b.undeclared {
			b.result.Undeclared[path] = count.records
		}
	}
	return b.result
}
