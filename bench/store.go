package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"
)

const preloadBodySize = 200_000

// A store is what a workload runs on: a started system, and the ledger of what it has been sent.
type store struct {
	*contender
	system system
	data   dataset
	ledger ledger
	opts   options
	dir    string
}

func openStore(ctx context.Context, c *contender, data dataset, opts options) (*store, error) {
	dir, err := os.MkdirTemp("", "freshet-bench-")
	if err != nil {
		return nil, err
	}
	started, err := c.start(ctx, dir, data, opts)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &store{contender: c, system: started, data: data, ledger: ledger{data: data}, opts: opts, dir: dir}, nil
}

func (s *store) close() error { return errors.Join(s.system.Close(), os.RemoveAll(s.dir)) }

func (s *store) preload(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	records := s.upcoming(s.data.rows)
	if err := s.system.Preload(ctx, s.bodies(records)); err != nil {
		return err
	}
	return s.verify(ctx, s.system.Query, records)
}

func (s *store) bodies(records span) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for piece := range records.split(preloadBodySize) {
			if !yield(s.data.body(piece, s.encode)) {
				return
			}
		}
	}
}

// upcoming returns the next records that the system has not been sent.
func (s *store) upcoming(count int64) span { return span{s.ledger.next, s.ledger.next + count} }

// A batch is a body that is ready to send.
type batch struct {
	span
	body []byte
}

func (s *store) batches(records span, size int64) []batch {
	var batches []batch
	for piece := range records.split(size) {
		batches = append(batches, batch{piece, s.data.body(piece, s.encode)})
	}
	return batches
}

// verify asks for the checksum and checks it.
func (s *store) verify(ctx context.Context, query queryFunc, sent span) error {
	got, err := query(ctx, s.dialect.checksum(s.data.keys))
	if err != nil {
		return err
	}
	return s.check(got, sent)
}

// check enters the sent records in the ledger, and compares its checksum with the system's.
func (s *store) check(checksum answer, sent span) error {
	s.ledger.advance(sent.end)
	if err := checksum.mustEqual(s.ledger.checksum()); err != nil {
		return fmt.Errorf("checksum after %d records: %w", sent.end, err)
	}
	return nil
}

func (s *store) takePeaks() string {
	if reporter, ok := s.system.(peakReporter); ok {
		return reporter.TakePeaks()
	}
	return ""
}

// timeUntilRight times some work, and the checksum that shows that it has brought the records.
func (s *store) timeUntilRight(ctx context.Context, records span, work func(context.Context) error) ([]figure, error) {
	began := time.Now()
	if err := work(ctx); err != nil {
		return nil, err
	}
	working := time.Since(began)
	checksum, err := s.system.Query(ctx, s.dialect.checksum(s.data.keys))
	if err != nil {
		return nil, err
	}
	count, took := float64(records.count()), time.Since(began)
	return []figure{
		{"records/s", count / took.Seconds()}, {"records/s before the checksum", count / working.Seconds()}, {"seconds", took.Seconds()},
	}, s.check(checksum, records)
}
