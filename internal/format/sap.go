package format

import (
	"bytes"

	"freshet/internal/record"
)

// FromSAP gives the standard form of a value that SAP's services write in a way of their own, and any other value as
// it is. It gives nil for what they send in place of none: a blank where no text is meant, or a date of zeros.
// The result may use room.
func FromSAP(room *[]byte, value []byte, kind record.Kind) []byte {
	if kind == record.Text || kind == record.Bytes {
		return value
	}
	text, to := bytes.TrimSpace(value), (*room)[:0]
	isMoment := record.Type{Kind: kind}.IsMoment()
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	switch {
	case kind == record.Boolean && (len(text) == 0 || string(text) == "-"):
		return []byte("false")
	case kind == record.Boolean && (string(text) == "X" || string(text) == "x"):
		return []byte("true")
	case len(text) == 0 || isMoment && text[0] == '0' && len(bytes.Trim(text, "0-.:T ")) == 0:
		return nil
	case isMoment && len(text) == len("YYYYMMDD") && isDigits(text):
		to = appendShaped(to, "####-##-##", text)
	case isMoment && len(whole) == len("YYYYMMDDHHMMSS") && isDigits(whole) && isDigits(fraction):
		if to = append(appendShaped(to, "####-##-##T##:##:##", whole), text[len(whole):]...); kind == record.TimestampTZ {
			to = append(to, 'Z')
		}
	case kind == record.Time && len(text) == len("HHMMSS") && isDigits(text):
		to = appendShaped(to, "##:##:##", text)
	case (record.Type{Kind: kind}).IsNumber() && text[len(text)-1] == '-' && text[0]-'0' <= 9:
		to = append(append(to, '-'), text[:len(text)-1]...)
	default:
		return value
	}
	*room = to
	return to
}

// appendShaped puts the next digit in place of each #.
func appendShaped(to []byte, shape string, digits []byte) []byte {
	for _, c := range []byte(shape) {
		if c == '#' {
			c, digits = digits[0], digits[1:]
		}
		to = append(to, c)
	}
	return to
}
