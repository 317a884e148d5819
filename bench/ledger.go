package main

import (
	"fmt"
	"slices"
	"strconv"
)

// A ledger works out, without any database, what the store must hold.
type ledger struct {
	data     dataset
	next     int64   // the first record not yet applied
	latest   []int64 // by row: the record that wrote it last
	byAgency [agencies]sums
}

// sums are the checksum's terms: a count, then one for each column. dialect.checksum lists them in the same order.
type sums [9]int64

const (
	countTerm = 0
	centsTerm = 6
)

// advance applies the records before end.
func (l *ledger) advance(end int64) {
	for ; l.next < end; l.next++ {
		r := l.data.record(l.next)
		if r.row < int64(len(l.latest)) {
			l.add(l.data.record(l.latest[r.row]), -1)
			l.latest[r.row] = r.seq
		} else {
			l.latest = append(l.latest, r.seq)
		}
		l.add(r, +1)
	}
}

func (l *ledger) add(r record, sign int64) {
	var scratch [32]byte
	key := r.row
	if l.data.keys == textKeys {
		key = textTerm(appendKey(scratch[:0], textKeys, r.row))
	}
	agency := textTerm(appendAgency(scratch[:0], r.agency))
	ticket := textTerm(appendTicket(scratch[:0], r.ticket))
	for i, term := range (sums{1, key, r.seq, r.quantity, agency, ticket, r.cents, r.bookedOn, r.changedAt}) {
		l.byAgency[r.agency][i] += sign * term
	}
}

// textTerm stands for a text by its first byte and its length. The checksum runs on the clock, and a hash that all
// systems share (MD5) would take longer than the load.
func textTerm(text []byte) int64 { return int64(text[0]) * int64(len(text)) }

// checksum is the right answer to dialect.checksum.
func (l *ledger) checksum() answer {
	var row []string
	for i := range len(sums{}) {
		var total int64
		for _, agency := range l.byAgency {
			total += agency[i]
		}
		row = append(row, strconv.FormatInt(total, 10))
	}
	return answer{row}
}

// groupBy is the right answer to dialect.groupBy.
func (l *ledger) groupBy() answer {
	var rows answer
	for agency, s := range l.byAgency {
		if s[countTerm] > 0 {
			name := string(appendAgency(nil, int64(agency)))
			rows = append(rows, []string{name, strconv.FormatInt(s[countTerm], 10), strconv.FormatInt(s[centsTerm], 10)})
		}
	}
	return rows
}

func (a answer) mustEqual(want answer) error {
	if !slices.EqualFunc(a, want, slices.Equal) {
		return fmt.Errorf("wrong answer:\n   got %v\n  want %v", a, want)
	}
	return nil
}
