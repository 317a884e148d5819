package plan

import (
	"cmp"
	"fmt"
	"slices"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/store"
)

// refuseWrongNumbers finds the models that would run, and give wrong results.
func (b *binder) refuseWrongNumbers() {
	for _, t := range b.Transfers {
		complain := func(at project.Place, format string, args ...any) {
			b.mistakes.Add(at, "transfer %q: %s", t.Name, fmt.Sprintf(format, args...))
		}
		refuseWrongSums(t, complain)
		b.refuseWrongReloads(t, complain)
		refuseVaryingSubtraction(t, complain)
		refuseLostValues(t, complain)
		b.refuseClashes(t, complain)
	}
}

type complaint func(at project.Place, format string, args ...any)

// hasOldImages reports whether the input is known to take back what it said before.
func (t *Transfer) hasOldImages() bool {
	source := t.From.Source
	return t.Follows() || source != nil && (source.Spec.ModeField != "" || source.Spec.Negated != nil)
}

// copiesKey reports whether two keys of the input are sure to be two rows of the store.
func (t *Transfer) copiesKey() bool {
	return t.Keyed && !slices.ContainsFunc(t.To.Key, func(field record.Field) bool {
		rule := t.Rule(field)
		return rule.Copies == nil || !field.Type.Holds(rule.Type)
	})
}

func refuseWrongSums(t *Transfer, complain complaint) {
	for _, rule := range t.Rules {
		switch {
		case rule.Aggregation != project.Overwrite && t.Follows() && t.To.Kind == project.Standard && !t.copiesKey():
			complain(rule.Written.At, "rule %q takes the %s over store %q by a coarser key, or one that is computed, where "+
				"deleting one row would delete the whole %[2]s; make %[4]q kind: aggregate",
				rule.Field.Name, rule.Aggregation, t.From.Name, t.To.Name)
		case rule.Aggregation != project.Sum || t.From.Source == nil:
		case t.From.Source.Spec.ModeField != "" && t.From.Source.Spec.Negated == nil:
			complain(rule.Written.At, "rule %q sums source %q, which has SAP's mode letters but does not say which fields "+
				"its before images negate; list them under negated:, or write negated: []", rule.Field.Name, t.From.Name)
		case t.From.Source.Spec.HasDeltaQueue() && t.From.Source.Spec.Negated == nil:
			complain(rule.Written.At, "rule %q sums source %q, whose delta queue may send no before images, so every update would "+
				"count again; load it into a standard store and sum from there (if it does send them, list the figures that "+
				"they negate under negated:)", rule.Field.Name, t.From.Name)
		case len(t.From.Schema.Key) > 0 && !t.Spec.Replace && !t.hasOldImages() && (len(rule.Operands) > 0 || t.To.IsAggregate()):
			// A constant summed into a standard store counts the changes of a row, which is right as it is.
			complain(rule.Written.At, "rule %q sums source %q, whose records are whole states of keyed rows, so every update "+
				"would count again; load them into a standard store and sum from there "+
				"(if the sender does send before images, say so with negated: [])", rule.Field.Name, t.From.Name)
		}
	}
}

// refuseWrongReloads makes sure that loading everything again does not count it twice, or take away what others added.
func (b *binder) refuseWrongReloads(t *Transfer, complain complaint) {
	repeatable := t.Spec.Full && (!t.Spec.Once || t.From.Source == nil)
	if repeatable && !t.Spec.Replace && t.Subtracts() {
		complain(t.Spec.At, "each full load would add the same records to the sums in store %q again; "+
			"add replace: true, or use extract: delta", t.To.Name)
	}
	if t.Spec.Once && t.Follows() && t.Subtracts() {
		complain(t.Spec.At, "after an undo, once would have the transfer subtract rows that it has not added; remove it")
	}
	if s := t.From.Source; s != nil && s.Spec.IsPolledWhole() && !t.Spec.Replace && b.Rival(t) != nil {
		complain(t.Spec.At, "source %q has no cursor, so each poll starts the sums and extremes in store %q from nothing, which would "+
			"lose what transfer %q adds; give each its own store, and join them in a view", s.Name, t.To.Name, b.Rival(t).Name)
	}
	if other := b.Rival(t); t.Spec.Replace && other != nil {
		complain(t.Spec.At, "replace starts the sums and extremes in store %q from nothing, which would lose what transfer %q "+
			"adds; give each its own store, and join them in a view", t.To.Name, other.Name)
	}
}

// RefuseFullLoad says why a source cannot have a request that replaces its rows, or gives nil.
func (p *Plan) RefuseFullLoad(source *Source) error {
	for _, t := range p.From(source.Name) {
		if other := p.Rival(t); other != nil {
			return problem.New(problem.Conflict, "a full load through transfer %q would start the sums in store %q from nothing, "+
				"and lose what transfer %q adds; undo the requests that are wrong, and load without --full", t.Name, t.To.Name, other.Name)
		}
	}
	return nil
}

// Rival finds a transfer whose share of some rows would be lost if this one replaced them, or gives nil.
func (p *Plan) Rival(t *Transfer) *Transfer {
	for _, other := range p.Into(t.To) {
		if other != t && !slices.Contains(t.Siblings, other) && !t.To.IsAppend() && t.Accumulates() {
			return other
		}
	}
	return nil
}

// refuseVaryingSubtraction makes sure that an old image gives the value that was once added for it.
func refuseVaryingSubtraction(t *Transfer, complain complaint) {
	if t.hasOldImages() {
		for _, reason := range t.CannotSubtract() {
			complain(reason.At, "%s", reason.Value)
		}
	}
}

// CannotSubtract lists the reasons why an old image would not take away what its record once added. A source that is not
// known to send any is let through, and those that it sends all the same are stacked.
func (t *Transfer) CannotSubtract() (reasons []project.Text) {
	note := func(what string, e *Expression) {
		if t.Subtracts() && e != nil && e.Varies+e.Variable() != "" {
			const why = "%s uses %s, which can change, so what is subtracted later would not be what was added; " +
				"compute it one step earlier, into a standard store"
			reasons = append(reasons, project.Text{Value: fmt.Sprintf(why, what, cmp.Or(e.Varies, e.Variable())), At: e.Written.At})
		}
	}
	note("filter", t.Filter)
	for _, rule := range t.Rules {
		if rule.Aggregation == project.Sum || t.To.IsAggregate() || t.To.Key.Has(rule.Field) {
			note(fmt.Sprintf("rule %q", rule.Field.Name), rule.Expression)
		}
	}
	return reasons
}

// refuseLostValues finds settings under which a value would be dropped that should have been kept.
func refuseLostValues(t *Transfer, complain complaint) {
	at, versioned := t.Spec.At, t.To.Version != nil && t.Rule(*t.To.Version) != nil
	if t.From.Partial() && len(t.To.Valid) > 0 {
		complain(at, "each interval of store %q is written whole, so source %q cannot be partial", t.To.Name, t.From.Name)
	}
	if versioned && slices.ContainsFunc(t.Needs, func(f record.Field) bool { return !t.Rule(*t.To.Version).Fields().Has(f) }) {
		complain(at, "a field that a partial record leaves out could be filled from a record that the store's version "+
			"then turns down; load source %q as it is into a store with version, and go on from there", t.From.Name)
	}
	if !t.Spec.Errors.Supersede {
		return
	}
	byKey := len(t.Group) == len(t.To.Key) && !slices.ContainsFunc(t.To.Key, func(f record.Field) bool {
		return !slices.ContainsFunc(t.Group, func(g Rule) bool {
			return g.SQL == t.Rule(f).SQL || t.Keyed && t.Rule(f).Fallback != nil && g.Field == *t.Rule(f).Fallback
		})
	})
	switch {
	case slices.ContainsFunc(t.Rules, func(r Rule) bool { return r.Aggregation != project.Overwrite }):
		complain(at, "supersede would drop records that a sum, min or max still needs; it is for transfers that only overwrite")
	case t.To.Kind != project.Standard || len(t.To.Valid) > 0 || versioned:
		complain(at, "supersede needs a standard store without version or valid, where a later record replaces an earlier one")
	case !byKey:
		complain(at, "supersede needs each semantic group to be one row of store %q; leave out group_by, "+
			"and take the key from the record itself", t.To.Name)
	}
}

// refuseClashes finds transfers into one store that do not go together.
func (b *binder) refuseClashes(t *Transfer, complain complaint) {
	if errors := t.Spec.Errors; t.Shares() && (errors.Mode != project.Load || errors.Max != project.NoLimit) {
		complain(t.Spec.At, "rows of store %q pass between this transfer and %q as their filters match, so neither can "+
			"stop without the other; leave out errors.mode and errors.max", t.To.Name, t.Siblings[0].Name)
	}
	if t.Shares() && t.To.Version != nil && t.Rule(*t.To.Version) != nil {
		complain(t.Spec.At, "rows of store %q pass between this transfer and %q as their filters match, so a record on one's "+
			"error stack could be lost to an older version in the other; load %q as it is into a store with version, and "+
			"filter from there", t.To.Name, t.Siblings[0].Name, t.From.Name)
	}
	for _, other := range b.Into(t.To) {
		if other != t && other.From.Name == t.From.Name && !t.IsRealtime() && !t.Spec.Full && !other.Spec.Full && (t.Leaves() || other.Leaves()) {
			complain(t.Spec.At, "rows of store %q pass between this transfer and %q as their filters match, so whichever ran "+
				"last would win; make both real-time, or use one transfer", t.To.Name, other.Name)
		}
		for _, theirs := range other.Rules {
			switch ours := t.Rule(theirs.Field); {
			case ours == nil && len(t.To.Valid) > 0:
				complain(t.Spec.At, "each interval of store %q is written whole, so this would empty %q, which transfer %q writes; "+
					"give it a value here too", t.To.Name, theirs.Field.Name, other.Name)
			case ours != nil && ours.Aggregation != theirs.Aggregation && (t.To.IsAggregate() || slices.Contains(t.Siblings, other)):
				complain(ours.Written.At, "%q has %s here and %s in transfer %q; give it the same in both, or use two fields",
					ours.Field.Name, ours.Aggregation, theirs.Aggregation, other.Name)
			}
		}
		if t.From.Source != nil && other.Follows() && len(b.recounted(t.To)) > 0 {
			complain(t.Spec.At, "aggregate %q keeps its extremes and doubles right by following store %q, and cannot also "+
				"take records from a source; load source %q into a store first", t.To.Name, other.From.Name, t.From.Name)
		}
	}
}

// recounted gives the value for Store.Recounted.
func (p *Plan) recounted(target *store.Store) record.Fields {
	return where(target.Fields, func(field record.Field) bool {
		return target.IsAggregate() && slices.ContainsFunc(p.Into(target), func(t *Transfer) bool {
			rule := t.Rule(field)
			return t.Follows() && rule != nil && !target.Key.Has(field) &&
				(rule.Aggregation != project.Sum || field.Type.Kind == record.Double)
		})
	})
}
