package plan

import (
	"maps"
	"slices"
)

// Holding is an object that has data.
type Holding struct {
	Ref
	ID   int    `json:"-"` // 0 for a source
	From string `json:"from,omitempty" doc:"Of a transfer"`
	To   string `json:"to,omitempty"`
}

// LeftOut is an object that has data and is not in the project.
type LeftOut struct {
	Holding
	Command string `json:"command" doc:"Drops it"`
}

// holdings lists the sources, stores and transfers that have data.
func (c *Catalog) holdings() (all []Holding) {
	for _, name := range slices.Sorted(maps.Keys(c.schemas)) {
		all = append(all, Holding{Ref: Ref{SourceKind, name}})
	}
	for _, s := range c.stores {
		if s.fate == alive {
			all = append(all, Holding{Ref: Ref{StoreKind, s.name}, ID: s.id})
		}
	}
	for _, t := range c.transfers {
		if t.fate == alive {
			all = append(all, Holding{Ref{TransferKind, t.name}, t.id, t.definition.From, t.definition.To})
		}
	}
	return all
}

// LeftOut lists the objects that keep their data although the project does not have them.
func (p *Plan) LeftOut() []LeftOut {
	all := []LeftOut{}
	for _, held := range p.catalog.holdings() {
		inUse := p.has(held.Ref)
		if held.Kind == TransferKind { // they are known by their ids, and may have got other names
			inUse = slices.ContainsFunc(p.Transfers, func(t *Transfer) bool { return t.ID == held.ID })
		}
		if !inUse {
			all = append(all, LeftOut{held, "freshet drop " + held.String()})
		}
	}
	return all
}
