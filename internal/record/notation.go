package record

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Notation is how a sender writes one field, where that differs from the standard form.
type Notation struct {
	Pattern *Pattern       // of a date or time
	Alpha   int            // pads all-digit text with zeros to this length
	Zone    *time.Location // of times that name none
}

// Pattern is a way to write dates and times, such as DD.MM.YYYY.
type Pattern struct {
	text    string
	matcher *regexp.Regexp
	parts   []string // what each group of matcher holds
}

var patternPart = regexp.MustCompile(`YYYY|MM|MI|DD|HH24|HH|SS|AM|PM|[^A-SU-Y]`)

// ParsePattern reads a field's format. MM means the minutes once the hours have been named.
func ParsePattern(text string, t Type) (*Pattern, error) {
	pieces := patternPart.FindAllString(strings.ToUpper(text), -1)
	pattern := &Pattern{text: text}
	seen := map[string]bool{}
	expression := ""
	for i, piece := range pieces {
		part := strings.Replace(strings.TrimSuffix(piece, "24"), "PM", "AM", 1)
		if part == "MM" && seen["HH"] && !seen["MI"] {
			part = "MI"
		}
		switch {
		case !isPatternPart(piece):
			expression += regexp.QuoteMeta(piece)
			continue
		case part == "YYYY":
			expression += `(\d{4})`
		case part == "AM":
			expression += `([AP]M)`
		case part == "SS":
			expression += `(\d\d(?:\.\d+)?)`
		case (i > 0 && isPatternPart(pieces[i-1])) || (i+1 < len(pieces) && isPatternPart(pieces[i+1])):
			expression += `(\d\d)`
		default:
			expression += `(\d\d?)`
		}
		pattern.parts, seen[part] = append(pattern.parts, part), true
	}
	hasDate, hasTime := seen["YYYY"] && seen["MM"] && seen["DD"], seen["HH"] && seen["MI"]
	switch {
	case t.Kind != Date && t.Kind != Time && t.Kind != Timestamp && t.Kind != TimestampTZ:
		return nil, fmt.Errorf("format is for dates and times, not for %s", t)
	case strings.Join(pieces, "") != strings.ToUpper(text) || len(seen) != len(pattern.parts):
		return nil, fmt.Errorf("format %q can use YYYY, MM, DD, HH, MI, SS and AM once each, with punctuation between", text)
	case t.Kind == Time && (!hasTime || seen["YYYY"] || seen["MM"] || seen["DD"]):
		return nil, fmt.Errorf("format %q of a time needs hours and minutes and no date, as in HHMMSS", text)
	case t.Kind != Time && !hasDate:
		return nil, fmt.Errorf("format %q needs year, month and day, as in DD.MM.YYYY", text)
	}
	pattern.matcher = regexp.MustCompile("(?i)^" + expression + "$")
	return pattern, nil
}

func isPatternPart(piece string) bool { return len(piece) > 1 && piece[0] >= 'A' && piece[0] <= 'Z' }

// standardize rewrites a value in the standard form. It gives nil for a date of zeros, which is how SAP says none.
func (p *Pattern) standardize(text []byte, t Type) ([]byte, error) {
	match := p.matcher.FindSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("is not a %s in the format %s", t, p.text)
	}
	if t.Kind != Time && !bytes.ContainsAny(text, "123456789") {
		return nil, nil
	}
	const layout = "YYYY-MM-DD HH:MI:SS"
	standard := []byte("0000-00-00 00:00:00")
	var half []byte
	for i, part := range p.parts {
		value, start := match[i+1], strings.Index(layout, part)
		switch part {
		case "AM":
			half = value
		case "SS":
			standard = append(standard[:start], value...)
		default:
			copy(standard[start+len(part)-len(value):], value)
		}
	}
	if clock := strings.Index(layout, "HH"); half != nil {
		standard = appendClock(standard[:clock:clock], append(standard[clock:], half...))
	}
	if t.Kind == Time {
		return standard[strings.Index(layout, "HH"):], nil
	}
	if last := p.text[len(p.text)-1]; last == 'Z' || last == 'z' { // it says UTC, whatever the project's zone
		standard = append(standard, 'Z')
	}
	return standard, nil
}

// Pad applies Alpha, so that 4711 and 0000004711 are one value.
func (n *Notation) Pad(text []byte) []byte {
	if n.Alpha == 0 {
		return text
	}
	if run, rest := leadingDigits(text); len(run) == 0 || len(rest) > 0 {
		return text
	}
	significant := trimLeadingZeros(text)
	return append(bytes.Repeat([]byte{'0'}, max(n.Alpha-len(significant), 0)), significant...)
}
