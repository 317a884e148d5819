package record

import "math"

// SetPlain is the short way for the values that fill most files. It sets a column as Respell and Convert would, if the
// text is in the standard form and fits, and otherwise reports false. A number may tell at most so much about its
// decimal mark: Open for whole numbers only, Usual for a point that is one for sure, Either for any point.
func (b *Builder) SetPlain(column int, text []byte, notation *Notation, most Answer) bool {
	switch t := &b.columns[column].Type; t.Kind {
	case SmallInt, Integer, BigInt, Decimal, Double:
		digits, places, ok := shortNumber(text)
		switch {
		case !ok, places > 0 && most != Either && (most != Usual || places == 3 && mayBeGroups(text)):
			return false
		case t.Kind != Double:
			return b.setShort(column, t, digits, places)
		}
	case Date, Time, Timestamp, TimestampTZ:
		return b.convertTime(column, text, notation) == nil
	case JSON, Bytes:
		return false
	}
	return b.Convert(column, text, notation, false) == nil
}

// mayBeGroups is for a short number with three decimal places.
func mayBeGroups(text []byte) bool {
	if text[0] == '-' {
		text = text[1:]
	}
	return startsGroups(text[:len(text)-len(".000")])
}

// shortNumber reads a number like -12.50 as -1250 with 2 places, if its digits are sure to fit.
func shortNumber(text []byte) (digits int64, places int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			digits = digits*10 + int64(c-'0')
		case c != '.' || places > 0 || i == 0 || i == len(text)-1:
			return 0, 0, false
		default:
			places = len(text) - 1 - i
		}
	}
	if negative {
		digits = -digits
	}
	return digits, places, len(text) > 0 && len(text) < len(powersOfTen)
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// setShort sets an integer or decimal column if that is easy, and leaves the rest and all refusals to parseExact.
func (b *Builder) setShort(column int, t *Type, digits int64, places int) bool {
	zeros, most := t.Scale-places, int64(math.MaxInt64)
	switch room := min(t.Precision, len(powersOfTen)-1) - zeros; {
	case zeros < 0 || room < 0:
		return false
	case t.Kind == Decimal:
		most = powersOfTen[room] - 1
	case t.Kind == Integer:
		most = math.MaxInt32
	case t.Kind == SmallInt:
		most = math.MaxInt16
	}
	if digits > most || digits < -most {
		return false
	}
	digits *= powersOfTen[zeros]
	b.setBits(column, uint64(digits), uint64(digits>>63))
	return true
}
