package main

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// A figure is one number from one run. Its name is the heading of a column.
type figure struct {
	name  string
	value float64
}

func (f figure) String() string { return f.name + ": " + formatNumber(f.value) + ";" }

// formatNumber keeps fractions only where they matter.
func formatNumber(value float64) string {
	if value >= 100 || value == math.Trunc(value) {
		return humanize.Comma(int64(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'f', 1, 64)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// percentile interpolates between the two nearest values.
func percentile(values []float64, percent float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, fraction := math.Modf(percent / 100 * float64(len(sorted)-1))
	below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return below + fraction*(above-below)
}

func median(values []float64) float64 { return percentile(values, 50) }
