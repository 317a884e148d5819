package monitor

import (
	"fmt"
	"slices"
	"time"

	"freshet/internal/daemon"
)

const (
	// Under any traffic some record is always on its way. A transfer counts as current up to this lag, in seconds.
	onItsWay = 2
	// longestPatience is the lag beyond which a store is no longer called fresh, unless alerts.lag is lower.
	longestPatience = 30
)

// judge gives an object its state, after those that flow into it.
func (p *picture) judge(o *object) {
	if o.State != "" {
		return
	}
	o.State = "on demand"
	for _, input := range o.In {
		p.judge(input)
	}
	patience := min(p.LagLimit, longestPatience)
	switch {
	case o.Source != nil:
		o.judgeSource(patience)
	case o.Transfer != nil:
		o.judgeTransfer(patience)
	case o.Store != nil:
		o.judgeStore()
	}
	o.trouble = o.Tone
}

func (o *object) judgeSource(patience float64) {
	if o.Live = slices.ContainsFunc(o.Out, (*object).IsRealtime); o.Daemon != nil {
		o.period = o.Daemon.Period
	}
	switch pulling := o.Source.Pulling; {
	case !o.Live && o.Source.Problem == nil:
	case pulling != nil && pulling.State != "current" && o.IsRunning():
		o.State, o.Tone = pulling.State, toneOf(pulling.State)
	case o.Source.Problem != nil:
		o.State, o.Tone = "held up", bad
	case !o.IsRunning():
		o.State, o.Tone = daemon.Stopped, warn
	case pulling != nil && time.Since(pulling.FreshAsOf).Seconds() > o.Every+o.period+patience:
		o.State, o.Tone = "behind", warn
	default:
		o.State, o.Tone = "running", good
	}
}

func (o *object) judgeTransfer(patience float64) {
	for _, input := range o.In {
		o.period = input.period
	}
	o.Live, o.State, o.Tone = o.IsRealtime(), o.Transfer.State, toneOf(o.Transfer.State)
	if late := o.Transfer.Lag - o.period; o.State == "behind" && late > patience {
		o.Tone = warn
	} else if o.State == "behind" && late < onItsWay {
		o.State, o.Tone = "current", good
	}
}

// judgeStore takes the gravest state on any real-time way into the store.
func (o *object) judgeStore() {
	o.State, o.Tone = "loaded", quiet
	if isNever(o.Store.FreshAsOf) {
		o.State = "not loaded"
	}
	for _, t := range o.In {
		if o.Rate += t.Rate; !t.IsRealtime() {
			continue
		}
		if !o.Live {
			o.Live, o.State, o.Tone = true, "fresh", good
		}
		for _, before := range append([]*object{t}, t.In...) {
			o.batched = o.batched || before.batched || before.Store != nil && !before.Live
			switch {
			case before.Tone == bad:
				o.State, o.Tone = "stalled", bad
			case before.Tone > o.Tone || before.State == daemon.Copying && o.Tone == busy:
				o.State, o.Tone = before.State, before.Tone
			}
		}
	}
}

// verdict answers whether the data is fresh.
type verdict struct {
	Tone             tone
	Headline, Detail string
}

func (p *picture) verdict() verdict {
	live := where(p.all(storeKind), func(o *object) bool { return o.Live })
	if len(live) == 0 {
		return verdict{quiet, "Nothing runs in real time", "Each store is as fresh as its last load."}
	}
	byAge := func(a, b *object) int { return a.FreshAsOf().Compare(b.FreshAsOf()) }
	stores := count(int64(len(live)), "real-time store")
	lagging := where(live, func(o *object) bool { return o.Tone > good })
	if len(lagging) == 0 {
		v := verdict{good, "Data is fresh", stores + " up to date"}
		if own := where(live, func(o *object) bool { return !o.batched }); len(own) > 0 {
			v.Detail += " as of " + ago(slices.MinFunc(own, byAge).FreshAsOf())
		}
		if p.Stacked > 0 {
			v.Detail += ", apart from " + count(p.Stacked, "stacked record")
		}
		return verdict{v.Tone, v.Headline, v.Detail + "."}
	}
	v := verdict{Tone: troubledFirst(lagging)[0].Tone, Headline: "Data is not fresh"}
	if v.Tone == busy {
		v.Headline = "Data is catching up"
	}
	oldest := slices.MinFunc(lagging, byAge)
	since := "is complete as of " + ago(oldest.FreshAsOf())
	if isNever(oldest.FreshAsOf()) {
		since = "has yet to get its first load"
	}
	v.Detail = fmt.Sprintf("%d of %s behind. The oldest, %s, %s.", len(lagging), stores, oldest.Name, since)
	return v
}
