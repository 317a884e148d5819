package monitor

import (
	"math"
	"slices"
	"time"

	"freshet/internal/plan"
)

// tier is the recent past in buckets of one width. A bucket has entries only for what has moved or lagged.
type tier struct {
	name    string
	width   time.Duration
	most    int
	buckets []bucket
}

type bucket struct {
	start time.Time
	moves map[subject]movement
}

type movement struct {
	records float32
	lag     float32 // the greatest, in seconds
}

// add covers the time from one sample to the next. The records are spread evenly over the part in which they have moved.
func (t *tier) add(moves map[subject]movement, from, movingFrom, to time.Time) {
	first := latest(from, to.Add(-time.Duration(t.most)*t.width)).Truncate(t.width)
	for start := first; start.Before(to); start = start.Add(t.width) {
		if len(t.buckets) == 0 || t.buckets[len(t.buckets)-1].start.Before(start) {
			t.buckets = append(t.buckets, bucket{start, map[subject]movement{}})
		}
		own, end := t.buckets[len(t.buckets)-1].moves, earliest(start.Add(t.width), to)
		share := max(end.Sub(latest(start, movingFrom)).Seconds(), 0) / max(to.Sub(movingFrom).Seconds(), 1e-9)
		for who, move := range moves {
			sum := own[who]
			sum.records += move.records * float32(share)
			// The record that is so late now was waiting then too.
			if sum.lag = max(sum.lag, move.lag-float32(to.Sub(end).Seconds())); sum != (movement{}) {
				own[who] = sum
			}
		}
	}
	t.buckets = slices.Delete(t.buckets, 0, max(len(t.buckets)-t.most, 0))
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// series is what the plots draw.
type series struct {
	Times       []int64   `json:"times"`
	Staged      []float64 `json:"staged"`
	Transferred []float64 `json:"transferred"`
	Lag         []float64 `json:"lag"`
}

// series adds up the rates of some sources and transfers, and takes the greatest of their lags.
func (s *Sampler) series(span string, chosen func(plan.Ref) bool) series {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	t := s.tiers[max(slices.IndexFunc(s.tiers, func(t *tier) bool { return t.name == span }), 0)]
	all := series{[]int64{}, []float64{}, []float64{}, []float64{}}
	rounded := func(value float64) float64 { return math.Round(value*1000) / 1000 }
	for _, b := range t.buckets {
		end := earliest(b.start.Add(t.width), s.last)
		covered := end.Sub(latest(b.start, s.began)).Seconds()
		if covered < 1 { // a rate over less says little
			continue
		}
		records, lag := map[string]float64{}, 0.0
		for who, move := range b.moves {
			if chosen(who.Value()) {
				records[who.Value().Kind] += float64(move.records)
				lag = max(lag, float64(move.lag))
			}
		}
		all.Times, all.Lag = append(all.Times, end.Unix()), append(all.Lag, rounded(lag))
		all.Staged = append(all.Staged, rounded(records[sourceKind]/covered))
		all.Transferred = append(all.Transferred, rounded(records[transferKind]/covered))
	}
	return all
}

// plots is the section with throughput and lag.
type plots struct {
	Series series
	Staged bool // some sources are among its subjects
	Zone   string
	Spans  []tab
}

func (v *visit) plotsOf(objects []*object) plots {
	p, chosen := plots{Zone: v.project.Timezone}, map[plan.Ref]bool{}
	for _, o := range objects {
		chosen[o.Ref], p.Staged = true, p.Staged || o.Kind == sourceKind
	}
	p.Series = v.Sampler.series(v.param("span"), func(of plan.Ref) bool { return chosen[of] })
	for i, t := range v.Sampler.tiers {
		p.Spans = append(p.Spans, tab{Label: t.name, Href: v.here("span", t.name) + "#plots", Current: v.param("span") == t.name || i == 0 && v.param("span") == ""})
	}
	return p
}
