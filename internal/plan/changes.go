package plan

import (
	"fmt"
	"slices"
	"strings"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/store"
)

// Change is what installing a plan does to one object.
type Change struct {
	Ref
	Action   Action               `json:"action" enum:"added,changed,returned,left out,dropped"`
	Settings []project.Difference `json:"settings,omitempty"`
	Effects  []string             `json:"effects,omitempty" doc:"What follows for its data"`
}

// Details has a line for each setting and each effect.
func (c Change) Details() (lines []string) {
	for _, d := range c.Settings {
		switch {
		case d.Was == "":
			lines = append(lines, fmt.Sprintf("+ %s: %s", d.Setting, d.Now))
		case d.Now == "":
			lines = append(lines, fmt.Sprintf("- %s: %s", d.Setting, d.Was))
		default:
			lines = append(lines, fmt.Sprintf("%s: %s → %s", d.Setting, d.Was, d.Now))
		}
	}
	return append(lines, c.Effects...)
}

// Changes lists what Install does, in the order of the file.
func (p *Plan) Changes() []Change {
	changes, _ := p.compare(p.Project)
	for _, s := range p.Stores {
		changes = withEffects(changes, Ref{StoreKind, s.Name}, p.storeEffects(s))
	}
	for _, t := range p.Transfers {
		changes = withEffects(changes, Ref{TransferKind, t.Name}, p.transferEffects(t))
	}
	for _, leftOut := range p.LeftOut() {
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Ref == leftOut.Ref && c.Action == Omitted }) {
			changes = withEffects(changes, leftOut.Ref, []string{"it keeps its data until: " + leftOut.Command})
		}
	}
	return changes
}

func withEffects(changes []Change, to Ref, effects []string) []Change {
	if len(effects) == 0 {
		return changes
	}
	i := slices.IndexFunc(changes, func(c Change) bool { return c.Ref == to && c.Action != Dropped })
	if i < 0 {
		return append(changes, Change{Ref: to, Action: Changed, Effects: effects})
	}
	changes[i].Effects = append(changes[i].Effects, effects...)
	return changes
}

// compare finds how a project's definitions differ from the catalog's, and the revisions that record it.
func (p *Plan) compare(spec *project.Project) (changes []Change, revisions []Revision) {
	latest, changes := map[Ref]Revision{}, []Change{}
	for _, r := range p.catalog.revisions {
		latest[r.Ref] = r
	}
	note := func(r Revision, action Action, settings []project.Difference) {
		r.Version, r.Action = latest[r.Ref].Version+1, action
		if latest[r.Ref], revisions = r, append(revisions, r); r.Kind != project.SettingsKind || action != Added {
			changes = append(changes, Change{Ref: r.Ref, Action: action, Settings: settings})
		}
	}
	for _, drop := range p.catalog.dropping {
		// A transfer that got another from or to has left its name to a new one, which stays.
		if drop.Kind != TransferKind || drop.Anew || !p.has(drop.Ref) {
			note(Revision{Ref: drop.Ref}, Dropped, nil)
		}
	}
	present := map[Ref]bool{}
	for _, written := range spec.Written {
		r := p.catalog.revisionOf(written)
		switch present[r.Ref] = true; latest[r.Ref].Action {
		case "", Dropped:
			note(r, Added, nil)
		case Omitted:
			note(r, Returned, nil)
		default:
			if settings := r.differencesFrom(latest[r.Ref]); len(settings) > 0 {
				note(r, Changed, settings)
			}
		}
	}
	for _, r := range p.catalog.revisions {
		if action := latest[r.Ref].Action; !present[r.Ref] && action != Omitted && action != Dropped {
			note(Revision{Ref: r.Ref}, Omitted, nil)
		}
	}
	return changes, revisions
}

func (p *Plan) has(object Ref) bool {
	return slices.ContainsFunc(p.Project.Written, func(w project.Written) bool { return Ref{w.Kind, w.Name} == object })
}

func (p *Plan) storeEffects(s *store.Store) (effects []string) {
	earlier := p.catalog.store(s.Name)
	if earlier == nil {
		return nil
	}
	for _, field := range s.Fields {
		was, stored := earlier.definition.Stored().Find(field.Name)
		switch {
		case !stored:
			effects = append(effects, fmt.Sprintf("field %s is added as %s, and is NULL in the rows so far", field.Name, field.Type))
		case earlier.definition.Retired.Has(was):
			effects = append(effects, fmt.Sprintf("field %s is back as %s, with the values that it had", field.Name, field.Type))
		case was.Type != field.Type:
			effects = append(effects, fmt.Sprintf("field %s is widened from %s to %s", field.Name, was.Type, field.Type))
		}
	}
	if gone := record.Fields(where(earlier.definition.Fields, s.Retired.Has)); len(gone) > 0 {
		effects = append(effects, "hidden, with their values kept: "+strings.Join(gone.Names(), ", "))
	}
	if slices.Contains(p.Rebuilds(), s) {
		effects = append(effects, "it is computed again, since its rules or its inputs have changed")
	}
	return effects
}

func (p *Plan) transferEffects(t *Transfer) []string {
	switch earlier := p.catalog.transfer(t.ID); {
	case earlier == nil:
		return []string{fmt.Sprintf("it starts at the beginning of %s", t.From.Name)}
	case earlier.name != t.Name:
		return []string{fmt.Sprintf("it goes on from the position of transfer %s, with its error stack", earlier.name)}
	default:
		return nil
	}
}

// Differing names the objects that a project defines otherwise than the one that was installed last.
func (c *Catalog) Differing(spec *project.Project) (names []string) {
	_, revisions := (&Plan{Project: spec, catalog: c}).compare(spec)
	return mapped(revisions, func(r Revision) string { return r.Kind + " " + r.Name })
}

// Differs reports whether a project that has been read is another than this plan's.
func (p *Plan) Differs(spec *project.Project) bool {
	return len(p.edited(spec)) > 0 || p.RefuseRestart(spec) != nil
}

// edited lists the objects that a project defines otherwise than this plan's does, or that only one of them has.
func (p *Plan) edited(spec *project.Project) []Change {
	installed := &Plan{Project: p.Project, catalog: &Catalog{secret: p.catalog.secret}}
	_, installed.catalog.revisions = installed.compare(p.Project)
	changes, _ := installed.compare(spec)
	return changes
}

// RefuseRestart finds the settings that a project cannot change while this plan runs.
func (p *Plan) RefuseRestart(spec *project.Project) error {
	var mistakes project.Mistakes
	refuse := func(setting string, differs bool) {
		if differs {
			mistakes.Add(spec.PlaceOf(setting), "%s has changed, which needs a restart; stop the server and start it again, "+
				"or put the setting back to apply the rest", setting)
		}
	}
	refuse("warehouse", spec.Warehouse != p.Project.Warehouse)
	refuse("memory", spec.Memory != p.Project.Memory)
	refuse("timezone", spec.Timezone.String() != p.Project.Timezone.String())
	return mistakes.Err()
}
