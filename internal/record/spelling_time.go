package record

import (
	"bytes"
	"time"
)

// respellMoment knows dates with a year of four digits, and a time of day after them.
func respellMoment(room *[]byte, text []byte, column Answer) ([]byte, Answer) {
	if n := len(text); n == 0 || n >= 10 && text[4] == '-' && text[7] == '-' && text[0] != '0' &&
		(n == 10 || n > 13 && text[13] == ':' && text[n-1]|0x20 != 'm') {
		return text, Open
	}
	year, month, day, rest, tells := splitDate(text)
	if year == nil {
		return text, Open
	}
	if year := twoDigits(year, 0) + twoDigits(year, 2); year+month+day == 0 && !bytes.ContainsAny(rest, "123456789") {
		return nil, Open
	}
	if tells == Other || tells.IsAmbiguous() && column == Other {
		month, day = day, month
	}
	to := appendTwo(append(appendTwo(append(append((*room)[:0], year...), '-'), month), '-'), day)
	if len(rest) > 0 {
		to = appendClock(append(to, ' '), bytes.TrimLeft(rest, "Tt, "))
	}
	*room = to
	return to, tells
}

// splitDate gives month and day in the usual reading, and no year for what is not a date.
func splitDate(text []byte) (year []byte, month, day int, rest []byte, tells Answer) {
	if run, _ := leadingDigits(text); len(run) == len("YYYYMMDD") || len(run) == len("YYYYMMDDHHMMSS") {
		return run[:4], twoDigits(run, 4), twoDigits(run, 6), text[8:], Open
	}
	first, mark, rest := cutDatePart(text)
	second, secondMark, rest := cutDatePart(rest)
	third, rest := leadingDigits(rest)
	a, b := smallNumber(first), smallNumber(second)
	switch {
	case len(first) == 4 && twoDigits(first, 0) >= 0 && twoDigits(first, 2) >= 0 && mark == secondMark:
		year, month, day = first, max(b, monthNamed(second)), smallNumber(third)
	case len(third) != 4:
	case a < 0:
		year, month, day = third, monthNamed(first), b
	case b < 0:
		year, month, day = third, monthNamed(second), a
	case mark == secondMark:
		year, month, day, tells = third, b, a, orderOf(a, b, mark)
	}
	if month < 0 || day < 0 {
		year = nil
	}
	return year, month, day, rest, tells
}

func orderOf(first, second int, mark byte) Answer {
	switch {
	case first == second || min(first, second) == 0 || min(first, second) > 12 || max(first, second) > 31:
		return Open
	case first > 12:
		return Usual
	case second > 12:
		return Other
	case mark == '.':
		return Presumed
	default:
		return Either
	}
}

// cutDatePart cuts off a number or a word, and the punctuation after it.
func cutDatePart(text []byte) (part []byte, mark byte, rest []byte) {
	for i, c := range text {
		if c == '.' || c == '/' || c == '-' || c == ' ' || c == ',' {
			if rest = text[i+1:]; len(rest) > 0 && rest[0] == ' ' {
				rest = rest[1:]
			}
			return text[:i], c, rest
		}
	}
	return nil, 0, nil
}

// smallNumber reads one or two digits, and is negative for anything else.
func smallNumber(text []byte) int {
	switch {
	case len(text) == 1 && text[0]-'0' <= 9:
		return int(text[0] - '0')
	case len(text) == 2:
		return twoDigits(text, 0)
	default:
		return -1
	}
}

// monthNamed knows the English names and their short forms.
func monthNamed(word []byte) int {
	for month := time.January; month <= time.December && len(word) >= 3; month++ {
		if name := month.String(); len(word) <= len(name) && bytes.EqualFold(word, []byte(name[:len(word)])) {
			return int(month)
		}
	}
	return -1
}

func appendTwo(to []byte, number int) []byte {
	return append(to, byte('0'+number/10), byte('0'+number%10))
}

// appendClock knows HHMMSS, an hour of one digit, and AM and PM.
func appendClock(to, text []byte) []byte {
	run, rest := leadingDigits(text)
	if len(run) == len("HHMMSS") {
		return append(append(to, run[0], run[1], ':', run[2], run[3], ':', run[4], run[5]), rest...)
	}
	hour := smallNumber(run)
	if hour < 0 || len(rest) < len(":MM") || rest[0] != ':' {
		return append(to, text...)
	}
	if half := rest[len(rest)-2] | 0x20; rest[len(rest)-1]|0x20 == 'm' && (half == 'a' || half == 'p') && hour >= 1 && hour <= 12 {
		if hour, rest = hour%12, bytes.TrimSpace(rest[:len(rest)-2]); half == 'p' {
			hour += 12
		}
	}
	return append(appendTwo(to, hour), rest...)
}
