package record

import "bytes"

var (
	minusSigns = []string{"-", "\u2212"}
	groupMarks = []string{",", ".", " ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"}
)

func respellNumber(room *[]byte, text []byte, column Answer) ([]byte, Answer) {
	unsigned := text
	if len(text) > 1 && text[0] == '-' {
		unsigned = text[1:]
	}
	whole, rest := leadingDigits(unsigned)
	if len(rest) == 0 {
		return text, Open
	}
	if fraction, more := leadingDigits(rest[1:]); rest[0] == '.' && len(more) == 0 && len(fraction) > 0 {
		if len(fraction) != 3 || !startsGroups(whole) {
			return text, Usual
		} else if column != Other {
			return text, Either
		}
	}
	unsigned, sign := cutSign(text)
	both, withPoint := appendNumber(append((*room)[:0], sign...), unsigned, '.')
	split := len(both)
	both, withComma := appendNumber(append(both, sign...), unsigned, ',')
	*room = both
	switch usual, other := both[:split], both[split:]; {
	case !withPoint && !withComma:
		return text, Open
	case !withComma:
		return usual, Usual
	case !withPoint:
		return other, Other
	case bytes.Equal(usual, other):
		return usual, Open
	case column == Other:
		return other, Either
	default:
		return usual, Either
	}
}

// cutSign knows a minus before and after the number, and accountants' brackets.
func cutSign(text []byte) (unsigned []byte, sign string) {
	if text[0] == '(' && text[len(text)-1] == ')' {
		return bytes.TrimSpace(text[1 : len(text)-1]), "-"
	}
	for _, minus := range minusSigns {
		if rest, found := bytes.CutPrefix(text, []byte(minus)); found {
			return bytes.TrimSpace(rest), "-"
		} else if rest, found := bytes.CutSuffix(text, []byte(minus)); found {
			return bytes.TrimSpace(rest), "-"
		}
	}
	return bytes.TrimPrefix(text, []byte("+")), ""
}

func startsGroups(run []byte) bool { return len(run) >= 1 && len(run) <= 3 && run[0] != '0' }

// appendNumber appends the standard form of an unsigned number, if it is one with this decimal mark.
func appendNumber(to, text []byte, mark byte) (_ []byte, ok bool) {
	whole, text := leadingDigits(text)
	to = append(to, whole...)
	grouped := false
	if len(text) > 0 && text[0] != mark && startsGroups(whole) {
		to, text, grouped = appendGroups(to, text)
	}
	var fraction []byte
	if len(text) > 0 && text[0] == mark {
		fraction, text = leadingDigits(text[1:])
		to = append(append(to, '.'), fraction...)
	}
	if len(text) > 1 && text[0]|0x20 == 'e' && !grouped {
		if exponent, rest := leadingDigits(bytes.TrimLeft(text[1:], "+-")); len(exponent) > 0 {
			to, text = append(to, text...), rest
		}
	}
	return to, len(text) == 0 && len(whole)+len(fraction) > 0
}

// appendGroups appends the groups of thousands that text starts with. In India, all but the last have two digits.
func appendGroups(to, text []byte) (_, rest []byte, grouped bool) {
	for _, mark := range groupMarks {
		last := 0
		for rest = text; bytes.HasPrefix(rest, []byte(mark)); {
			var group []byte
			group, rest = leadingDigits(rest[len(mark):])
			if len(group) != 3 && (len(group) != 2 || mark != "," || last == 3) {
				return to, text, false
			}
			to, last = append(to, group...), len(group)
		}
		if last == 3 {
			return to, rest, true
		}
	}
	return to, text, false
}
