package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const changesPerTransaction = 1000

var (
	copyWorkload = workload{
		name: "copy", title: "The first copy of a table, until queryable", fromEmpty: true,
		subject: mirrorContender, peers: []peer{{replicaContender, "", 2}},
		adjust: func(opts *options) { opts.rows = opts.copyRows },
		run:    runCopy,
	}
	catchUpWorkload = workload{
		name: "catchup", title: "Catching up on changes from PostgreSQL, until queryable",
		subject: mirrorContender, peers: []peer{{replicaContender, "", 2}},
		run: runCatchUp,
	}
	transactionWorkload = workload{
		name: "transaction", title: "One transaction that updates every row, with memory: 1GB and wal_sender_timeout at 5 s",
		subject: mirrorContender, fromEmpty: true, intKeysOnly: true, once: true,
		adjust: func(opts *options) {
			opts.memory, opts.rows, opts.sourceSettings = "1GB", opts.transactionRows, []string{"wal_sender_timeout=5s"}
		},
		run: runTransaction,
	}
)

func runCopy(ctx context.Context, s *store) ([]figure, error) {
	r, records := s.system.(*replication), s.upcoming(s.data.rows)
	if err := r.source.Preload(ctx, s.bodies(records)); err != nil {
		return nil, err
	}
	return s.timeUntilRight(ctx, records, r.copyBookings)
}

func runCatchUp(ctx context.Context, s *store) ([]figure, error) {
	r, records := s.system.(*replication), s.upcoming(s.opts.changes)
	// A table of one row is cheap to watch, whatever the key of the other.
	arrived := func(ctx context.Context) error {
		return r.await(ctx, "select max(seq) from progress", fmt.Sprint(records.end))
	}
	if err := r.Switch(ctx, false); err != nil {
		return nil, err
	}
	for piece := range records.split(changesPerTransaction) {
		if err := r.Push(ctx, s.data.body(piece, s.encode)); err != nil {
			return nil, err
		}
	}
	if err := r.source.exec(ctx, fmt.Sprint("insert into progress values (", records.end, ")")); err != nil {
		return nil, err
	}
	return s.timeUntilRight(ctx, records, func(ctx context.Context) error {
		if err := r.Switch(ctx, true); err != nil {
			return err
		}
		return arrived(ctx)
	})
}

func runTransaction(ctx context.Context, s *store) ([]figure, error) {
	r := s.system.(*replication)
	if err := s.preload(ctx); err != nil {
		return nil, err
	}
	const sender = "select pid from pg_stat_replication"
	before, err := r.source.Query(ctx, sender)
	if err == nil {
		err = r.source.exec(ctx, "update bookings set quantity = quantity + 1; insert into progress values (1)")
	}
	began := time.Now()
	if err == nil {
		err = r.await(ctx, "select max(seq) from progress", "1")
	}
	if err != nil {
		return nil, err
	}
	took := time.Since(began)
	if after, err := r.source.Query(ctx, sender); err != nil || after.mustEqual(before) != nil {
		return nil, cmp.Or(err, errors.New("the replication connection did not last"))
	}
	const quantityTerm = 3
	s.ledger.byAgency[0][quantityTerm] += s.data.rows
	return []figure{{"records/s", float64(s.data.rows) / took.Seconds()}, {"seconds from the commit", took.Seconds()}, {"rows", float64(s.data.rows)}},
		s.verify(ctx, r.Query, s.upcoming(0))
}
