package plan

import (
	"slices"

	"freshet/internal/project"
	"freshet/internal/store"
)

// identify gives transfers the ids under which their positions are kept, and everything its version.
func (b *binder) identify() {
	taken := map[int]bool{}
	match := func(t *Transfer, matches func(stored[transferDefinition]) bool) {
		earlier := first(b.catalog.transfers, func(s stored[transferDefinition]) bool {
			return t.ID == 0 && !taken[s.id] && s.fate == alive &&
				s.definition.From == t.From.Name && s.definition.To == t.To.Name && matches(s)
		})
		if earlier != nil {
			t.ID, taken[earlier.id] = earlier.id, true
		}
	}
	for _, t := range b.Transfers {
		match(t, func(s stored[transferDefinition]) bool { return s.name == t.Name })
	}
	last := len(b.catalog.transfers)
	for _, t := range b.Transfers {
		// A transfer that was only renamed keeps its position. Starting again would add every sum a second time.
		match(t, func(s stored[transferDefinition]) bool {
			return s.definition.Effect.Filter == b.storable(t.Spec.Filter)
		})
		if t.ID == 0 {
			last++
			t.ID = last
			b.refuseRepeats(t)
		}
	}
	for _, t := range b.Transfers {
		b.versionTransfer(t)
	}
	for _, s := range b.Stores {
		s.Recounted, s.Feeders = b.recounted(s), mapped(b.Into(s), func(t *Transfer) int { return t.ID })
		if earlier := b.catalog.store(s.Name); earlier != nil && len(s.Feeders) == 0 {
			s.Feeders = earlier.definition.Feeders // their rows stay until another transfer takes their place
		}
		slices.Sort(s.Feeders)
		b.storeVersions[s] = nextVersion(b.catalog.store(s.Name), s.Name, *s)
		b.planRebuild(s)
	}
}

func (b *binder) versionTransfer(t *Transfer) {
	if !slices.Contains(t.To.Writers, t.ID) {
		if t.To.Writers = append(t.To.Writers, t.ID); len(t.To.Writers) > store.MaxWriters {
			b.mistakes.Add(t.Spec.At, "transfer %q: store %q has had its %d transfers; load further ones into another store, "+
				"and join the two in a union view", t.Name, t.To.Name, store.MaxWriters)
		}
	}
	earlier := b.catalog.transfer(t.ID)
	if t.From.Source == nil {
		// A store or view has no schema versions of its own, so the transfer counts the forms in which it has seen it.
		if earlier != nil {
			t.From.Schema.Version = earlier.definition.Input.Version
		}
		if earlier == nil || encode(t.From.Schema) != encode(earlier.definition.Input) {
			t.From.Schema.Version++
		}
		t.From.Layout = b.layout(nil, t.From.Schema)
	}
	t.Version = nextVersion(earlier, t.Name, b.definition(t))
}

// planRebuild notes a store whose rows were made under other rules than today's.
func (b *binder) planRebuild(s *store.Store) {
	earlier := b.catalog.store(s.Name)
	if earlier == nil {
		return
	}
	into := b.Into(s)
	differs := func(t *Transfer) bool {
		was := b.catalog.transfer(t.ID)
		return was != nil && encode(was.definition.Effect) != encode(b.definition(t).Effect)
	}
	if slices.ContainsFunc(into, differs) {
		b.outdated[s] = store.OldRules
	}
	changed := slices.IndexFunc(into, func(t *Transfer) bool {
		was := b.catalog.transfer(t.ID)
		return t.Follows() && t.Subtracts() &&
			(!slices.Equal(s.Recounted, earlier.definition.Recounted) || differs(t) || was != nil && was.definition.Full)
	})
	// What a transfer that is gone added to an aggregate would stay there, and never be taken back.
	abandoned := s.IsAggregate() && len(into) > 0 && slices.ContainsFunc(earlier.definition.Feeders, func(id int) bool {
		was := b.catalog.transfer(id)
		return was != nil && b.catalog.readsStore(was) && !slices.Contains(s.Feeders, id)
	})
	if changed < 0 && !abandoned {
		return
	}
	for _, id := range s.Writers {
		if was := b.catalog.transfer(id); was != nil && was.definition.Bound.FromSource {
			b.refuseRebuild(s, into[max(changed, 0)].Spec, was.name)
			return
		}
	}
	b.outdated[s] = store.OldSums
}

func (b *binder) refuseRebuild(s *store.Store, changed *project.Transfer, fromSource string) {
	b.mistakes.Add(changed.At, "transfer %q: under its new rules store %q has to be computed again, which would lose what "+
		"transfer %q loaded into it; to load the store afresh, without its history: %s",
		changed.Name, s.Name, fromSource, b.dropCommand(s.Name))
}
