package monitor

import (
	"slices"

	"freshet/internal/plan"
)

// mostHops is how many transfers one graph shows. More would be too many to take in.
const mostHops = 10

// flow is a part of the data flow. The browser lays it out.
type flow struct {
	Nodes   []*object
	Edges   []edge
	Current *object
	LeftOut int64 // objects that belong to it, and are too many
}

type edge struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Style string `json:"style"`
}

// flowOf draws some objects, with both ends of each transfer, and some of the views on the stores.
func flowOf(objects []*object) flow {
	var f flow
	shown := map[plan.Ref]bool{}
	add := func(more ...*object) {
		for _, o := range more {
			if !shown[o.Ref] {
				shown[o.Ref], f.Nodes = true, append(f.Nodes, o)
			}
		}
	}
	for _, o := range objects {
		if o.Kind == transferKind {
			add(slices.Concat(o.In, []*object{o}, o.Out)...)
		}
	}
	add(objects...)
	for i, views := 0, 0; i < len(f.Nodes); i++ {
		for _, view := range f.Nodes[i].Out {
			if view.Kind == viewKind && !shown[view.Ref] && views < mostHops/2 {
				add(view)
				views++
			}
		}
	}
	for _, o := range f.Nodes {
		for _, input := range where(o.In, func(input *object) bool { return shown[input.Ref] }) {
			f.Edges = append(f.Edges, edge{input.String(), o.String(), styleOf(input, o)})
		}
		for _, read := range where(o.Lookups, func(read plan.Ref) bool { return shown[read] }) {
			f.Edges = append(f.Edges, edge{read.String(), o.String(), "lookup"})
		}
	}
	return f
}

func styleOf(from, to *object) string {
	hop := to
	if from.Kind == transferKind {
		hop = from
	}
	switch {
	case !hop.IsRealtime():
		return "batch"
	case hop.Tone >= warn:
		return hop.Tone.String()
	case hop.Rate > 0:
		return "moving"
	default:
		return "still"
	}
}

// lineageOf draws what an object is made from and what is made from it, the nearest first.
func lineageOf(o *object) flow {
	chosen, leftOut := []*object{o}, 0
	for _, next := range []func(*object) []*object{func(o *object) []*object { return o.In }, func(o *object) []*object { return o.Out }} {
		reached, seen := []*object{o}, map[*object]bool{o: true}
		for i := 0; i < len(reached); i++ {
			for _, further := range troubledFirst(next(reached[i])) {
				if !seen[further] {
					reached, seen[further] = append(reached, further), true
				}
			}
		}
		near := reached[1:min(len(reached), mostHops+3)]
		chosen, leftOut = append(chosen, near...), leftOut+len(reached)-1-len(near)
	}
	f := flowOf(chosen)
	f.Current, f.LeftOut = o, int64(leftOut)
	return f
}
