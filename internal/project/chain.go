package project

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/internal/problem"
)

// Chain is a graph of steps.
type Chain struct {
	Object
	Schedule *Schedule
	OnClose  []Text // sources
	OnEvent  []Text
	Deadline time.Duration // 0 for none
	Steps    []*Step
}

// When says how a step's predecessors have to have ended for it to run.
type When string

// The choices.
const (
	OnSuccess When = "success"
	OnFailure When = "failure"
	Always    When = "always"
)

// Step is one node of a chain.
type Step struct {
	ID        string
	At        Place
	After     []*Step
	When      When
	If        Text
	JoinFirst bool // it does not wait for its other predecessors
	Retries   int
	Timeout   time.Duration // 0 for none
	Action

	after []Text // as written; nil if it follows the step above
}

// Follows reports whether the step comes after another, at any distance.
func (s *Step) Follows(other *Step) bool {
	seen := map[*Step]bool{}
	var reaches func(*Step) bool
	reaches = func(from *Step) bool {
		return slices.ContainsFunc(from.After, func(before *Step) bool {
			first := !seen[before]
			seen[before] = true
			return before == other || first && reaches(before)
		})
	}
	return reaches(s)
}

// Chain finds a chain by name, or gives nil.
func (p *Project) Chain(name string) *Chain {
	if i := slices.IndexFunc(p.Chains, func(c *Chain) bool { return c.Name == name }); i >= 0 {
		return p.Chains[i]
	}
	return nil
}

// ChainNames lists the chains.
func (p *Project) ChainNames() (names []string) {
	for _, c := range p.Chains {
		names = append(names, c.Name)
	}
	return names
}

func (r *reader) chain(n node) *Chain {
	c := &Chain{}
	var zone *time.Location
	r.read(n, settings{
		"description": into(&c.Description, r.description),
		"schedule":    parsed(r, &c.Schedule, ParseSchedule),
		"timezone":    parsed(r, &zone, parseTimezone),
		"on_close":    into(&c.OnClose, r.texts),
		"on_event":    into(&c.OnEvent, r.texts),
		"deadline":    parsed(r, &c.Deadline, parseDuration),
		"steps": func(n node) {
			if !r.is(n, list, "a list, with a - before each step") {
				return
			}
			for i, item := range n.children {
				r.within("step", fmt.Sprint(i+1), func() { c.Steps = append(c.Steps, r.step(item)) })
			}
			if len(c.Steps) == 0 {
				r.fail(n.at, "steps needs at least one step")
			}
		},
	})
	if r.require(n, "steps", "[{transfer: NAME}]"); c.Schedule != nil {
		c.Schedule.Zone = zone
	}
	r.nameSteps(c)
	r.linkSteps(c)
	return c
}

func (r *reader) step(n node) *Step {
	const mostRetries = 1000
	s := &Step{At: n.at, When: OnSuccess}
	known := r.actions(&s.Action)
	var kinds []string
	for _, entry := range n.children {
		if known[entry.key] != nil {
			s.Kind, kinds = StepKind(entry.key), append(kinds, entry.key)
		}
	}
	choices := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	maps.Copy(known, settings{
		"description": func(n node) { r.description(n) },
		"id":          into(&s.ID, r.plain),
		"after":       into(&s.after, r.texts),
		"when":        parsed(r, &s.When, oneOf(OnSuccess, OnFailure, Always)),
		"if":          into(&s.If, r.text),
		"join":        parsed(r, &s.JoinFirst, either("all", "first")),
		"retries":     parsed(r, &s.Retries, between(0, mostRetries)),
		"timeout":     parsed(r, &s.Timeout, parseDuration),
	})
	failures := r.failures
	switch r.read(n, known); {
	case len(kinds) > 1:
		r.fail(n.at, "it has both %s and %s; make each a step of its own", kinds[0], kinds[1])
	case len(kinds) == 0 && r.failures == failures:
		r.fail(n.at, "it does nothing; give it one of %s", choices)
	}
	return s
}

// nameSteps calls a step that has no id after what it does, so that a run still knows it when others are added.
func (r *reader) nameSteps(c *Chain) {
	taken := map[string]bool{}
	for _, s := range c.Steps {
		if s.ID != "" && taken[s.ID] {
			r.fail(s.At, "two steps have the id %q; rename one of them", s.ID)
		}
		taken[s.ID] = true
	}
	for _, s := range c.Steps {
		name := strings.Join(append([]string{cmp.Or(string(s.Kind), "step")}, Values(s.Names)...), "-")
		for i := 1; s.ID == ""; i++ {
			if id := strings.TrimSuffix(fmt.Sprint(name, "-", i), "-1"); !taken[id] {
				s.ID, taken[id] = id, true
			}
		}
	}
}

func (r *reader) linkSteps(c *Chain) {
	var ids []string
	for _, s := range c.Steps {
		ids = append(ids, s.ID)
	}
	for i, s := range c.Steps {
		if s.after == nil && i > 0 {
			s.After = []*Step{c.Steps[i-1]}
		}
		for _, id := range s.after {
			if before := slices.Index(ids, id.Value); before >= 0 {
				s.After = append(s.After, c.Steps[before])
			} else {
				r.fail(id.At, "step %q: after names %q, which is not the id of a step%s", s.ID, r.shown(id), problem.Suggest(id.Value, ids))
			}
		}
		if len(s.After) == 0 && len(s.after) == 0 && s.When == OnFailure {
			r.fail(s.At, "step %q runs when a step before it has failed, and there is none", s.ID)
		}
	}
	if i := slices.IndexFunc(c.Steps, func(s *Step) bool { return s.Follows(s) }); i >= 0 {
		r.fail(c.Steps[i].At, "step %q comes after itself, so it could never start; a step without after follows the one above", ids[i])
	}
}
