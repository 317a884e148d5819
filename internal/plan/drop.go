package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/store"
)

// A dropped store or transfer keeps its definitions, so its id is never given out again, and a new object of the same
// name shares nothing with it. A position means nothing without both ends, so a source or store takes its transfers
// along. What those have loaded into other stores stays there, and must not be added to a second time: their fate
// says whether it could be.

type fate string

const (
	alive            fate = ""
	gone             fate = "gone" // a store, or a transfer whose records cannot come again
	goneFromSource   fate = "from source"
	goneFromStore    fate = "from store"
	goneWithItsStore fate = "from dropped store"
)

// Drop is an object whose data is removed.
type Drop struct {
	Holding
	Anew bool `json:"anew" doc:"It is in the project, and starts again without data"`
}

// Is reports whether a name, with or without its kind in front, means the object.
func (r Ref) Is(name string) bool { return name == r.Name || name == r.String() }

// Drop takes the named objects out of the catalog, with the transfers into and out of them. A plan that is bound to it
// afterwards removes their data when it is installed.
func (c *Catalog) Drop(spec *project.Project, names []string) ([]Drop, error) {
	holdings := c.holdings()
	for _, name := range names {
		chosen, err := c.choose(spec, holdings, name)
		if err != nil {
			return nil, err
		}
		for _, held := range append(chosen, where(holdings, func(t Holding) bool { return chosen[0].takesAlong(t) })...) {
			if drop := (Drop{held, declares(spec, held)}); !slices.Contains(c.dropping, drop) {
				c.dropping = append(c.dropping, drop)
			}
		}
	}
	c.sealFates()
	return c.dropping, nil
}

// Holds reports whether an object of this name has data.
func (c *Catalog) Holds(name string) bool {
	return slices.ContainsFunc(c.holdings(), func(h Holding) bool { return h.Is(name) })
}

func (h Holding) takesAlong(transfer Holding) bool {
	return h.Kind != TransferKind && (transfer.From == h.Name || transfer.To == h.Name)
}

func declares(spec *project.Project, held Holding) bool {
	if held.Kind == TransferKind {
		return slices.ContainsFunc(spec.Transfers, func(t *project.Transfer) bool {
			return t.Name == held.Name && t.From.Value == held.From && t.To.Value == held.To
		})
	}
	return slices.ContainsFunc(spec.Written, func(w project.Written) bool { return Ref{w.Kind, w.Name} == held.Ref })
}

// choose finds what a name means. That is several only where transfers have had the name one after another.
func (c *Catalog) choose(spec *project.Project, holdings []Holding, name string) ([]Holding, error) {
	named := where(holdings, func(h Holding) bool { return h.Is(name) })
	droppable := where(named, func(h Holding) bool { return h.Kind == StoreKind || !declares(spec, h) })
	chosen := where(droppable, func(t Holding) bool {
		return !slices.ContainsFunc(droppable, func(h Holding) bool { return h.takesAlong(t) && !declares(spec, h) })
	})
	switch {
	case len(named) == 0 && slices.ContainsFunc(c.revisions, func(r Revision) bool { return r.Kind == ViewKind && r.Is(name) }):
		return nil, problem.New(problem.Invalid, "%s is a view, which has no data; leave it out of the project, then: freshet apply", name)
	case len(named) == 0:
		known := mapped(holdings, func(h Holding) string { return h.Name })
		_, bare, _ := strings.Cut(name, "/")
		return nil, problem.New(problem.NotFound, "nothing named %q has data%s", name,
			problem.Suggest(cmp.Or(bare, name), slices.Compact(slices.Sorted(slices.Values(known)))))
	case len(chosen) == 0:
		return nil, problem.New(problem.Conflict, "%s %q is in the project; leave it out of the file first, "+
			"with the transfers that need it", named[0].Kind, named[0].Name)
	case chosen[0].Kind != chosen[len(chosen)-1].Kind:
		return nil, problem.New(problem.Invalid, "%q is the name of a %s and of a %s; write %s or %s",
			name, chosen[0].Kind, chosen[len(chosen)-1].Kind, chosen[0].Ref, chosen[len(chosen)-1].Ref)
	}
	return chosen, nil
}

func (c *Catalog) isDropping(kind, name string) bool {
	return slices.ContainsFunc(c.dropping, func(d Drop) bool { return d.Ref == Ref{kind, name} })
}

func (c *Catalog) dropsTransfer(id int) bool {
	return slices.ContainsFunc(c.dropping, func(d Drop) bool { return d.Kind == TransferKind && d.ID == id })
}

func (c *Catalog) sealFates() {
	for i := range c.transfers {
		t := &c.transfers[i]
		if c.dropsTransfer(t.id) {
			if t.fate = goneFromSource; c.store(t.definition.From) != nil {
				t.fate = goneFromStore
			}
		}
		if t.fate == goneFromStore && c.isDropping(StoreKind, t.definition.From) {
			t.fate = goneWithItsStore
		} else if t.fate == goneFromSource && c.isDropping(SourceKind, t.definition.From) {
			t.fate = gone
		}
	}
	for _, drop := range c.dropping {
		switch drop.Kind {
		case StoreKind:
			c.store(drop.Name).fate = gone
		case SourceKind:
			delete(c.schemas, drop.Name)
		}
	}
}

// readsStore reports whether a transfer's input is a store, or was one until that was dropped.
func (c *Catalog) readsStore(t *stored[transferDefinition]) bool {
	return t.fate == goneFromStore || t.fate == goneWithItsStore || t.fate == alive && c.store(t.definition.From) != nil
}

// dropCommand drops a store, along with whatever is being dropped now. All refusals have to be settled at once.
func (b *binder) dropCommand(name string) string {
	var names []string
	for _, drop := range b.catalog.dropping {
		if drop.Kind != TransferKind {
			names = append(names, drop.Name)
		}
	}
	return "freshet drop " + strings.Join(append(names, name), " ")
}

// refuseRepeats refuses a new transfer that would deliver again what a dropped one has left in their store.
func (b *binder) refuseRepeats(t *Transfer) {
	earlier := b.catalog.store(t.To.Name)
	if earlier == nil {
		return
	}
	for _, id := range earlier.definition.Writers {
		was := b.catalog.transfer(id)
		if was == nil || was.fate == alive || was.fate == gone || was.definition.From != t.From.Name ||
			was.name != t.Name && was.definition.Effect.Filter != b.storable(t.Spec.Filter) {
			continue
		}
		if harm := harmOfRepeating(t, was.fate); harm != "" {
			b.mistakes.Add(t.Spec.At, "transfer %q: store %q has what it loaded from %q before a drop, %s; "+
				"to load that store afresh, without its history: %s", t.Name, t.To.Name, t.From.Name, harm, b.dropCommand(t.To.Name))
		}
	}
}

func harmOfRepeating(t *Transfer, was fate) string {
	switch {
	case t.To.IsAggregate() && was != goneFromSource:
		return "" // it is computed again
	case t.Spec.Full && !t.Spec.Replace:
		return "" // each of its runs delivers everything anyway
	case t.Subtracts() || t.To.Kind == project.Append:
		return "which would be counted twice"
	case was == goneWithItsStore:
		return "and would keep rows that are no longer there"
	default:
		return ""
	}
}

// refuseTakenNames keeps the position in a source from being taken for one in a store, and the other way round.
func (b *binder) refuseTakenNames() {
	refuse := func(kind string, object project.Object, holder string) {
		b.mistakes.Add(object.At, "%s %q: a %s of that name still has data; choose another name, or: freshet drop %s",
			kind, object.Name, holder, Ref{holder, object.Name})
	}
	for _, source := range b.Project.Sources {
		if b.catalog.store(source.Name) != nil {
			refuse(SourceKind, source.Object, StoreKind)
		}
	}
	for _, s := range b.Project.Stores {
		if len(b.catalog.schemas[s.Name]) > 0 && b.catalog.store(s.Name) == nil {
			refuse(StoreKind, s.Object, SourceKind)
		}
	}
}

// Consequences says what a drop means beyond the loss of the object's own data.
func (p *Plan) Consequences(drop Drop) (notes []string) {
	into, kept := p.catalog.isDropping(StoreKind, drop.To), p.has(Ref{StoreKind, drop.To})
	rebuilt := slices.ContainsFunc(p.Rebuilds(), func(s *store.Store) bool { return s.Name == drop.To })
	switch {
	case drop.Kind == StoreKind && drop.Anew:
		notes = append(notes, "it is created anew, and loaded from what its inputs still have")
		for _, link := range p.graph().after[drop.Ref] {
			if link.Lookup || link.Kind == ViewKind {
				notes = append(notes, fmt.Sprintf("%s %s reads it, and sees it fill", link.Kind, link.Name))
			}
		}
	case drop.Kind != TransferKind || drop.Anew:
	case into && kept:
		notes = append(notes, fmt.Sprintf("what it loaded into store %s is not loaded again", drop.To))
	case !into && !rebuilt:
		notes = append(notes, fmt.Sprintf("what it loaded stays in store %s", drop.To))
	}
	return notes
}
