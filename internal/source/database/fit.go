package database

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
)

const sampleRows = 10_000

// evidence is what the first values of a column have in common.
type evidence struct {
	classes       map[string]bool // SQLite's, such as integer and text
	digits, scale int             // the most before and after the point
	notTime       bool            // some value is no date or timestamp
	zoned, fine   bool            // some time has an offset, or more than microseconds
	hasClock      bool            // some value is more than a date
}

var (
	offsetAtEnd = regexp.MustCompile(`:\d\d(\.\d+)? ?([Zz]|UTC|[+-][\d:]+)$`)
	tooFine     = regexp.MustCompile(`:\d\d\.\d{6}0*[1-9]`)
)

func (e *evidence) see(value []byte, class string) {
	e.classes[class] = true
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(value, "-0"), []byte("."))
	e.digits, e.scale = max(e.digits, len(whole)), max(e.scale, len(bytes.TrimRight(fraction, "0")))
	if len(value) > 2 && value[2] == ':' { // a time of day
		e.fine = e.fine || tooFine.Match(value)
	}
	if _, err := ParseTime(value); err != nil {
		e.notTime = true
	} else if len(value) > len("2006-01-02") {
		e.hasClock, e.zoned, e.fine = true, e.zoned || offsetAtEnd.Match(value), e.fine || tooFine.Match(value)
	}
}

// fit gives columns the types that hold their first values. Each is a number, unless it has a Moment or is SQLite's.
func (c *Conn) fit(ctx context.Context, from string, columns []*project.Column) error {
	if len(columns) == 0 {
		return nil
	}
	var selected []Selected
	seen := make([]evidence, len(columns))
	for i, column := range columns {
		seen[i].classes, selected = map[string]bool{}, append(selected, Selected{Column: *column})
	}
	list := c.list(selected)
	for i := 0; c.loose && i < len(columns); i++ {
		list, selected = append(list, "typeof("+c.quote(columns[i].Name)+")"), append(selected, Selected{})
	}
	err := c.each(ctx, c.query(strings.Join(list, ", "), from, sampleRows), nil, selected, func(values [][]byte) error {
		for i := range seen {
			if values[i] != nil && c.loose {
				seen[i].see(values[i], string(values[len(seen)+i]))
			} else if values[i] != nil {
				seen[i].see(values[i], "")
			}
		}
		return nil
	})
	for i, column := range columns {
		switch e := seen[i]; {
		case c.loose:
			fitSQLite(column, e)
		case column.Moment.Kind != 0:
			fitMoment(column, e)
		default:
			column.Type = source.Decimal(e.digits, e.scale)
		}
	}
	return err
}

// fitMoment leaves times as text if they are finer than a field can hold.
func fitMoment(column *project.Column, e evidence) {
	if column.Type = (record.Type{Kind: record.Text}); !e.fine {
		column.Type, column.Moment = column.Moment, record.Type{}
	}
}

// decimalOf gives the zero Type for a number that may have more digits than a decimal.
func decimalOf(precision, scale int64) record.Type {
	if precision < 1 || precision > record.MaxPrecision || scale < 0 || scale > precision {
		return record.Type{}
	}
	return record.Type{Kind: record.Decimal, Precision: int(precision), Scale: int(scale)}
}
