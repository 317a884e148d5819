package monitor

import (
	"slices"
	"testing"
	"time"

	"freshet/internal/daemon"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
)

func statusWith(records int64, lag float64) daemon.Status {
	return daemon.Status{
		Sources:   []daemon.SourceStatus{{Name: "web", Records: records}, {Name: "idle", Records: 5}},
		Transfers: []daemon.TransferStatus{{Name: "web", Lag: lag}},
	}
}

func everything(plan.Ref) bool { return true }

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

func TestRecordsAreSpreadOverTheTimeInWhichTheyMoved(t *testing.T) {
	s := NewSampler(nil, lifecycle.NewBell())
	at := func(seconds time.Duration) time.Time { return noon.Add(seconds * time.Second) }
	s.add(statusWith(1000, 0), time.Time{}, noon)
	s.add(statusWith(1100, 0), noon, at(10))
	s.add(statusWith(1200, 7), at(20), at(25))
	if s.add(statusWith(50, 0), at(25), at(30)) {
		t.Error("pruning counts as a movement")
	}
	got := s.series("", everything)
	if !slices.Equal(got.Staged, []float64{10, 10, 0, 0, 20, 0}) || !slices.Equal(got.Lag, []float64{0, 0, 0, 2, 7, 0}) {
		t.Errorf("the rates are %v, and the lags %v", got.Staged, got.Lag)
	}
}

func TestSamplesAreBounded(t *testing.T) {
	s := NewSampler(nil, lifecycle.NewBell())
	for minute := range int64(3 * 24 * 60) {
		s.add(statusWith(60*minute, 0), time.Time{}, noon.Add(time.Duration(minute)*time.Minute))
	}
	for _, tier := range s.tiers {
		rates := s.series(tier.name, everything).Staged
		if len(tier.buckets) != tier.most || len(tier.buckets[0].moves) != 1 || slices.Min(rates) != 1 || slices.Max(rates) != 1 {
			t.Errorf("%s has %d buckets, the first with %d entries, and the rates %v", tier.name, len(tier.buckets), len(tier.buckets[0].moves), rates)
		}
	}
}
