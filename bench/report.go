package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type report struct {
	remarks []string
	tables  []*table
}

// A table holds one workload with one kind of key.
type table struct {
	workload
	keys    keyKind
	entries []entry
}

// An entry is one system's runs.
type entry struct {
	*contender
	runs [][]figure
	note string
}

func newReport(machine string, opts options) *report {
	r := &report{}
	r.remark(machine)
	r.remark(fmt.Sprintf("Medians of %d consecutive runs, on a store that starts with %s rows (seed %d).",
		opts.runs, formatNumber(float64(opts.rows)), opts.seed))
	r.remark(fmt.Sprintf("A file has %s rows, and a table that is copied %s. A figure without a range is from one run.",
		formatNumber(float64(opts.fileRows)), formatNumber(float64(opts.copyRows))))
	if opts.peerLimit > 0 {
		r.remark(fmt.Sprintf("A bulk run has %s changes; a peer's is cut short after %s.",
			formatNumber(float64(opts.changes)), opts.peerLimit))
	}
	return r
}

// remark adds a line to the list above the tables, unless it is there already.
func (r *report) remark(line string) { r.remarks = appendNew(r.remarks, line) }

func (r *report) add(w workload, keys keyKind, e entry) {
	for _, t := range r.tables {
		if t.title == w.title && t.keys == keys {
			t.entries = append(t.entries, e)
			return
		}
	}
	r.tables = append(r.tables, &table{w, keys, []entry{e}})
}

func (r *report) markdown() string {
	text := "# Benchmark\n\n- " + strings.Join(r.remarks, "\n- ") + "\n"
	for _, t := range r.tables {
		text += t.markdown()
	}
	return text
}

func (t *table) markdown() string {
	figures := t.entries[0].runs[0]
	heading := []string{"System", figures[0].name, "range", "Freshet's lead", "required"}
	for _, f := range figures[1:] {
		heading = append(heading, f.name)
	}
	text := fmt.Sprintf("\n## %s (%s keys)\n\n", t.title, t.keys) +
		markdownRow(heading) + "|---" + strings.Repeat("|--:", len(heading)-1) + "|\n"

	var notes string
	for _, e := range t.entries {
		p, _ := t.peer(e.contender)
		lead, verdict := t.compare(e, p.required)
		compared := e.samples(0)
		row := []string{strings.TrimSpace(e.title + " " + p.method), formatNumber(median(compared)),
			formatNumber(slices.Min(compared)) + " to " + formatNumber(slices.Max(compared)), lead, verdict}
		for i := 1; i < len(figures); i++ {
			row = append(row, formatNumber(median(e.samples(i))))
		}
		text += markdownRow(row)
		if e.note != "" {
			notes += "\n" + e.note + "\n"
		}
	}
	return text + notes
}

// compare says how many times better Freshet's median is than a peer's, and whether that is enough.
func (t *table) compare(other entry, required float64) (lead, verdict string) {
	if other.contender == t.ours() {
		return "", ""
	}
	if required > 0 {
		verdict = fmt.Sprintf("%g×", required)
	}
	i := slices.IndexFunc(t.entries, func(e entry) bool { return e.contender == t.ours() })
	if i < 0 {
		return "", verdict
	}
	ours, theirs := median(t.entries[i].samples(0)), median(other.samples(0))
	ratio := ours / theirs
	if t.lowerIsBetter || other.isVariant() {
		ratio = theirs / ours
	}
	switch {
	case ratio < required:
		verdict += ": **missed**"
	case required > 0:
		verdict += ": met"
	}
	lead = fmt.Sprintf("%.2f×", math.Floor(ratio*100)/100) // rounded down, so that a miss never reads as the target
	if other.isVariant() {
		lead = "keeps " + lead
	}
	return lead, verdict
}

// samples returns one figure's value in every run.
func (e entry) samples(index int) []float64 {
	values := make([]float64, len(e.runs))
	for i, figures := range e.runs {
		values[i] = figures[index].value
	}
	return values
}

func markdownRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
