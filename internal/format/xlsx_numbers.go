package format

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
)

// cellStyle is what a cell's number format says about the meaning of its number.
type cellStyle uint8

const (
	numberStyle cellStyle = iota
	dateStyle
	momentStyle
	clockStyle
)

func (w *workbook) readStyles(part string) error {
	var styles struct {
		Formats []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Cells []struct {
			Format int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
	err := w.unmarshal(part, &styles)
	own := map[int]cellStyle{}
	for _, format := range styles.Formats {
		own[format.ID] = styleOfCode(format.Code)
	}
	for _, cell := range styles.Cells {
		style, defined := own[cell.Format]
		if !defined {
			style = builtInStyle(cell.Format)
		}
		w.styles = append(w.styles, style)
	}
	return err
}

func builtInStyle(id int) cellStyle {
	switch {
	case id == 22:
		return momentStyle
	case 18 <= id && id <= 21, id == 32, id == 33, 45 <= id && id <= 47:
		return clockStyle
	case 14 <= id && id <= 17, 27 <= id && id <= 36, 50 <= id && id <= 58:
		return dateStyle
	default:
		return numberStyle
	}
}

// decoration is what a number format shows as it is, and its colours, conditions and locales.
var decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|\[magenta\]|general|standard`)

func styleOfCode(code string) cellStyle {
	code = decoration.ReplaceAllString(strings.ToLower(code), "")
	switch date, clock := strings.ContainsAny(code, "yd"), strings.ContainsAny(code, "hs"); {
	case strings.ContainsAny(code, "#?") || strings.Contains(code, "0") && !strings.Contains(code, "s.0"):
		return numberStyle
	case date && clock:
		return momentStyle
	case clock:
		return clockStyle
	case date || strings.Contains(code, "m"):
		return dateStyle
	default:
		return numberStyle
	}
}

// appendNumber appends the shortest number that is the cell's double, which is what was typed: Excel stores 1234.56 as
// 1234.5599999999999.
func (w *workbook) appendNumber(to, text []byte, style int) ([]byte, form) {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return append(to, text...), written
	}
	if style >= 0 && style < len(w.styles) && w.styles[style] != numberStyle {
		if moment, ok := w.appendSerial(to, value, w.styles[style]); ok {
			return moment, typed
		}
	}
	if !bytes.ContainsAny(text, ".eE") && jx.Valid(text) {
		return append(to, text...), literal // other programs write whole numbers that no double holds
	}
	return appendFloat(to, value, 64)
}

// appendSerial reads days since the workbook's first, to the millisecond, which is as fine as Excel goes.
func (w *workbook) appendSerial(to []byte, serial float64, style cellStyle) (_ []byte, ok bool) {
	const millisPerDay, afterYear9999, leapDay1900 = 86_400_000, 2_958_466, 60
	if !(serial >= 0 && serial < afterYear9999) {
		return to, false
	}
	millis := int64(math.Round(serial * millisPerDay))
	days, first := int(millis/millisPerDay), time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	layout := "2006-01-02T15:04:05.999"
	switch {
	case style == clockStyle && days == 0:
		layout = "15:04:05.999"
	case style == clockStyle && days <= leapDay1900: // a length of time
		return to, false
	case w.from1904:
		first = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case days == 0 || days == leapDay1900: // Excel has a 0 January and a 29 February 1900
		return to, false
	case days < leapDay1900:
		days++
	}
	if style == dateStyle && millis%millisPerDay == 0 {
		layout = time.DateOnly
	}
	return first.AddDate(0, 0, days).Add(time.Duration(millis%millisPerDay)*time.Millisecond).AppendFormat(to, layout), true
}

// dateOfSerial reads a date that has lost its format. Numbers outside about 1927 to 2119 more likely mean something
// else, such as a year or YYYYMMDD.
func (w *workbook) dateOfSerial(c tableCell) tableCell {
	if c.form != literal {
		return c
	}
	if serial, err := strconv.ParseFloat(string(c.text), 64); err == nil && serial >= 10_000 && serial < 80_000 {
		c.text, _ = w.appendSerial(nil, serial, dateStyle)
		c.form = typed
	}
	return digitsOfDate(c)
}
