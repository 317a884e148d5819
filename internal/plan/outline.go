package plan

import (
	"cmp"
	"time"

	"freshet/internal/project"
)

// Node is an object that data flows through.
type Node struct {
	Ref
	Type        string   `json:"type" doc:"Of a source: push, files, cdc, poll or odp. Of a transfer: realtime, standard or direct. Of a store: its kind. Of a view: sql, union or direct"`
	Description string   `json:"description,omitempty"`
	Every       float64  `json:"every_seconds,omitempty" doc:"How often a source is polled"`
	Variables   []string `json:"variables,omitempty" doc:"Of a transfer"`
	Inputs      []Ref    `json:"inputs,omitempty" doc:"What flows into it"`
	Lookups     []Ref    `json:"lookups,omitempty" doc:"What a transfer reads besides, in lookups and subqueries"`
}

// Outline gives the whole graph: sources, transfers, stores and views.
func (p *Plan) Outline() []Node {
	g, nodes := p.graph(), []Node{}
	add := func(kind string, object project.Object, node Node) {
		node.Ref, node.Description = Ref{kind, object.Name}, object.Description
		for _, link := range g.before[node.Ref] {
			if link.Lookup {
				node.Lookups = append(node.Lookups, link.Ref)
			} else {
				node.Inputs = append(node.Inputs, link.Ref)
			}
		}
		nodes = append(nodes, node)
	}
	for _, s := range p.Project.Sources {
		way, every := wayIn(s)
		add(SourceKind, s.Object, Node{Type: way, Every: every.Seconds()})
	}
	for _, t := range p.Transfers {
		node := Node{Type: "realtime", Variables: mapped(t.Variables, func(v Variable) string { return v.Name })}
		if !t.IsRealtime() {
			node.Type = "standard"
		}
		add(TransferKind, t.Spec.Object, node)
	}
	for _, s := range p.Project.Stores {
		add(StoreKind, s.Object, Node{Type: cmp.Or(string(s.Kind), "standard")})
	}
	for _, v := range p.Project.Views {
		switch {
		case v.Direct != nil:
			add(TransferKind, v.Direct.Object, Node{Type: "direct"})
			add(ViewKind, v.Object, Node{Type: "direct"})
		case len(v.Union) > 0:
			add(ViewKind, v.Object, Node{Type: "union"})
		default:
			add(ViewKind, v.Object, Node{Type: "sql"})
		}
	}
	return nodes
}

func wayIn(s *project.Source) (way string, every time.Duration) {
	switch {
	case s.Files != nil:
		return "files", 0
	case s.Pull == nil:
		return "push", 0
	case s.Pull.CDC:
		return "cdc", 0
	case s.Pull.ODP != nil:
		return "odp", s.Pull.Every
	default:
		return "poll", s.Pull.Every
	}
}
