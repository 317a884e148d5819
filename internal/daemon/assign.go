package daemon

import (
	"context"
	"maps"
	"slices"

	"freshet/internal/control"
	"freshet/internal/plan"
)

// Adopt makes the roster fit a plan. A source that it does not know yet is started, unless it has start: manual.
func (r *Roster) Adopt(ctx context.Context, p *plan.Plan) error {
	const by = byProject
	now := control.Now()
	return r.edit(ctx, func(all roll) error {
		for _, declared := range p.Project.Daemons {
			if _, known := all.daemons[declared.Number]; !known {
				all.daemons[declared.Number] = Switch{true, by, now}
			}
		}
		// Those with a daemon of their own come first, so that the others can join them.
		for _, listed := range []bool{true, false} {
			for _, source := range p.Sources {
				a, known := all.sources[source.Name]
				declared := p.Project.DaemonOf(source.Name)
				if listed != (declared != nil) || !known && len(p.RealtimeFrom(source.Name)) == 0 {
					continue
				}
				if !listed {
					a.declared = 0
				} else if a.declared != declared.Number {
					a.Daemon, a.declared = declared.Number, declared.Number
				}
				if !known {
					a.Switch = Switch{listed && !source.Spec.ManualStart, by, now}
				}
				all.sources[source.Name] = a
				if neverSwitched := a.By == by && !a.On; neverSwitched && !source.Spec.ManualStart {
					all.assign(p, source.Name, Switch{true, by, now})
				}
			}
		}
		return nil
	})
}

// assign puts a source on a daemon. One that is new is running.
func (all roll) assign(p *plan.Plan, source string, s Switch) {
	a := all.sources[source]
	if a.Daemon, a.Switch = all.pick(p, source), s; all.daemons[a.Daemon] == (Switch{}) {
		all.daemons[a.Daemon] = s
	}
	all.sources[source] = a
}

// pick chooses the daemon for a source that has none.
func (all roll) pick(p *plan.Plan, source string) int {
	for _, fellow := range p.Fellows(source) {
		if a := all.sources[fellow]; a.On {
			return a.Daemon
		}
	}
	if last := all.sources[source].Daemon; last > 0 {
		return last
	}
	if len(all.daemons) == 0 {
		return 1
	}
	numbers := slices.Sorted(maps.Keys(all.daemons))
	return slices.MinFunc(numbers, func(a, b int) int { return len(all.sourcesOf(p, a)) - len(all.sourcesOf(p, b)) })
}

// sourcesOf lists the plan's sources that are on a daemon.
func (all roll) sourcesOf(p *plan.Plan, daemon int) []string {
	names := []string{}
	for _, source := range p.Sources {
		if a := all.sources[source.Name]; a.On && a.Daemon == daemon {
			names = append(names, source.Name)
		}
	}
	return names
}
