package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	delayRate      = 20_000 // changes per second
	delayTick      = 10 * time.Millisecond
	changesPerTick = delayRate / int64(time.Second/delayTick)
	pollPause      = 5 * time.Millisecond
)

var delayWorkload = workload{
	name:          "delay",
	title:         fmt.Sprintf("Delay until visible, at %s changes/s", formatNumber(delayRate)),
	peers:         []peer{{mirrorContender, "", 0}, {replicaContender, "", 0}},
	intKeysOnly:   true,
	lowerIsBetter: true,
	run:           runDelay,
}

// A tick is a batch and what became of it.
type tick struct {
	batch
	due, acknowledged, visible time.Time
}

func runDelay(ctx context.Context, s *store) ([]figure, error) {
	query := queryFunc(s.system.Query)
	records := s.upcoming(int64(s.opts.delayDuration/delayTick) * changesPerTick)
	batches := s.batches(records, changesPerTick)
	ticks := make([]tick, len(batches))
	began := time.Now()
	for i, b := range batches {
		ticks[i] = tick{batch: b, due: began.Add(time.Duration(i) * delayTick)}
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return sendOnSchedule(groupCtx, s.system, ticks) })
	group.Go(func() error { return watch(groupCtx, query, s.data, ticks) })
	if err := group.Wait(); err != nil {
		return nil, err
	}

	var sinceDue, sinceCommit []float64
	for _, t := range ticks {
		sinceDue = append(sinceDue, milliseconds(t.visible.Sub(t.due)))
		sinceCommit = append(sinceCommit, milliseconds(max(0, t.visible.Sub(t.acknowledged))))
	}
	return []figure{
		{"p99 from send, ms", percentile(sinceDue, 99)},
		{"p50 from send, ms", percentile(sinceDue, 50)},
		{"p99 from commit, ms", percentile(sinceCommit, 99)},
		{"p50 from commit, ms", percentile(sinceCommit, 50)},
	}, s.verify(ctx, query, records)
}

// sendOnSchedule keeps the load open-loop over one ordered connection: a slow answer never moves the schedule, and what
// fell due in the meantime goes out together.
func sendOnSchedule(ctx context.Context, target system, ticks []tick) error {
	for len(ticks) > 0 {
		if err := sleep(ctx, time.Until(ticks[0].due)); err != nil {
			return err
		}
		body, count := slices.Clip(ticks[0].body), 1
		for ; count < len(ticks) && time.Now().After(ticks[count].due); count++ {
			body = append(body, ticks[count].body...)
		}
		if err := target.Push(ctx, body); err != nil {
			return err
		}
		now := time.Now()
		for i := range count {
			ticks[i].acknowledged = now
		}
		ticks = ticks[count:]
	}
	return nil
}

// watch polls for the highest key. Every batch inserts higher keys than the one before, and a lower bound keeps the
// query cheap both with an index and without.
func watch(ctx context.Context, query queryFunc, data dataset, ticks []tick) error {
	highest := data.rowsAfter(ticks[0].first) - 1
	for len(ticks) > 0 {
		got, err := query(ctx, fmt.Sprintf("select max(id) from bookings where id >= %d", highest))
		if err != nil {
			return err
		}
		now := time.Now()
		if highest, err = strconv.ParseInt(got.value(), 10, 64); err != nil {
			return fmt.Errorf("a row that was visible is gone: %w", err)
		}
		for len(ticks) > 0 && data.rowsAfter(ticks[0].end)-1 <= highest {
			ticks[0].visible = now
			ticks = ticks[1:]
		}
		if err := sleep(ctx, pollPause); err != nil {
			return err
		}
	}
	return nil
}
