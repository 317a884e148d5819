// Package model says what Freshet should do, in the plainest way: one record at a time, in memory. The conformance tests
// and the simulation compare Freshet with it.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The values that make a record fail: at conversion, at the check, and in the rule.
const (
	unreadable = "bad"
	unlucky    = "13"
	noNumber   = "oops"
)

const null = "null"

// values has fields by name, as a query prints them. Numbers are small, and days and versions have one digit.
type values map[string]string

// Record is one as it is sent. A field that is not in it is left out.
type Record struct {
	Number  int64
	request string
	mode    string
	oldID   string
	paired  bool
	values  values
	State   string // on the stack
}

func (r Record) writes() bool  { return r.mode == "after" || r.mode == "new" || r.mode == "add" }
func (r Record) removes() bool { return r.mode == "delete" || r.mode == "reverse" }

func (r Record) touches(other Record) bool {
	return slices.ContainsFunc([]string{r.values["id"], r.oldID}, func(id string) bool {
		return id != "" && (id == other.values["id"] || id == other.oldID)
	})
}

// lastDay stands for all days after those that records name.
const lastDay = 9

// Model does what a transfer should, one record at a time.
type Model struct {
	Shape
	rows  map[string]values
	known map[string]values                // each key's latest values, also if the filter turns them down
	days  map[string]*[lastDay + 1]*Record // of a time-dependent store: the record that each day has
	Stack []Record
	Taken int64
	log   []Record // all that still count
}

// New gives a model that has had no records.
func New(s Shape) *Model {
	return &Model{Shape: s, rows: map[string]values{}, known: map[string]values{}, days: map[string]*[lastDay + 1]*Record{}}
}

func (m *Model) take(records []Record) {
	for len(records) > 0 {
		size := 1
		if records[0].paired && len(records) > 1 && records[1].Number == records[0].Number+1 {
			size = 2
		}
		m.takeTogether(records[:size])
		records = records[size:]
	}
}

func (m *Model) takeTogether(unit []Record) {
	last, fails := unit[len(unit)-1], slices.ContainsFunc(unit, m.fails)
	if m.supersede && !fails && last.mode != "before" {
		m.Stack = slices.DeleteFunc(m.Stack, last.touches)
	}
	waits := slices.ContainsFunc(m.Stack, last.touches)
	for _, r := range unit {
		if !fails && !waits {
			m.apply(r)
			continue
		}
		// Behind another record, one that leaves fields out cannot be judged yet.
		undecided := waits && m.leavesOut(r) && r.values["v"] != unreadable
		if r.State = "held"; m.fails(r) && !undecided {
			r.State = "failed"
		}
		m.Stack = append(m.Stack, r)
	}
}

// Retry takes all stacked records again.
func (m *Model) Retry() {
	stacked := m.Stack
	m.Stack = nil
	m.take(stacked)
}

// leavesOut is false for the mode new, which says that there is no earlier row.
func (m *Model) leavesOut(r Record) bool {
	return m.Partial && r.writes() && r.mode != "new" && len(r.values) < len(m.fields())
}

// filled gives all of a record's fields. Those that nothing can tell are empty.
func (m *Model) filled(r Record) values {
	all := values{}
	for _, field := range m.fields() {
		if all[field] = null; m.leavesOut(r) {
			all[field] = m.known[cmp.Or(r.oldID, r.values["id"])][field]
		}
	}
	maps.Copy(all, r.values)
	return all
}

func (m *Model) selects(r Record) bool {
	g := m.filled(r)["g"]
	return !m.filtered || g == "a" || g == "b" || g == null && r.mode == "delete"
}

func (m *Model) fails(r Record) bool {
	all := m.filled(r)
	switch {
	case all["v"] == unreadable || m.filtered && all["g"] == "":
		return true
	case !m.selects(r):
		return false
	case !r.writes():
		return m.sums && r.mode == "before" && all["v"] == unlucky
	default:
		return all["v"] == unlucky || all["s"] == noNumber || all["v"] == "" || all["s"] == "" || r.oldID != "" && all["g"] == "" ||
			m.versioned && all["version"] == null
	}
}

func (m *Model) apply(r Record) {
	all := m.filled(r)
	id := all["id"]
	was := m.rows[id]
	switch {
	case m.dated:
		m.cover(r, all)
	case m.versioned && was != nil && all["version"] != null && all["version"] < was["version"]:
	case r.mode == "before":
		if m.sums && was != nil {
			was["total"] = combine(was["total"], all["v"], func(a, b int) int { return a - b }, true)
		}
	case r.removes() || !m.selects(r):
		delete(m.rows, r.oldID)
		delete(m.rows, id)
	default:
		all["total"] = combine(was["total"], all["v"], func(a, b int) int { return a + b }, true)
		all["low"] = combine(was["low"], all["v"], func(a, b int) int { return min(a, b) }, false)
		all["high"] = combine(was["high"], all["v"], func(a, b int) int { return max(a, b) }, false)
		all["g"] = cmp.Or(all["g"], null)
		delete(m.rows, r.oldID)
		m.rows[id] = all
	}
	delete(m.known, r.oldID)
	if m.known[id] = all; r.removes() {
		delete(m.known, id)
	}
}

// combine passes over NULL, as SQL's aggregates do.
func combine(stored, value string, with func(a, b int) int, fromZero bool) string {
	a, noneYet := strconv.Atoi(stored)
	b, noValue := strconv.Atoi(value)
	switch {
	case noValue != nil:
		return cmp.Or(stored, null)
	case noneYet != nil && !fromZero:
		return value
	default:
		return strconv.Itoa(with(a, b))
	}
}

func day(number int) string { return fmt.Sprint("2020-01-0", number) }

func (m *Model) cover(r Record, all values) {
	if m.days[all["id"]] == nil {
		m.days[all["id"]] = new([lastDay + 1]*Record)
	}
	for i := 1; i <= lastDay; i++ {
		inside := (all["first"] == null || day(i) >= all["first"]) && (all["last"] == null || day(i) <= all["last"])
		if inside && r.writes() {
			m.days[all["id"]][i] = &r
		} else if inside && r.removes() {
			m.days[all["id"]][i] = nil
		}
	}
}

// Rows gives the store's rows, with the shape's columns.
func (m *Model) Rows() string {
	rows := slices.Collect(maps.Values(m.rows))
	for _, days := range m.days {
		for i, r := range days {
			if r == nil {
				continue
			}
			if days[i-1] != r {
				rows = append(rows, m.filled(*r))
				rows[len(rows)-1]["first"] = day(i)
			}
			if rows[len(rows)-1]["last"] = day(i); i == lastDay {
				rows[len(rows)-1]["last"] = null
			}
		}
	}
	printed := make([]string, len(rows))
	for i, row := range rows {
		row["n"] = row["s"]
		for _, column := range m.Columns() {
			printed[i] = strings.TrimSpace(printed[i] + " " + row[column])
		}
	}
	return Sorted(printed)
}

// States gives the numbers and states of the stacked records.
func (m *Model) States() string {
	words := make([]string, len(m.Stack))
	for i, r := range m.Stack {
		words[i] = fmt.Sprint(r.Number, " ", r.State)
	}
	return strings.Join(words, "; ")
}
