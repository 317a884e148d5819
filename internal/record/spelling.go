package record

import "bytes"

// Question is something that a value in a file may leave open, and that its column has to settle.
type Question uint8

// The questions, and their number.
const (
	DecimalMark  Question = iota // usually a point, otherwise a comma
	DateOrder                    // usually the day before the month, otherwise after it
	BlankBoolean                 // usually NULL, otherwise false, as beside SAP's X
	Questions
)

// Answer is what a value or a column says about a question.
type Answer uint8

// The answers, and their number.
const (
	Open     Answer = iota // nothing
	Usual                  // it can only be read in the usual way
	Other                  // it can only be read in the other way
	Either                 // it can be read in both ways, with different results
	Presumed               // the same, but hardly anyone means the other way: 03.04.2026
	Answers
)

// IsAmbiguous reports whether a value with this answer needs its column's.
func (a Answer) IsAmbiguous() bool { return a == Either || a == Presumed }

// Question gives what values of the kind may leave open, or Questions if there is nothing.
func (k Kind) Question() Question {
	switch k {
	case SmallInt, Integer, BigInt, Double, Decimal:
		return DecimalMark
	case Date, Timestamp, TimestampTZ:
		return DateOrder
	case Boolean:
		return BlankBoolean
	default:
		return Questions
	}
}

// Respell rewrites a value as people write it into the standard form, which is empty for NULL. It tells what the value
// says about its kind's question, and only an ambiguous value is read by the column's answer. What it does not
// understand it leaves as it is, for Convert to refuse. The result may be in room.
func Respell(room *[]byte, text []byte, kind Kind, column Answer) (standard []byte, tells Answer) {
	if len(text) > 0 && (text[0]-'!' > '~'-'!' || text[len(text)-1]-'!' > '~'-'!') {
		text = bytes.TrimSpace(text)
	}
	switch kind {
	case SmallInt, Integer, BigInt, Double, Decimal:
		return respellNumber(room, text, column)
	case Date, Timestamp, TimestampTZ:
		return respellMoment(room, text, column)
	case Time:
		*room = appendClock((*room)[:0], text)
		return *room, Open
	case Boolean:
		return respellBoolean(text, column)
	default:
		return text, Open
	}
}

var (
	spelledTrue, spelledFalse = []byte("1"), []byte("0")

	booleans = map[string][]byte{
		"true": spelledTrue, "t": spelledTrue, "yes": spelledTrue, "y": spelledTrue, "1": spelledTrue,
		"false": spelledFalse, "f": spelledFalse, "no": spelledFalse, "n": spelledFalse, "0": spelledFalse,
		"wahr": spelledTrue, "ja": spelledTrue, "falsch": spelledFalse, "nein": spelledFalse,
	}
)

func respellBoolean(text []byte, column Answer) ([]byte, Answer) {
	var lower [len("falsch")]byte
	switch {
	case len(text) == 0 && column == Other:
		return spelledFalse, Either
	case len(text) == 0:
		return nil, Either
	case len(text) > len(lower):
		return text, Open
	case len(text) == 1 && text[0]|0x20 == 'x':
		return spelledTrue, Other
	}
	for i, c := range text {
		if lower[i] = c; c-'A' <= 'Z'-'A' {
			lower[i] |= 0x20
		}
	}
	if standard, known := booleans[string(lower[:len(text)])]; known {
		return standard, Usual
	}
	return text, Open
}
