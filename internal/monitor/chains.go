package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/plan"
)

func (v *visit) chains() error {
	p, err := v.look()
	if err != nil {
		return err
	}
	data := struct {
		Chains []chain.Overview
		Filter string
		Pager  pager
	}{Filter: v.param("q")}
	data.Chains, data.Pager = pageOf(v, where(p.Status.Chains, func(c chain.Overview) bool {
		return v.matches(c.Name, string(cmp.Or(c.Last, &chain.Run{}).Status))
	}), listSize)
	return v.show(page{"Chains", "/chains", true}, "chains", data)
}

// step is one of a chain as it is defined, with what it has done in a run.
type step struct {
	api.StepOutline
	Run         chain.StepRun
	Left, Width float64 // its bar on the timeline, in per cent
	Skippable   bool
}

type chainPage struct {
	chain.Overview
	Description string
	Defined     bool // the project still has it
	Troubles    troubles
	Run         *chain.Run // nil if it has never run
	Steps       []step
	Edges       []edge
	Span        float64 // of the timeline, in seconds
	Runs        []*chain.Run
	Older       string
}

func (v *visit) chain() error { return v.showChain(v.r.PathValue("name"), nil) }

func (v *visit) run() error {
	run, err := get[*chain.Run](v, path("v1", "runs", v.r.PathValue("id")))
	if err != nil {
		return err
	}
	return v.showChain(run.Chain, run)
}

// showChain shows a chain with one run, by default its last.
func (v *visit) showChain(name string, run *chain.Run) error {
	p, err := v.look()
	if err != nil {
		return err
	}
	data, most := chainPage{Overview: chain.Overview{Name: name}}, min(max(v.number("runs"), 10), 1000)
	if data.Runs, err = get[[]*chain.Run](v, link(path("v1", "chains", name, "runs"), "limit", fmt.Sprint(most))); err != nil {
		return err
	} else if len(data.Runs) == int(most) && most < 1000 {
		data.Older = v.here("runs", fmt.Sprint(most*10)) + "#runs"
	}
	var outline api.ChainOutline
	if i := slices.IndexFunc(p.Chains, func(c api.ChainOutline) bool { return c.Name == name }); i >= 0 {
		outline = p.Chains[i]
	}
	if i := slices.IndexFunc(p.Status.Chains, func(c chain.Overview) bool { return c.Name == name }); i >= 0 {
		data.Overview, data.Defined = p.Status.Chains[i], true
	}
	data.Run, data.Description = cmp.Or(run, data.Last), outline.Description
	data.Troubles = v.troublesOf(where(p.Problems, func(one api.Problem) bool {
		return one.Ref == plan.Ref{Kind: plan.ChainKind, Name: name} && (one.State == "late" || data.Run.ID != data.Last.ID)
	}))
	data.lay(outline.Steps)
	return v.show(page{name, "/chains", true}, "chain", data)
}

// lay places the steps in the graph and on the timeline. A run has the steps of its own day, which may not be today's.
func (c *chainPage) lay(defined []api.StepOutline) {
	if c.Run == nil {
		for _, outline := range defined {
			c.Steps = append(c.Steps, step{StepOutline: outline})
		}
	} else {
		c.layRun(defined)
	}
	for _, s := range c.Steps {
		for _, before := range s.After {
			if slices.ContainsFunc(c.Steps, func(other step) bool { return other.ID == before }) {
				c.Edges = append(c.Edges, edge{before, s.ID, map[string]string{"success": "still", "failure": "bad", "always": "batch"}[s.When]})
			}
		}
	}
}

func (c *chainPage) layRun(defined []api.StepOutline) {
	first, now := c.Run.StartedAt, time.Now()
	for _, own := range c.Run.Steps {
		if !own.StartedAt.IsZero() {
			first = earliest(cmp.Or(first, now), own.StartedAt)
		}
	}
	if !first.IsZero() {
		c.Span = max(cmp.Or(c.Run.EndedAt, now).Sub(first).Seconds(), 0.001)
	}
	for _, own := range c.Run.Steps {
		s := step{StepOutline: api.StepOutline{ID: own.ID, Kind: string(own.Kind)}, Run: *own}
		if i := slices.IndexFunc(defined, func(d api.StepOutline) bool { return d.ID == own.ID }); i >= 0 {
			s.StepOutline = defined[i]
		}
		if !own.StartedAt.IsZero() {
			const thinnest = 0.6
			s.Width = max(100*cmp.Or(own.EndedAt, now).Sub(own.StartedAt).Seconds()/c.Span, thinnest)
			s.Left = min(100*own.StartedAt.Sub(first).Seconds()/c.Span, 100-s.Width)
		}
		if c.Run.Status.IsOver() {
			s.Skippable = own.Status == chain.Red || own.Status == chain.Cancelled
		} else {
			s.Skippable = !own.Status.IsOver() && own.SkippedBy == ""
		}
		c.Steps = append(c.Steps, s)
	}
}
