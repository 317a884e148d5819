package monitor

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// chart draws a result's numbers over its first column: as a line over times or numbers, and otherwise as bars.
type chart struct {
	Axis   string        `json:"axis"`
	Kind   string        `json:"kind"` // time, number or category
	X      []float64     `json:"x"`
	Labels []string      `json:"labels"` // the first column, exactly
	Series []chartSeries `json:"series"`
	Shown  int           `json:"shown"` // the series that is drawn at first
	Cut    bool          `json:"-"`
}

type chartSeries struct {
	Name   string     `json:"name"`
	Values []*float64 `json:"values"`
	Texts  []string   `json:"texts"` // the values, exactly
}

const mostBars, mostSeries = 60, 12

// chartOf gives nil for a result that makes no chart.
func chartOf(g grid) *chart {
	if len(g.Rows) < 2 || len(g.Columns) < 2 {
		return nil
	}
	c, rows := &chart{Axis: plain(g.Columns[0].Name), Kind: "category"}, g.Rows
	var place func(cell) *float64
	if first := g.Columns[0]; first.Numeric {
		c.Kind, place = "number", numberIn
	} else if first.Type == "date" || strings.HasPrefix(first.Type, "timestamp") {
		c.Kind, place = "time", wallClockIn
	}
	if place != nil {
		rows = where(rows, func(row []cell) bool { return place(row[0]) != nil })
		slices.SortStableFunc(rows, func(a, b []cell) int { return cmp.Compare(*place(a[0]), *place(b[0])) })
	} else if c.Cut = len(rows) > mostBars; c.Cut {
		rows = rows[:mostBars]
	}
	for r, row := range rows {
		if c.X, c.Labels = append(c.X, float64(r)), append(c.Labels, row[0].Shown()); place != nil {
			c.X[r] = *place(row[0])
		}
	}
	for i, column := range g.Columns {
		if i == 0 || !column.Numeric || len(c.Series) == mostSeries {
			continue
		}
		s := chartSeries{Name: plain(column.Name)}
		for _, row := range rows {
			s.Values, s.Texts = append(s.Values, numberIn(row[i])), append(s.Texts, row[i].Value)
		}
		c.Series = append(c.Series, s)
	}
	if len(c.Series) == 0 || len(c.X) < 2 {
		return nil
	}
	if c.Kind == "category" {
		c.Shown = max(slices.IndexFunc(c.Series, chartSeries.isSorted), 0)
	}
	return c
}

// isSorted tells the column by which a query has ranked its rows.
func (s chartSeries) isSorted() bool {
	values := where(s.Values, func(value *float64) bool { return value != nil })
	return slices.IsSortedFunc(values, func(a, b *float64) int { return cmp.Compare(*a, *b) }) ||
		slices.IsSortedFunc(values, func(a, b *float64) int { return cmp.Compare(*b, *a) })
}

func numberIn(c cell) *float64 {
	if n, err := strconv.ParseFloat(c.Value, 64); err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
		return &n
	}
	return nil
}

// wallClockIn leaves out a time's offset, so that the axis reads like the table.
func wallClockIn(c cell) *float64 {
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999", time.DateOnly} {
		if at, err := time.Parse(layout, c.Value); err == nil {
			_, offset := at.Zone()
			return new(float64(at.UnixMicro())/1e6 + float64(offset))
		}
	}
	return nil
}
