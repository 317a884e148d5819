package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// bindTransfer fits a draft to its store.
func (b *binder) bindTransfer(spec *project.Transfer) *Transfer {
	if spec.Broken {
		return nil
	}
	target, d := b.storeFor(spec, "to", spec.To), b.draft(spec)
	if d == nil {
		return nil
	}
	mistakes := len(b.mistakes)
	if d.To = target; target != nil {
		b.bindRules(d)
	}
	b.bindChecks(d)
	if target == nil || len(b.mistakes) > mistakes || d.Filter == nil && spec.Filter.Value != "" {
		return nil
	}
	d.Keyed = d.followsKey()
	b.bindGroup(d)
	return d.Transfer
}

func (b *binder) bindRules(d *draft) {
	for _, out := range d.outputs {
		field, ok := d.To.Fields.Find(out.name)
		switch {
		case out.byName && (!ok || d.To.IsAggregate() && !d.To.Key.Has(field)):
		case !ok:
			b.mistakes.Add(out.Written.At, "transfer %q: %q is not a field of store %q%s",
				d.Name, out.name, d.To.Name, problem.Suggest(out.name, d.To.Fields.Names()))
		default:
			rule := Rule{Expression: out.Expression, Field: field, Aggregation: out.aggregation, Copies: out.copies, Exact: out.byName}
			if d.SQL != nil && d.To.RowKey().Has(field) {
				rule.Fallback = d.passedThrough(field.Name)
			}
			if reason := b.unfit(d, rule); reason != "" {
				b.mistakes.Add(out.Written.At, "transfer %q: %q %s", d.Name, field.Name, reason)
			}
			d.Rules = append(d.Rules, rule)
		}
	}
	for _, field := range d.To.RowKey() {
		if d.Rule(field) == nil {
			b.mistakes.Add(d.Spec.To.At, "transfer %q gives no value to %q, which is in the key of store %q; add a rule for it",
				d.Name, field.Name, d.To.Name)
		}
	}
	if len(d.Rules) == 0 && len(d.To.Key) == 0 {
		b.mistakes.Add(d.Spec.To.At, "transfer %q writes no field of store %q; add rules for them", d.Name, d.To.Name)
	}
}

// unfit says why a rule cannot write its field, or gives "".
func (b *binder) unfit(d *draft, rule Rule) string {
	from, to := rule.Type, rule.Field.Type
	isRole := d.To.RowKey().Has(rule.Field) || d.To.Valid.Has(rule.Field) || d.To.Version != nil && *d.To.Version == rule.Field
	switch aggregates := rule.Aggregation != project.Overwrite; {
	case aggregates && isRole:
		return fmt.Sprintf("is the store's key, version or valid date, and cannot have %s", rule.Aggregation)
	case aggregates && (d.To.Kind == project.Append || len(d.To.Valid) > 0):
		return fmt.Sprintf("cannot have %s, since an append or time-dependent store does not combine records", rule.Aggregation)
	case !aggregates && !isRole && d.To.IsAggregate():
		return "is in an aggregate, where every field outside the key needs a rule with sum, min or max"
	case rule.Aggregation == project.Sum && !to.IsNumber():
		return fmt.Sprintf("is %s, which cannot be summed", to)
	case aggregates && !isOrdered(to):
		return fmt.Sprintf("is %s, which has no %s", to, rule.Aggregation)
	case to.Holds(from):
		return ""
	case rule.Exact && !checkable(from, to):
		return fmt.Sprintf("is %s in %s and %s in store %q; give both one type, or add a rule that converts it",
			from, d.From.describe(), to, d.To.Name)
	case from.Kind == 0:
		return ""
	}
	dialect := b.engine.Dialect()
	_, err := b.engine.Describe(b.ctx, "select "+dialect.Cast(dialect.Null(from), to))
	if _, rejected := errors.AsType[*warehouse.SQLError](err); rejected || isTemporal(from) && to.IsNumber() || from.IsNumber() && isTemporal(to) {
		return fmt.Sprintf("is %s, and its rule gives %s, which does not convert to that", to, from)
	} else if err != nil {
		b.failure = err
	}
	return ""
}

// checkable reports whether each value can be converted and then seen to be unchanged, or not.
func checkable(from, to record.Type) bool {
	return from.IsNumber() && to.IsNumber() || isTemporal(from) && isTemporal(to) ||
		to.Kind == record.Text && from.Kind != record.Bytes ||
		from.Kind == record.Text && (to.IsNumber() || to.Kind == record.Date || to.Kind == record.UUID || to.Kind == record.Boolean)
}

func isTemporal(t record.Type) bool {
	return t.Kind == record.Date || t.Kind == record.Timestamp || t.Kind == record.TimestampTZ
}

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

func (b *binder) bindChecks(d *draft) {
	var results []Operand
	for _, rule := range d.Rules {
		if rule.Copies == nil || rule.Copies.Name != rule.Field.Name || !rule.Field.Type.Holds(rule.Type) {
			results = append(results, Operand{Name: rule.Field.Name, Type: rule.Field.Type, Result: &rule.Field})
		}
	}
	if d.To == nil { // the checks' own mistakes can still be found
		results = mapped(d.outputs, func(o output) Operand { return Operand{Name: o.name, Type: o.Type} })
	}
	for _, check := range d.Spec.Checks {
		e := b.condition(d.scope.with(results), fmt.Sprintf("check %q", check.Name), check.SQL)
		d.Checks = append(d.Checks, Check{Expression: e, Name: check.Name, Warn: check.Warn})
	}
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
		case d.SQL != nil || rule.Varies != "":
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

// Expressions lists all of the transfer's SQL, apart from rules that only copy a field.
func (t *Transfer) Expressions() []*Expression {
	all := []*Expression{t.Filter}
	for _, lookup := range t.Lookups {
		all = append(append(all, lookup.Key...), lookup.Day)
	}
	if t.SQL != nil {
		all = append(all, &t.SQL.Expression)
	}
	for _, rule := range t.Rules {
		if rule.Copies == nil {
			all = append(all, rule.Expression)
		}
	}
	for _, check := range t.Checks {
		all = append(all, check.Expression)
	}
	return slices.DeleteFunc(all, func(e *Expression) bool { return e == nil })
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
		if comesBack || rule.Aggregation == "" || t.To.IsAggregate() && t.To.Key.Has(rule.Field) ||
			t.To.Version != nil && *t.To.Version == rule.Field {
			needs = append(needs, rule.Fields()...)
		}
	}
	t.Needs = where(t.From.Schema.Fields, func(f record.Field) bool { return needs.Has(f) && !t.From.Schema.Key.Has(f) })
}
