package format

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"

	"github.com/go-faster/jx"
)

// The functions here look at JSON that has been found valid already.

func isNull(raw []byte) bool      { return raw[0] == 'n' }
func isContainer(raw []byte) bool { return raw[0] == '{' || raw[0] == '[' }

// textOf gives a string's content, and any other value as it was written. A string with half a surrogate pair has no
// exact content, and is given with its escapes.
func textOf(raw []byte, room *[]byte) (text []byte, exact bool) {
	if raw[0] != '"' {
		return raw, true
	}
	if text = raw[1 : len(raw)-1]; bytes.IndexByte(text, '\\') < 0 {
		return text, true
	}
	if hasLoneSurrogate(raw) {
		return text, false
	}
	*room, _ = jx.DecodeBytes(raw).StrAppend((*room)[:0])
	return *room, true
}

// RowValue gives a JSON value as one of a Row. A string without an exact content gets a byte that is not UTF-8, so
// that its record is invalid.
func RowValue(raw []byte, room *[]byte) []byte {
	if isNull(raw) {
		return nil
	}
	text, exact := textOf(raw, room)
	if !exact {
		return append(bytes.Clone(text), 0xff)
	}
	return text
}

func hasLoneSurrogate(raw []byte) bool {
	escaped := func(text []byte) rune {
		if !bytes.HasPrefix(text, []byte(`\u`)) {
			return 0
		}
		code, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
		return rune(code)
	}
	for i := bytes.IndexByte(raw, '\\'); i >= 0; i = bytes.IndexByte(raw, '\\') {
		first := escaped(raw[i:])
		if raw = raw[i+2:]; utf16.IsSurrogate(first) {
			if utf16.DecodeRune(first, escaped(raw[4:])) == unicode.ReplacementChar {
				return true
			}
			raw = raw[10:]
		}
	}
	return false
}

// deeperThan reports whether objects and arrays nest more than limit deep. It also takes JSON that is cut short.
func deeperThan(raw []byte, limit int) bool {
	if len(raw) <= limit {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(raw) && depth <= limit; i++ {
		switch c := raw[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > limit
}

// offsetIn tells where a part of text starts. jx hands out such parts, but does not tell its position.
func offsetIn(text, part []byte) int { return cap(text) - cap(part) }

// keyBefore gives the key of a value in text with its quotes and escapes, which decoding it might not preserve.
func keyBefore(text, value []byte) []byte {
	end := bytes.LastIndexByte(text[:offsetIn(text, value)], '"')
	start := end - 1
	for text[start] != '"' || text[start-1] == '\\' {
		start--
	}
	return text[start : end+1]
}

// pair is one entry of an object.
type pair struct {
	name     string
	key, raw []byte // as they were written
}

// pairsOf lists the entries of an object. Anything else has none.
func pairsOf(object []byte) (pairs []pair) {
	if len(object) == 0 {
		return nil
	}
	_ = jx.DecodeBytes(object).Obj(func(in *jx.Decoder, name string) error {
		raw, err := in.Raw()
		if err == nil {
			pairs = append(pairs, pair{name, keyBefore(object, raw), raw})
		}
		return err
	})
	return pairs
}

func newPair(name string, raw []byte) pair { return pair{name, quote(name), raw} }

func quote(text string) []byte { return appendQuoted(nil, []byte(text)) }

func appendQuoted(to, text []byte) []byte {
	writer := jx.Writer{Buf: to}
	writer.ByteStr(text)
	return writer.Buf
}

// appendKey starts an entry of the object that is being written.
func appendKey(to, key []byte) []byte {
	if to[len(to)-1] != '{' {
		to = append(to, ',')
	}
	return append(append(to, key...), ':')
}

func objectOf(pairs []pair) []byte {
	object := []byte{'{'}
	for _, p := range pairs {
		object = append(appendKey(object, p.key), p.raw...)
	}
	return append(object, '}')
}
