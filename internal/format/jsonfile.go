package format

import (
	"bytes"
	"slices"
)

func (in *input) jsonCutter() *cutter {
	return &cutter{
		cut: cutJSON, split: splitJSON, most: mostRows(in.columns, nil),
		count: func(text []byte) int { return bytes.Count(text, []byte("{")) },
		overlong: func(text []byte) error {
			if deeperThan(text, in.limits.Nesting+1) {
				return tooDeep(in.limits)
			}
			return tooLarge(in.limits)
		},
	}
}

// cutJSON cuts after a record, or after the comma that follows one in an array.
func cutJSON(text []byte) (end int) {
	// A string has no line end, and inside an object or array a comma would stand between } and {.
	if i := bytes.LastIndex(text, []byte("\n{")); i > 0 && bytes.HasSuffix(bytes.TrimRight(text[:i], " \t\r\n"), []byte("}")) {
		return i + 1
	}
	depth, inArray := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			for i++; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if i < len(text) && text[i] == '\n' {
				return i + 1 // which is not valid, and the decoder says why
			}
		case '{', '[':
			if depth++; depth == 1 {
				inArray = c == '['
			}
		case '}', ']':
			if depth--; depth <= 0 {
				end = i + 1
			}
		case ',':
			if depth == 1 && inArray {
				end = i + 1
			}
		case '\n':
			if depth == 0 {
				end = i + 1
			}
		}
	}
	return end
}

// splitJSON makes two arrays of one that is cut at a comma.
func splitJSON(buffer []byte, end int) (text, rest []byte) {
	if buffer[end-1] != ',' {
		return buffer[:end], buffer[end:]
	}
	rest = slices.Clone(buffer[end-1:])
	buffer[end-1], rest[0] = ']', '['
	return buffer[:end], rest
}
