package plan

import (
	"fmt"
	"regexp"
	"slices"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/store"
)

// passedThrough finds the input's field that the transfer's sql seems to select, as it is, under the given name.
func (d *draft) passedThrough(name string) *record.Field {
	const item = `(?i)(?:select|,)\s*(?:\w+\.)?"?(\w+)"?\s+as\s+"?%s"?\s*(?:,|from\b)`
	if match := regexp.MustCompile(fmt.Sprintf(item, regexp.QuoteMeta(name))).FindStringSubmatch(d.SQL.SQL); match != nil {
		name = match[1]
	}
	if field, ok := d.From.Schema.Fields.Find(name); ok {
		return &field
	}
	return nil
}

// followsKey reports whether the store's key is made of the whole key of the input, and of nothing else.
func (d *draft) followsKey() bool {
	key := d.From.Schema.Key
	if d.To.Kind != project.Standard || len(d.To.Valid) > 0 || len(key) == 0 {
		return false
	}
	var read record.Fields
	for _, field := range d.To.Key {
		switch rule := d.Rule(field); {
		case rule.Fallback != nil:
			read = append(read, *rule.Fallback)
		case d.SQL != nil || rule.Varies != "" || rule.Variable() != "":
			return false
		case rule.Copies == nil && !isInjective(rule.Expression):
			return false
		default:
			read = append(read, rule.Fields()...)
		}
	}
	return !slices.ContainsFunc(read, func(f record.Field) bool { return !key.Has(f) }) &&
		!slices.ContainsFunc(key, func(f record.Field) bool { return !read.Has(f) })
}

var lumping = regexp.MustCompile(`(?i)[%/<>=]|\b(left|right|substr|substring|split_part|mod|round|floor|ceil|trunc|case|` +
	`date_trunc|date_part|extract|year|month|date|strftime|to_char)\b`)

// isInjective guesses whether different keys stay different under a rule, as with a prefix or a cast. Whatever cuts,
// divides or compares is taken to lump keys together.
func isInjective(e *Expression) bool {
	for _, word := range lumping.FindAllString(e.SQL, -1) {
		if e.Fields().Index(word) < 0 {
			return false
		}
	}
	return true
}

// bindGroup finds the values by which records are kept in order on the error stack. They have to come from the record
// alone, so that a record that fails still has them.
func (b *binder) bindGroup(d *draft) {
	byField := func(field record.Field) {
		if !slices.ContainsFunc(d.Group, func(r Rule) bool { return r.Copies != nil && *r.Copies == field }) {
			d.Group = append(d.Group, Rule{Expression: CopyOf(field), Field: field, Copies: &field})
		}
	}
	for _, name := range d.Spec.GroupBy {
		field, inStore := d.To.Fields.Find(name.Value)
		if inStore && d.Rule(field) != nil && d.SQL == nil && d.Rule(field).Varies == "" {
			d.Group = append(d.Group, *d.Rule(field))
		} else if field, ok := d.From.Schema.Fields.Find(name.Value); ok {
			byField(field)
		} else {
			b.mistakes.Add(name.At, "transfer %q: group_by names %q, which %s does not have%s",
				d.Name, name.Value, d.From.describe(), problem.Suggest(name.Value, d.From.Schema.Fields.Names()))
		}
	}
	if len(d.Spec.GroupBy) > 0 {
		return
	}
	for _, field := range d.To.Key {
		switch rule := d.Rule(field); {
		case rule.Fallback != nil:
			byField(*rule.Fallback)
		case d.SQL != nil:
		case rule.Varies == "":
			d.Group = append(d.Group, *rule)
		default:
			for _, read := range rule.behind() {
				byField(read)
			}
		}
	}
	if len(d.Group) == 0 && len(d.To.Key) > 0 {
		for _, field := range d.From.Schema.Key {
			byField(field)
		}
	}
	if len(d.Group) == 0 && d.To.Kind == project.Standard {
		b.mistakes.Add(d.Spec.At, "transfer %q: it is not plain which records write the same row of store %q; "+
			"name the fields that tell, with group_by", d.Name, d.To.Name)
	}
}

// behind lists the input's fields that an expression reads, also by way of the keys of its lookups.
func (e *Expression) behind() record.Fields {
	fields := e.Fields()
	for _, operand := range e.Operands {
		if operand.Lookup != nil {
			for _, key := range operand.Lookup.Key {
				fields = append(fields, key.behind()...)
			}
		}
	}
	return fields
}

// findNeeds works out which fields of a partial record have to be filled in. The others can stay left out.
func (t *Transfer) findNeeds() {
	if !t.From.Partial() {
		return
	}
	if t.Identity = t.From.Schema.Key; len(t.Identity) == 0 {
		for _, field := range t.To.Key {
			t.Identity = append(t.Identity, t.Rule(field).Fields()...)
		}
	}
	var needs record.Fields
	for _, e := range t.Expressions() {
		needs = append(needs, e.Fields()...)
		for _, operand := range e.Operands {
			if operand.Result != nil {
				needs = append(needs, t.Rule(*operand.Result).Fields()...)
			}
		}
	}
	for _, rule := range slices.Concat(t.Rules, t.Group) {
		// A row that comes back after it has left the store needs all its values again.
		comesBack := (t.Leaves() || t.Shares()) && rule.Aggregation == project.Overwrite
		// A database's row always has a value, so one that the store lacks too must not pass for NULL.
		exists := t.From.Source.Spec.IsCDC() && t.To.Version == nil
		if exists || comesBack || rule.Aggregation == "" || t.To.IsAggregate() && t.To.Key.Has(rule.Field) ||
			t.To.Version != nil && *t.To.Version == rule.Field {
			needs = append(needs, rule.Fields()...)
		}
	}
	t.Needs = where(t.From.Schema.Fields, func(f record.Field) bool { return needs.Has(f) && t.From.Source.mayLack(f) })
}

// mayLack reports whether a partial record can leave a field out.
func (s *Source) mayLack(field record.Field) bool {
	if s.Spec.IsCDC() {
		if column, _ := s.Spec.Pull.Found.Column(s.Spec.Path(field.Name)); !column.Large {
			return false
		}
	}
	return !s.Schema.Key.Has(field)
}

// Alpha gives the places to which a source pads the values that are copied into a store's field, or 0.
func (p *Plan) Alpha(target *store.Store, field record.Field) (places int) {
	for _, t := range p.Into(target) {
		switch rule := t.Rule(field); {
		case rule == nil || rule.Copies == nil:
		case t.From.Source != nil:
			places = max(places, t.From.Source.Spec.Fields[t.From.Schema.Fields.Index(rule.Copies.Name)].Alpha)
		case t.From.Store != nil:
			places = max(places, p.Alpha(t.From.Store, *rule.Copies))
		}
	}
	return places
}
