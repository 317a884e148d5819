package main

import (
	"iter"
	"math"
	"strings"
)

type keyKind string

const (
	intKeys  keyKind = "int"  // rising
	textKeys keyKind = "text" // 32 random hexadecimal digits
)

// A dataset is an endless sequence of records, each a function of its number and the seed. The first ones fill the
// store. After those, inserts alternate with updates of a uniformly random existing row.
//
// pgbench cannot read records from a file, so upsert.pgbench computes the same ones. The checksum holds the two together.
type dataset struct {
	keys keyKind
	rows int64
	seed uint64
}

type record struct {
	row       int64 // the key, or what a text key is made from
	seq       int64 // the record's number
	quantity  int64
	agency    int64 // 0 for "A Travel" to 25 for "Z Travel"
	ticket    int64 // written in hexadecimal: text that never repeats
	cents     int64
	bookedOn  int64 // days since 1970
	changedAt int64 // seconds since 1970
}

const (
	agencies      = 26
	agencySuffix  = " Travel"
	secondsPerDay = 86_400
	firstDay      = 19_000
)

// record takes every field from one hash, which keeps pgbench's share of the work small. The divisors have no common
// factor, so the fields vary separately.
func (d dataset) record(seq int64) record {
	hash := int64(murmur2(seq, d.seed) & math.MaxInt64)
	row := d.rowsAfter(seq)
	if seq >= d.rows && (seq-d.rows)%2 == 1 {
		row = hash % row
	}
	return record{
		row:       row,
		seq:       seq,
		quantity:  hash % 101,
		agency:    hash % agencies,
		ticket:    hash,
		cents:     hash % 999_983,
		bookedOn:  firstDay + hash%997,
		changedAt: firstDay*secondsPerDay + hash%86_028_121,
	}
}

// rowsAfter returns how many rows the first count records leave in the store.
func (d dataset) rowsAfter(count int64) int64 {
	if count <= d.rows {
		return count
	}
	return d.rows + (count-d.rows+1)/2
}

// murmur2 is pgbench's hash_murmur2. For a given seed, no two values have the same hash.
func murmur2(value int64, seed uint64) uint64 {
	const multiplier, multiplierTimes8, shift = 0xc6a4a7935bd1e995, 0x35253c9ade8f4ca8, 47
	k := uint64(value) * multiplier
	k = (k ^ k>>shift) * multiplier
	h := (seed ^ multiplierTimes8 ^ k) * multiplier
	h = (h ^ h>>shift) * multiplier
	return h ^ h>>shift
}

// A column's type is spelled so that all four systems understand it.
type column struct{ name, sqlType string }

// columns lists the table's columns, the key first.
func (d dataset) columns() []column {
	key := column{"id", "bigint"}
	if d.keys == textKeys {
		key.sqlType = "text"
	}
	return []column{key, {"seq", "bigint"}, {"quantity", "integer"}, {"agency", "text"}, {"ticket", "text"},
		{"amount", "decimal(12,2)"}, {"booked_on", "date"}, {"changed_at", "timestamp"}}
}

func (d dataset) columnDefinitions() string { return joinColumns(d.columns(), "{name} {type}", ", ") }

// assignments overwrites every column but the key from the row named excluded.
func (d dataset) assignments() string {
	return joinColumns(d.columns()[1:], "{name} = excluded.{name}", ", ")
}

// joinColumns fills {name} and {type} into the pattern for each column.
func joinColumns(columns []column, pattern, separator string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = strings.NewReplacer("{name}", c.name, "{type}", c.sqlType).Replace(pattern)
	}
	return strings.Join(parts, separator)
}

// A span is the records numbered from first up to, but not including, end.
type span struct{ first, end int64 }

func (s span) count() int64 { return s.end - s.first }

// split cuts the span into pieces of the given size; the last may be smaller.
func (s span) split(size int64) iter.Seq[span] {
	return func(yield func(span) bool) {
		for first := s.first; first < s.end; first += size {
			if !yield(span{first, min(first+size, s.end)}) {
				return
			}
		}
	}
}
