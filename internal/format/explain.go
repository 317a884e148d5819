package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"freshet/internal/problem"
)

var (
	betweenRecords = regexp.MustCompile(`^\s*(,|\]?\s*(\[\s*\]\s*)*\[?)\s*`)
	// Not even one character of a masked value may be shown.
	quotedCharacter = regexp.MustCompile(`^invalid character '(\\.|[^'])*'`)
)

// explain says where and why a body was refused. Keeping track of that would slow down the bodies that are fine, so it
// reads the body again.
func (b *bodyReader) explain(err error, from position) error {
	body := bytes.TrimRight(b.input, " \t\r\n")
	start := recordStart(body, b.result.Records)
	if problem.KindOf(err) == problem.Internal {
		err = b.diagnose(body, start, from)
	}
	for problem.KindOf(errors.Unwrap(err)) != problem.Internal { // jx wraps the errors that pass through it
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("line %d: %w", from.after(body[:start]).line, err)
}

// recordStart finds where the record after so many good ones starts.
func recordStart(body []byte, good int64) (start int) {
	_ = eachRecord(body, func(in *jx.Decoder) error {
		if good--; good < 0 {
			return io.EOF
		}
		raw, err := in.Raw()
		start = offsetIn(body, raw) + len(raw)
		return err
	})
	return start + len(betweenRecords.Find(body[start:]))
}

// diagnose asks encoding/json, whose errors have a position and are easier to read.
func (b *bodyReader) diagnose(body []byte, start int, from position) error {
	var value json.RawMessage
	err := json.NewDecoder(bytes.NewReader(body[start:])).Decode(&value)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case syntax != nil && deeperThan(body[start:][:syntax.Offset], b.limits.Nesting):
		return tooDeep(b.limits)
	case syntax != nil:
		at := from.after(body[:start+int(syntax.Offset)-1])
		return problem.New(problem.Invalid, "the record is not valid JSON: %s (line %d, column %d)",
			quotedCharacter.ReplaceAllString(syntax.Error(), "unexpected character"), at.line, at.column)
	case err != nil:
		return problem.New(problem.Invalid, "the body ends before its JSON is complete")
	case value[0] != '{':
		return problem.New(problem.Invalid, `%v, as in {"id": 1}, and this is %s`, errNotObject, describe(value))
	default:
		return problem.New(problem.Invalid,
			"a comma or bracket is missing or misplaced; put each record on its own line, or all in one array")
	}
}

func describe(value []byte) string {
	return map[jx.Type]string{
		jx.Array: "an array inside an array", jx.String: "a string", jx.Number: "a number", jx.Bool: "a boolean",
		jx.Null: "null",
	}[jx.Raw(value).Type()]
}

func notUTF8(text []byte, from position, remedy string) error {
	offset := 0
	for {
		c, size := utf8.DecodeRune(text[offset:])
		if c == utf8.RuneError && size <= 1 {
			at := from.after(text[:offset])
			return problem.New(problem.Invalid, "line %d: the text at column %d is not UTF-8; %s", at.line, at.column, remedy)
		}
		offset += size
	}
}

// position is a place in a text.
type position struct{ line, column int }

var textStart = position{1, 1}

func (p position) after(text []byte) position {
	if lines := countLines(text); lines > 0 {
		p, text = position{p.line + lines, 1}, text[lastLineEnd(text):]
	}
	return position{p.line, p.column + utf8.RuneCount(text)}
}

// countLines counts the line ends, which are LF, CRLF or CR.
func countLines(text []byte) int {
	lines := bytes.Count(text, []byte("\n"))
	for i := bytes.IndexByte(text, '\r'); i >= 0; i = bytes.IndexByte(text, '\r') {
		if text = text[i+1:]; len(text) == 0 || text[0] != '\n' {
			lines++
		}
	}
	return lines
}

// lastLineEnd gives the length of the whole lines in text.
func lastLineEnd(text []byte) int {
	end := bytes.LastIndexByte(text, '\n') + 1
	return end + bytes.LastIndexByte(text[end:], '\r') + 1
}
