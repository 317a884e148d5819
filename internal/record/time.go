package record

import (
	"errors"
	"time"
)

const secondsPerDay = 24 * 60 * 60

var (
	errNotDate      = errors.New("is not a date like 2026-12-31; for another notation give the field a format")
	errNotTime      = errors.New("is not a time like 23:59:00; for another notation give the field a format")
	errNotTimestamp = errors.New("is not a timestamp like 2026-12-31T23:59:00Z; " +
		"for another notation give the field a format")
	errNoSuchDay   = errors.New("is not a day in the calendar")
	errTooFine     = errors.New("is finer than the microseconds that are stored; send at most 6 decimal places")
	errHasTime     = errors.New("has a time of day, which a date cannot hold; declare the field as timestamp")
	errClockChange = errors.New("is skipped or repeated when the clocks change; send it with its offset")
	errYear        = errors.New("is outside the years 1 to 9999")
)

// twoDigits reads the two digits at text[i:], or gives a number so negative that it spoils any sum.
func twoDigits(text []byte, i int) int {
	if i+1 >= len(text) || text[i]-'0' > 9 || text[i+1]-'0' > 9 {
		return -1 << 20
	}
	return int(text[i]-'0')*10 + int(text[i+1]-'0')
}

// cutDay reads YYYY-MM-DD as days since 1970.
func cutDay(text []byte, malformed error) (days int64, rest []byte, err error) {
	year, month, day := twoDigits(text, 0)*100+twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)
	if year < 0 || month < 0 || day < 0 || text[4] != '-' || text[7] != '-' {
		return 0, nil, malformed
	}
	if year == 0 || month < 1 || month > 12 || day < 1 {
		return 0, nil, errNoSuchDay
	}
	days = firstOfMonth(year, month) + int64(day-1)
	if day > 28 && days >= firstOfMonth(year, month+1) {
		return 0, nil, errNoSuchDay
	}
	return days, text[10:], nil
}

// firstOfMonth gives the days since 1970, several times faster than time.Date. Counted from March, a year ends with its
// leap day, and five months have 153 days.
func firstOfMonth(year, month int) int64 {
	const march0To1970 = 719468
	y, m := uint32(year), uint32(month-3)
	if month < 3 {
		y, m = y-1, m+12
	}
	return int64(365*y+y/4-y/100+y/400+(153*m+2)/5) - march0To1970
}

// cutClock reads HH:MM[:SS[.ffffff]] as microseconds since midnight.
func cutClock(text []byte, malformed error) (micros int64, rest []byte, err error) {
	hour, minute, second := twoDigits(text, 0), twoDigits(text, 3), 0
	if hour < 0 || hour > 23 || minute < 0 || minute > 59 || text[2] != ':' {
		return 0, nil, malformed
	}
	if rest = text[5:]; len(rest) > 0 && rest[0] == ':' {
		if second = twoDigits(rest, 1); second < 0 || second > 59 {
			return 0, nil, malformed
		}
		if rest = rest[3:]; len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && rest[1]-'0' <= 9 {
			var fraction []byte
			fraction, rest = leadingDigits(rest[1:])
			if fraction = trimTrailingZeros(fraction); len(fraction) > 6 {
				return 0, nil, errTooFine
			}
			micros = int64(accumulate(nil, fraction, 6-len(fraction), 6).LowBits())
		}
	}
	return micros + int64(hour*3600+minute*60+second)*1e6, rest, nil
}

// parseOffset reads Z, ±HH, ±HHMM, ±HH:MM or ±HH:MM:SS as seconds east of UTC.
func parseOffset(text []byte) (seconds int64, ok bool) {
	if len(text) > 1 && text[0] == ' ' {
		text = text[1:]
	}
	if zone := string(text); zone == "Z" || zone == "z" || zone == "UTC" {
		return 0, true
	}
	hour, minute, second := twoDigits(text, 1), 0, 0
	switch {
	case len(text) == 3:
	case len(text) == 5:
		minute = twoDigits(text, 3)
	case len(text) == 6 && text[3] == ':':
		minute = twoDigits(text, 4)
	case len(text) == 9 && text[3] == ':' && text[6] == ':':
		minute, second = twoDigits(text, 4), twoDigits(text, 7)
	default:
		return 0, false
	}
	seconds = int64(hour*3600 + minute*60 + second)
	if text[0] == '-' {
		seconds = -seconds
	}
	signed := text[0] == '+' || text[0] == '-'
	return seconds, signed && hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && second >= 0 && second < 60
}

// moment is a date with an optional time of day and an optional offset.
type moment struct {
	wall   int64 // microseconds since 1970 on the sender's clock
	offset int64
	zoned  bool
}

func parseMoment(text []byte, malformed error) (moment, error) {
	days, rest, err := cutDay(text, malformed)
	parsed := moment{wall: days * secondsPerDay * 1e6}
	if err != nil || len(rest) == 0 {
		return parsed, err
	}
	if rest[0] != 'T' && rest[0] != 't' && rest[0] != ' ' {
		return parsed, malformed
	}
	micros, rest, err := cutClock(rest[1:], malformed)
	if parsed.wall += micros; err != nil || len(rest) == 0 {
		return parsed, err
	}
	if parsed.offset, parsed.zoned = parseOffset(rest); !parsed.zoned {
		return parsed, malformed
	}
	return parsed, nil
}

// parseDate also takes midnight, which is how many programs write a date.
func parseDate(text []byte) (days int64, err error) {
	parsed, err := parseMoment(text, errNotDate)
	if err == nil && parsed.wall%(secondsPerDay*1e6) != 0 {
		err = errHasTime
	}
	return parsed.wall / (secondsPerDay * 1e6), err
}

func parseTime(text []byte) (micros int64, err error) {
	micros, rest, err := cutClock(text, errNotTime)
	if err == nil && len(rest) > 0 {
		err = errNotTime
	}
	return micros, err
}

// parseTimestamp gives the reading of a clock in zone.
func parseTimestamp(text []byte, zone *time.Location) (micros int64, err error) {
	parsed, err := parseMoment(text, errNotTimestamp)
	if err != nil || !parsed.zoned {
		return parsed.wall, err
	}
	instant := parsed.wall - parsed.offset*1e6
	return withinYears(instant + offsetAt(instant, zone))
}

// parseInstant reads a time that names no zone as one in zone.
func parseInstant(text []byte, zone *time.Location) (micros int64, err error) {
	parsed, err := parseMoment(text, errNotTimestamp)
	if err != nil {
		return 0, err
	}
	if parsed.zoned || zone == time.UTC {
		return withinYears(parsed.wall - parsed.offset*1e6)
	}
	// Near a change of the clocks two offsets are possible. Exactly one of them has to fit.
	early, late := offsetAt(parsed.wall-secondsPerDay*1e6, zone), offsetAt(parsed.wall+secondsPerDay*1e6, zone)
	earlyFits, lateFits := offsetAt(parsed.wall-early, zone) == early, offsetAt(parsed.wall-late, zone) == late
	switch {
	case earlyFits && (early == late || !lateFits):
		return withinYears(parsed.wall - early)
	case lateFits && !earlyFits:
		return withinYears(parsed.wall - late)
	default:
		return 0, errClockChange
	}
}

// ParseInstant reads a timestamp or date by the same rules as a timestamptz field.
func ParseInstant(text string, zone *time.Location) (time.Time, error) {
	micros, err := parseInstant([]byte(text), zone)
	return time.UnixMicro(micros).UTC(), err
}

func offsetAt(micros int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(micros).In(zone).Zone()
	return int64(seconds) * 1e6
}

func withinYears(micros int64) (int64, error) {
	const startOfYear1, startOfYear10000 = -62135596800e6, 253402300800e6
	if micros < startOfYear1 || micros >= startOfYear10000 {
		return 0, errYear
	}
	return micros, nil
}
