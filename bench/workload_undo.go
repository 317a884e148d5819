package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// marked is added to a quantity, and makes it larger than any in the dataset.
const marked = 1000

// leastFileRows gives each undo some later changes.
const leastFileRows = 500

// undoWorkload varies the store and what came after the request, each by a factor of ten.
var undoWorkload = workload{
	name: "undo", title: "Undoing a source's request of updates", fromEmpty: true, intKeysOnly: true, lowerIsBetter: true, once: true,
	run: func(ctx context.Context, s *store) (figures []figure, _ error) {
		for _, rows := range []int64{s.data.rows / 10, s.data.rows} {
			records := span{s.ledger.next, rows}
			path, _, err := s.writeCSV(records, unchanged)
			if err == nil {
				err = s.system.(fileLoader).LoadFile(ctx, path)
			}
			s.ledger.advance(rows)
			for _, later := range []int64{s.data.rows / 500, s.data.rows / 50} {
				var took time.Duration
				if err == nil {
					took, err = timeUndo(ctx, s, rows, later)
				}
				name := fmt.Sprintf("ms with %s rows and %s later changes", formatNumber(float64(rows)), formatNumber(float64(later)))
				figures = append(figures, figure{name, milliseconds(took)})
			}
			if err != nil {
				return nil, err
			}
		}
		return figures, nil
	},
}

// timeUndo pushes a request that marks some rows, then further changes in a hundred activations, and undoes the request.
func timeUndo(ctx context.Context, s *store, rows, later int64) (time.Duration, error) {
	const activations = 100
	f := s.system.(*freshet)
	push := func(updates span, added int64) ([]byte, error) {
		var body []byte
		for i := updates.first; i < updates.end; i++ {
			r := s.data.record(int64(murmur2(i, uint64(rows+later)) % uint64(rows)))
			r.quantity += added
			body = appendNDJSON(body, s.data.keys, r)
		}
		return f.post(ctx, pushPath+"?wait=active", ndjsonType, body)
	}
	undone := span{0, s.data.rows/1000 + 1}
	var receipt struct {
		Request string `json:"request"`
	}
	err := f.command(ctx, "request", "close", "web")
	if err != nil {
		return 0, err
	}
	answered, err := push(undone, marked)
	if err == nil {
		err = errors.Join(json.Unmarshal(answered, &receipt), f.command(ctx, "request", "close", "web"))
	}
	for piece := range (span{undone.end / 2, undone.end/2 + later}).split(later/activations + 1) {
		if err == nil {
			_, err = push(piece, 1)
		}
	}
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := f.command(ctx, "request", "undo", receipt.Request, "--yes"); err != nil {
		return 0, err
	}
	took := time.Since(began)
	// The request has left no mark, has changed some rows back, and has left the later changes alone.
	const check = `select count(*), count(*) filter (where quantity >= %d),
		(select count(*) between 1 and %d from changes.bookings where _request = 'undo-%s') from bookings`
	got, err := f.Query(ctx, fmt.Sprintf(check, marked, 2*undone.count(), receipt.Request))
	if err != nil {
		return 0, err
	}
	return took, got.mustEqual(answer{{fmt.Sprint(rows), "0", "true"}})
}
