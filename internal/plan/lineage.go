package plan

import (
	"slices"

	"freshet/internal/project"
	"freshet/internal/store"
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
type graph struct{ before, after map[Ref][]Link }

// Objects lists all that the plan has.
func (p *Plan) Objects() (objects []Ref) {
	for _, written := range p.Project.Written {
		if written.Kind != project.SettingsKind {
			objects = append(objects, Ref{written.Kind, written.Name})
		}
	}
	return objects
}

func (p *Plan) graph() graph {
	g := graph{map[Ref][]Link{}, map[Ref][]Link{}}
	byName := map[string]Ref{}
	for _, object := range where(p.Objects(), func(r Ref) bool { return r.Kind != TransferKind }) {
		byName[object.Name] = object
	}
	connect := func(from, to Ref, lookup bool) {
		if !slices.Contains(g.after[from], Link{Ref: to, Lookup: lookup}) {
			g.after[from] = append(g.after[from], Link{Ref: to, Lookup: lookup})
			g.before[to] = append(g.before[to], Link{Ref: from, Lookup: lookup})
		}
	}
	for _, t := range p.Transfers {
		transfer := Ref{TransferKind, t.Name}
		connect(byName[t.From.Name], transfer, false)
		connect(transfer, byName[t.To.Name], false)
		for _, read := range t.Reads {
			connect(byName[read.Name], transfer, true)
		}
	}
	for _, view := range p.Views {
		for _, use := range view.Uses {
			connect(byName[use.Name], byName[view.Name], false)
		}
	}
	return g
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

// FieldWriter is a transfer's rule for one field of its store.
type FieldWriter struct {
	Transfer    string   `json:"transfer"`
	Rule        string   `json:"rule,omitempty" doc:"As it was written. Empty where the field maps by its name"`
	Aggregation string   `json:"aggregation" enum:"overwrite,sum,min,max"`
	Inputs      []string `json:"inputs" doc:"The fields that it reads, each as OBJECT.FIELD"`
}

// FieldWriters gives the rules that write a store, by the name of their field.
func (p *Plan) FieldWriters(s *store.Store) map[string][]FieldWriter {
	writers := map[string][]FieldWriter{}
	for _, t := range p.Into(s) {
		for _, rule := range t.Rules {
			writer, reads := FieldWriter{Transfer: t.Name, Aggregation: string(rule.Aggregation), Inputs: []string{}}, rule.Expression
			if t.SQL != nil {
				writer.Rule, reads = "(its sql)", &t.SQL.Expression
			} else if !rule.Exact {
				writer.Rule = shown(rule.Written)
			}
			for _, operand := range reads.Operands {
				if input := t.origin(operand); !slices.Contains(writer.Inputs, input) {
					writer.Inputs = append(writer.Inputs, input)
				}
			}
			writers[rule.Field.Name] = append(writers[rule.Field.Name], writer)
		}
	}
	return writers
}

func (t *Transfer) origin(operand Operand) string {
	switch {
	case operand.Lookup != nil:
		return operand.Lookup.Store.Name + operand.Name[len(operand.Lookup.Name):]
	case operand.Field != nil:
		return t.From.Name + "." + operand.Field.Name
	default:
		return operand.Name
	}
}

// shown keeps what came from the environment out of sight.
func shown(text project.Text) string {
	if text.Template != "" {
		return text.Template
	}
	return text.Value
}
