package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

func bulkWorkload(bodySize int64) workload {
	return workload{
		name:  "bulk",
		title: fmt.Sprintf("Bulk push until queryable, in bodies of %s", formatNumber(float64(bodySize))),
		peers: []peer{
			{postgresContender, "COPY and upsert", 4},
			{clickHouseContender, "ReplacingMergeTree", 1},
			{duckDBContender, "MERGE", 3},
		},
		run: func(ctx context.Context, s *store) ([]figure, error) { return runBulk(ctx, s, bodySize) },
	}
}

// engineWorkload is the bulk push with PostgreSQL as the warehouse.
func engineWorkload(bodySize int64) workload {
	w := bulkWorkload(bodySize)
	w.name, w.title, w.subject = "pgengine", w.title+", on the PostgreSQL engine", onPostgresContender
	w.peers = []peer{{historyContender, "(COPY and upsert)", 1}, {indexedContender, "(COPY and upsert)", 0}}
	return w
}

func runBulk(ctx context.Context, s *store, bodySize int64) ([]figure, error) {
	planned := s.upcoming(s.opts.changes)
	batches := s.batches(planned, bodySize)

	began := time.Now()
	reader := startReader(ctx, s)
	sent, loadErr := load(ctx, s, batches)
	loading := time.Since(began)
	reader.stop()
	if loadErr != nil {
		return nil, errors.Join(loadErr, reader.wait())
	}
	checksum, err := s.system.Query(ctx, s.dialect.checksum(s.data.keys))
	checking := time.Since(began) - loading
	if err := errors.Join(err, reader.wait()); err != nil {
		return nil, err
	}

	// The checksum costs the same however much was sent, so a peer whose run was cut short pays only its share of it.
	count := float64(sent.count())
	charged := loading.Seconds() + checking.Seconds()*count/float64(planned.count())
	return []figure{
		{"records/s", count / charged},
		{"records/s before the checksum", count / loading.Seconds()},
		{"changes sent", count},
		{"reader's queries", float64(reader.finished)},
	}, s.check(checksum, sent)
}

// load pushes the batches one after another, as their order matters, and waits until they are visible.
func load(ctx context.Context, s *store, batches []batch) (span, error) {
	began := time.Now()
	limited := s.contender != freshetContender && !s.isVariant() && s.opts.peerLimit > 0
	sent := s.upcoming(0)
	for _, b := range batches {
		if err := s.system.Push(ctx, b.body); err != nil {
			return sent, err
		}
		sent.end = b.end
		if limited && time.Since(began) > s.opts.peerLimit {
			break
		}
	}
	return sent, s.system.Settle(ctx)
}

// A reader repeats the GROUP BY beside a load.
type reader struct {
	stop     context.CancelFunc // lets the current query finish, since not every system can cancel one
	running  sync.WaitGroup
	finished int // valid after wait
	err      error
}

func startReader(ctx context.Context, s *store) *reader {
	wanted, stop := context.WithCancel(ctx)
	r := &reader{stop: stop}
	r.running.Go(func() {
		for {
			if _, err := s.system.Query(ctx, s.dialect.groupBy()); err != nil {
				r.err = fmt.Errorf("reader: %w", err)
				return
			}
			r.finished++
			if sleep(wanted, s.opts.readerPause) != nil {
				return
			}
		}
	})
	return r
}

func (r *reader) wait() error {
	r.running.Wait()
	return r.err
}
