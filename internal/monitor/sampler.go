package monitor

import (
	"context"
	"sync"
	"time"
	"unique"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
)

// Sampler keeps the throughput and lag of the last day in memory.
type Sampler struct {
	client *api.Client
	moved  lifecycle.Bell

	mutex       sync.Mutex
	totals      map[subject]int64 // at the last sample
	began, last time.Time
	resting     bool // nothing had moved at the last sample
	tiers       []*tier
}

// subject is a source or a transfer. There are many samples of each, so its name is kept once.
type subject = unique.Handle[plan.Ref]

// NewSampler makes one that asks through a client. The bell rings when records may have moved.
func NewSampler(client *api.Client, moved lifecycle.Bell) *Sampler {
	return &Sampler{client: client, moved: moved, tiers: []*tier{
		{name: "15 min", width: 5 * time.Second, most: 180}, {name: "3 h", width: time.Minute, most: 180}, {name: "24 h", width: 10 * time.Minute, most: 144},
	}}
}

// Run samples until the context ends. It spends a fiftieth of the time on that at most. At rest it waits for the bell,
// and otherwise looks only every minute or so, for what rings none.
func (s *Sampler) Run(ctx context.Context) {
	const shortestPause, longestCost = 2 * time.Second, 300 * time.Millisecond
	for quietUntil := (time.Time{}); ; {
		began, moving := time.Now(), false
		if status, err := decode[api.Status](s.client.Get(ctx, "/v1/status")); err == nil { // the pages name a failure
			if len(status.Servers) > 1 { // what the others move rings no bell here
				quietUntil = time.Time{}
			}
			moving = s.add(status.Status, quietUntil, began)
		}
		cost := min(time.Since(began), longestCost)
		select {
		case <-time.After(max(shortestPause, 50*cost)):
		case <-ctx.Done():
			return
		}
		alarm, waited := began.Add(max(time.Minute, 2000*cost)), len(s.moved) == 0
		if moving {
			alarm = began
		}
		if quietUntil = began; s.moved.Wait(ctx, alarm) && waited && time.Now().Before(alarm) {
			quietUntil = time.Now().Add(-shortestPause)
		}
	}
}

// add takes a status, and reports whether records have moved. None did before quietUntil.
func (s *Sampler) add(status daemon.Status, quietUntil, now time.Time) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	totals, moves := map[subject]int64{}, map[subject]movement{}
	s.resting = true
	note := func(kind, name string, total int64, lag float64) {
		who := unique.Make(plan.Ref{Kind: kind, Name: name})
		move := movement{lag: float32(lag)}
		if was, known := s.totals[who]; known && total > was { // pruning lowers a total
			move.records, s.resting = float32(total-was), false
		}
		if totals[who] = total; move != (movement{}) {
			moves[who] = move
		}
	}
	for _, source := range status.Sources {
		note(sourceKind, source.Name, source.Records, 0)
	}
	for _, t := range status.Transfers {
		note(transferKind, t.Name, t.Records, t.Lag)
	}
	if s.began.IsZero() {
		s.began, s.last = now, now
	}
	for _, t := range s.tiers {
		t.add(moves, s.last, latest(s.last, quietUntil), now)
	}
	s.totals, s.last = totals, now
	return !s.resting
}

// rates gives the records per second of the last ten seconds or so. Whoever asks will want newer ones soon.
func (s *Sampler) rates() map[plan.Ref]float64 {
	const window = 10 * time.Second
	s.moved.Ring()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	rates, finest := map[plan.Ref]float64{}, s.tiers[0]
	from := s.last.Add(-window).Truncate(finest.width)
	covered := s.last.Sub(latest(from, s.began)).Seconds()
	if covered <= 0 || s.resting && time.Since(s.last) > window {
		return rates
	}
	for _, b := range where(finest.buckets, func(b bucket) bool { return !b.start.Before(from) }) {
		for who, move := range b.moves {
			rates[who.Value()] += float64(move.records) / covered
		}
	}
	return rates
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
