package pgwire

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"freshet/internal/record"
)

// epoch is the second from which the binary format counts: the start of the year 2000.
const epoch = 946_684_800

// parseMoment reads a date or a timestamp as either engine writes it, for any year. It is in UTC.
func parseMoment(text string) (time.Time, error) {
	var parts [6]int // from the year to the second
	part, fraction := 0, ""
	for i := 0; i < len(text) && part < len(parts) && fraction == ""; i++ {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			parts[part] = parts[part]*10 + int(c-'0')
		case c == '.':
			fraction = text[i+1:]
		case i > 0 && '0' <= text[i-1] && text[i-1] <= '9':
			part++
		}
	}
	if part < 2 {
		return time.Time{}, fmt.Errorf("%q is not a date", text)
	} else if strings.Contains(text, "BC") {
		parts[0] = 1 - parts[0]
	}
	return time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], int(micros(fraction))*1000, time.UTC), nil
}

// micros reads the digits after a second's point.
func micros(fraction string) (micros int64) {
	for i, scale := 0, int64(100_000); i < len(fraction) && '0' <= fraction[i] && fraction[i] <= '9'; i, scale = i+1, scale/10 {
		micros += int64(fraction[i]-'0') * scale
	}
	return micros
}

// appendMoment writes a date, and the time of day and the offset as far as the kind has them. The era is left to the
// caller, since the engines differ on its place.
func appendMoment(to []byte, t time.Time, kind record.Kind) (_ []byte, beforeChrist bool) {
	year, month, day := t.Date()
	if beforeChrist = year < 1; beforeChrist {
		year = 1 - year
	}
	if year > 9999 {
		to = strconv.AppendInt(to, int64(year/10000), 10)
	}
	to = appendPair(append(appendPair(append(appendPair(appendPair(to, year/100%100), year%100), '-'), int(month)), '-'), day)
	if kind != record.Date {
		hour, minute, second := t.Clock()
		to = appendPair(append(appendPair(append(appendPair(append(to, ' '), hour), ':'), minute), ':'), second)
		if t.Nanosecond() != 0 {
			to = t.AppendFormat(to, ".999999")
		}
	}
	if _, offset := t.Zone(); kind == record.TimestampTZ {
		sign := byte('+')
		if offset < 0 {
			sign, offset = '-', -offset
		}
		if to = appendPair(append(to, sign), offset/3600); offset%3600 != 0 {
			to = appendPair(append(to, ':'), offset/60%60)
		}
		if offset%60 != 0 {
			to = appendPair(append(to, ':'), offset%60)
		}
	}
	return to, beforeChrist
}

func appendPair(to []byte, n int) []byte { return append(to, byte('0'+n/10), byte('0'+n%10)) }

func momentAsText(kind record.Kind, zone *time.Location) encoder {
	if kind != record.TimestampTZ {
		zone = time.UTC
	}
	const dateLength = len("2006-01-02")
	offsets := map[int]*time.Location{}
	return func(to []byte, text string) ([]byte, error) {
		switch { // most values need no calendar
		case strings.HasSuffix(text, "infinity"), kind == record.Date && len(text) == dateLength:
			return append(to, text...), nil
		case zone == time.UTC && len(text) > dateLength && text[dateLength] == 'T':
			clock, zoned := strings.CutSuffix(text[dateLength+1:], "Z")
			if to = append(append(append(to, text[:dateLength]...), ' '), clock...); zoned {
				to = append(to, "+00"...)
			}
			return to, nil
		}
		t, err := parseMoment(text)
		_, offset := t.In(zone).Zone() // once, since each question to a time would search the zone's rules again
		if offsets[offset] == nil {
			offsets[offset] = time.FixedZone("", offset)
		}
		to, beforeChrist := appendMoment(to, t.In(offsets[offset]), kind)
		if beforeChrist {
			to = append(to, " BC"...)
		}
		return to, err
	}
}

func binaryDate(to []byte, text string) ([]byte, error) {
	days, err := sinceEpoch(text, math.MaxInt32, func(t time.Time) int64 { return (t.Unix() - epoch) / 86400 })
	return binary.BigEndian.AppendUint32(to, uint32(days)), err
}

func binaryTimestamp(to []byte, text string) ([]byte, error) {
	count, err := sinceEpoch(text, math.MaxInt64, func(t time.Time) int64 { return (t.Unix()-epoch)*1e6 + int64(t.Nanosecond()/1000) })
	return binary.BigEndian.AppendUint64(to, uint64(count)), err
}

func sinceEpoch(text string, infinity int64, count func(time.Time) int64) (int64, error) {
	switch text {
	case "infinity":
		return infinity, nil
	case "-infinity":
		return -infinity - 1, nil
	}
	t, err := parseMoment(text)
	return count(t), err
}

// clockMicros reads hours, minutes and seconds, which in an interval can be any number of hours, and have a sign.
func clockMicros(text string) (total int64, err error) {
	clock, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-"), ".")
	for part := range strings.SplitSeq(clock, ":") {
		n, err := strconv.ParseInt(part, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%q is not a time", text)
		}
		total = total*60 + n
	}
	if total = total*1e6 + micros(fraction); strings.HasPrefix(text, "-") {
		total = -total
	}
	return total, nil
}

func binaryTime(to []byte, text string) ([]byte, error) {
	count, err := clockMicros(text)
	return binary.BigEndian.AppendUint64(to, uint64(count)), err
}

var monthsAsPostgres = strings.NewReplacer("month", "mon")

func intervalAsText(to []byte, text string) ([]byte, error) {
	return append(to, monthsAsPostgres.Replace(text)...), nil
}

func binaryInterval(to []byte, text string) (_ []byte, err error) {
	var months, days, clock, count int64
	for word := range strings.FieldsSeq(text) {
		switch {
		case strings.HasPrefix(word, "year"):
			months += 12 * count
		case strings.HasPrefix(word, "mon"):
			months += count
		case strings.HasPrefix(word, "day"):
			days = count
		case strings.Contains(word, ":"):
			clock, err = clockMicros(word)
		default:
			count, err = strconv.ParseInt(word, 10, 64)
		}
		if err != nil {
			return to, fmt.Errorf("%q is not an interval", text)
		}
	}
	to = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(to, uint64(clock)), uint32(days))
	return binary.BigEndian.AppendUint32(to, uint32(months)), nil
}
