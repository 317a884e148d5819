package simulation

import (
	"freshet/internal/daemon"
)

// pruning has the other parts' staging and history go as early as they may. That changes no model.
type pruning struct{ *world }

func newPruning(w *world) part { return pruning{w} }

func (p pruning) acts() []act               { return []act{{"prune", p.prune}} }
func (pruning) differs(daemon.Status) error { return nil }

func (p pruning) prune() {
	p.set("retention", "{staging: 1ms, history: 1ms}")
	p.apply()
	p.prunings++
	for turn := range 2 {
		for _, other := range p.parts {
			if acts := other.acts(); other != part(p) {
				acts[min(turn, len(acts)-1)].do()
			}
		}
		p.compare()
		p.post("/v1/prune", nil)
	}
	p.set("retention", "{staging: forever, history: forever}")
	p.apply()
	p.prunings++
}
