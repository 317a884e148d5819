package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"freshet/internal/problem"
)

// blockSize is about how much text is decoded at a time. Tests make it small.
var blockSize = 4 << 20

// headSize is how much of a text is looked at to tell its format and find its header.
const headSize = 1 << 20

// textBlock is whole records, in valid UTF-8.
type textBlock struct {
	text  []byte
	start position
	done  int64
}

// cutter cuts one format's text into blocks.
type cutter struct {
	// cut gives the length of some whole records that text starts with, or 0.
	cut func(text []byte) int
	// split parts the buffer at a cut, where cutting alone does not make a block and a rest that can be read.
	split func(buffer []byte, end int) (text, rest []byte)
	// count is at least the number of records, of which a block should have no more than most.
	count    func(text []byte) int
	most     int
	overlong func(text []byte) error // explains a record that does not end within the limit
}

// textReader gives a stream as UTF-8.
type textReader struct {
	in     *input
	from   io.Reader
	closer io.Closer
	done   func() int64
	legacy bool // the decoder puts U+FFFD in place of what it cannot read

	buffer []byte // what has been read and not handed on
	start  position
	err    error // that ended the reading, or io.EOF
}

func (in *input) readText(s stream) (*textReader, error) {
	var decoder transform.Transformer = transform.Nop
	t := &textReader{in: in, start: textStart}
	if in.Encoding != "" {
		encoding, err := htmlindex.Get(in.Encoding)
		if err != nil {
			return nil, problem.New(problem.Unsupported, "the encoding %q is not known; use a name such as windows-1252 or utf-16le", in.Encoding)
		} else if encoding != unicode.UTF8 {
			decoder, t.legacy = encoding.NewDecoder(), true
		}
	}
	reader, done, err := s.open()
	t.from, t.closer, t.done = transform.NewReader(reader, unicode.BOMOverride(decoder)), reader, done
	if s.whole != nil {
		t.buffer = make([]byte, 0, min(s.whole.Size()+1, headSize))
	}
	return t, err
}

func (t *textReader) close() { _ = t.closer.Close() } // reading has reported whatever is wrong

// fill reads until it has more than size bytes, or all.
func (t *textReader) fill(size int) {
	for len(t.buffer) <= size && t.err == nil {
		if len(t.buffer) == cap(t.buffer) {
			// The earlier blocks still use the memory before the buffer, so it is never reused.
			t.buffer = append(make([]byte, 0, max(size+1, len(t.buffer)+1)), t.buffer...)
		}
		var n int
		n, t.err = t.from.Read(t.buffer[len(t.buffer):min(cap(t.buffer), size+1)])
		t.buffer = t.buffer[:len(t.buffer)+n]
	}
}

// peek gives whole records of about size bytes. They are all that is left if last is set.
func (t *textReader) peek(size int, c *cutter) (text []byte, last bool, err error) {
	t.fill(size)
	for size > 1 && c.count != nil && c.count(t.buffer[:min(size, len(t.buffer))]) > c.most {
		size /= 2
	}
	for ; ; size = min(2*size, int(t.in.limits.Record)+4) {
		t.fill(size)
		if t.err != nil && t.err != io.EOF { //nolint:errorlint // a wrapped EOF is not the end
			return nil, false, fmt.Errorf("line %d: %w", t.start.after(t.buffer).line, t.err)
		} else if len(t.buffer) <= size {
			return t.buffer, true, t.validate(t.buffer)
		}
		window := t.buffer[:size]
		if window[size-1] == '\r' && t.buffer[size] == '\n' {
			window = t.buffer[:size+1]
		}
		if end := c.cut(window); end > 0 {
			return window[:end], false, t.validate(window[:end])
		} else if int64(size) >= t.in.limits.Record+4 {
			return nil, false, fmt.Errorf("line %d: %w", t.start.line, c.overlong(window))
		}
	}
}

func (t *textReader) validate(text []byte) error {
	if !utf8.Valid(text) {
		return notUTF8(text, t.start, "save the file as UTF-8, or name its encoding, as with "+t.in.setting("encoding", "windows-1252"))
	}
	if t.legacy {
		if i := bytes.IndexRune(text, utf8.RuneError); i >= 0 {
			at := t.start.after(text[:i])
			return problem.New(problem.Invalid, "line %d: the text at column %d is not %s; name the right encoding",
				at.line, at.column, t.in.Encoding)
		}
	}
	return nil
}

// textBlocks reads a stream in blocks, after so many bytes of its text.
func (in *input) textBlocks(ctx context.Context, s stream, skip int, c *cutter, yield func(textBlock) error) error {
	t, err := in.readText(s)
	if err != nil {
		return err
	}
	defer t.close()
	if t.fill(skip); len(t.buffer) < skip {
		return errors.New("the file changed while it was read")
	}
	t.start, t.buffer = t.start.after(t.buffer[:skip]), t.buffer[skip:]
	for ctx.Err() == nil {
		text, last, err := t.peek(blockSize, c)
		if err != nil {
			return err
		}
		b := textBlock{text, t.start, t.done()}
		if last {
			return yield(b)
		}
		rest := t.buffer[len(text):]
		if c.split != nil {
			b.text, rest = c.split(t.buffer, len(text))
		}
		t.start, t.buffer = t.start.after(t.buffer[:len(t.buffer)-len(rest)]), rest
		if err := yield(b); err != nil {
			return err
		}
	}
	return ctx.Err()
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\{\s*("|\}|$)|\[\s*(\{|\]\s*($|[\[{])|$))`)
	jsonName  = regexp.MustCompile(`(?i)\.(nd)?jsonl?$`)
)

func (in *input) openText(s stream) (contents, error) {
	t, err := in.readText(s)
	if err != nil {
		return contents{}, err
	}
	defer t.close()
	asJSON := contents{json: func(ctx context.Context, yield func(textBlock) error) error {
		return in.textBlocks(ctx, s, 0, in.jsonCutter(), yield)
	}}
	t.fill(headSize)
	switch start := t.buffer[:min(len(t.buffer), 64)]; {
	case jsonStart.Match(t.buffer):
		return asJSON, nil
	case bytes.Count(start, []byte{0}) > len(start)/4:
		return contents{}, problem.New(problem.Unsupported, "this is not CSV, JSON, Parquet, Arrow or xlsx; "+
			"if it is UTF-16 without a byte-order mark, say so with %s", in.setting("encoding", "utf-16le"))
	}
	head, whole, err := t.peek(headSize, &cutter{cut: lastLineEnd, overlong: func([]byte) error { return tooLarge(in.limits) }})
	if err != nil {
		return contents{}, err
	}
	found, fits, err := in.openCSV(s, head, whole)
	if !fits && jsonName.MatchString(s.name) {
		return asJSON, nil // which will say what is wrong with it
	}
	return contents{table: found}, err
}
