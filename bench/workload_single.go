package main

import (
	"context"
	"fmt"
	"time"
)

const singleClients = 64

var singleWorkload = workload{
	name:        "single",
	title:       fmt.Sprintf("One record per push, %d clients", singleClients),
	peers:       []peer{{postgresContender, "pgbench", 1.5}},
	intKeysOnly: true,
	run:         runSingle,
}

func runSingle(ctx context.Context, s *store) ([]figure, error) {
	pusher, ok := s.system.(singlePusher)
	if !ok {
		return nil, fmt.Errorf("%s cannot take single pushes", s.title)
	}
	records := s.upcoming(s.opts.singles / singleClients * singleClients) // pgbench gives each client the same number
	untilAcknowledged, err := pusher.PushSingly(ctx, records, singleClients)
	if err != nil {
		return nil, err
	}
	acknowledged := time.Now()
	if err := s.system.Settle(ctx); err != nil {
		return nil, err
	}
	untilVisible := untilAcknowledged + time.Since(acknowledged)

	count := float64(records.count())
	return []figure{
		{"records/s until acknowledged", count / untilAcknowledged.Seconds()},
		{"records/s until visible", count / untilVisible.Seconds()},
	}, s.verify(ctx, s.system.Query, records)
}
