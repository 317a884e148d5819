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
func (b *bodyReader) explain(err error) error {
	body := bytes.TrimRight(b.input, " \t\r\n")
	start := recordStart(body, b.result.Records)
	if problem.KindOf(err) == problem.Internal {
		err = b.diagnose(body, start)
	}
	for problem.KindOf(errors.Unwrap(err)) != problem.Internal { // jx wraps the errors that pass through it
		err = errors.Unwrap(err)
	}
	line, _ := position(body, start)
	return fmt.Errorf("line %d: %w", line, err)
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
func (b *bodyReader) diagnose(body []byte, start int) error {
	var value json.RawMessage
	err := json.NewDecoder(bytes.NewReader(body[start:])).Decode(&value)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case syntax != nil && deeperThan(body[start:][:syntax.Offset], b.limits.Nesting):
		return tooDeep(b.limits)
	case syntax != nil:
		line, column := position(body, start+int(syntax.Offset)-1)
		return problem.New(problem.Invalid, "the record is not valid JSON: %s (line %d, column %d)",
			quotedCharacter.ReplaceAllString(syntax.Error(), "unexpected character"), line, column)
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

func notUTF8(body []byte) error {
	offset := 0
	for {
		c, size := utf8.DecodeRune(body[offset:])
		if c == utf8.RuneError && size <= 1 {
			line, column := position(body, offset)
			return problem.New(problem.Invalid, "line %d: the text at column %d is not UTF-8; send it as UTF-8", line, column)
		}
		offset += size
	}
}

func position(body []byte, offset int) (line, column int) {
	before := body[:offset]
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
}
