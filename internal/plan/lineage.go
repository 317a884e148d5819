package plan

import (
	"cmp"
	"slices"

	"freshet/internal/project"
)

// Link is a step of an object's lineage. Links come depth first, so that they read as a tree.
type Link struct {
	Ref
	Depth    int    `json:"depth" doc:"1 for the object's own neighbours"`
	Through  string `json:"through" doc:"The object before it on the way, as KIND/NAME"`
	Lookup   bool   `json:"lookup,omitempty" doc:"The step is a lookup or a subquery, so changes do not flow along it"`
	Repeated bool   `json:"repeated,omitempty" doc:"What lies beyond it has been listed before"`
}

// graph has each object's neighbours.
type graph struct {
	before, after map[Ref][]Link
	byName        map[string]Ref // the sources, stores and views
}

// Objects lists all that the plan has and that data flows through.
func (p *Plan) Objects() (objects []Ref) {
	for _, written := range p.Project.Written {
		if !slices.Contains([]string{project.SettingsKind, ChainKind, DaemonKind, project.ConnectionKind}, written.Kind) {
			objects = append(objects, Ref{written.Kind, written.Name})
		}
	}
	return objects
}

func (p *Plan) graph() graph {
	g := graph{map[Ref][]Link{}, map[Ref][]Link{}, map[string]Ref{}}
	for _, object := range where(p.Objects(), func(r Ref) bool { return r.Kind != TransferKind }) {
		g.byName[object.Name] = object
	}
	for _, t := range p.Transfers {
		transfer := Ref{TransferKind, t.Name}
		g.connect(g.byName[t.From.Name], transfer, false)
		g.connect(transfer, g.byName[t.To.Name], false)
		for _, read := range t.Reads {
			g.connect(g.byName[read.Name], transfer, true)
		}
	}
	for _, view := range p.Views {
		if view.Direct != nil {
			g.connect(g.byName[view.Direct.Source.Name], Ref{TransferKind, view.Direct.Name}, false)
			g.connect(Ref{TransferKind, view.Direct.Name}, g.byName[view.Name], false)
		}
		for _, use := range view.Uses {
			g.connect(g.byName[use.Name], g.byName[view.Name], false)
		}
	}
	return g
}

func (g graph) connect(from, to Ref, lookup bool) {
	if !slices.Contains(g.after[from], Link{Ref: to, Lookup: lookup}) {
		g.after[from] = append(g.after[from], Link{Ref: to, Lookup: lookup})
		g.before[to] = append(g.before[to], Link{Ref: from, Lookup: lookup})
	}
}

func (g graph) upstream(of Ref) []Link   { return walk(g.before, of) }
func (g graph) downstream(of Ref) []Link { return walk(g.after, of) }

func walk(neighbours map[Ref][]Link, start Ref) []Link {
	links, seen := []Link{}, map[Ref]bool{start: true}
	var visit func(from Ref, depth int)
	visit = func(from Ref, depth int) {
		for _, link := range neighbours[from] {
			link.Depth, link.Through, link.Repeated = depth, from.String(), seen[link.Ref]
			if links, seen[link.Ref] = append(links, link), true; !link.Repeated {
				visit(link.Ref, depth+1)
			}
		}
	}
	visit(start, 1)
	return links
}

// Lineage lists what an object is made from, and what is made from it, at any depth.
func (p *Plan) Lineage(of Ref) (upstream, downstream []Link) {
	g := p.graph()
	return g.upstream(of), g.downstream(of)
}

// FormerLineage is Lineage for an object that is left out. It also goes along the transfers that are.
func (p *Plan) FormerLineage(of Ref) (upstream, downstream []Link) {
	g, leftOut := p.graph(), p.LeftOut()
	for _, object := range where(leftOut, func(l LeftOut) bool { return l.Kind != TransferKind }) {
		g.byName[object.Name] = object.Ref
	}
	for _, t := range where(leftOut, func(l LeftOut) bool { return l.Kind == TransferKind }) {
		g.connect(cmp.Or(g.byName[t.From], Ref{ViewKind, t.From}), t.Ref, false)
		g.connect(t.Ref, g.byName[t.To], false)
	}
	return g.upstream(of), g.downstream(of)
}
