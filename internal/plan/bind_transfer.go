package plan

import (
	"errors"
	"fmt"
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
	if _, rejected := errors.AsType[*warehouse.SQLError](err); rejected || from.IsMoment() && to.IsNumber() || from.IsNumber() && to.IsMoment() {
		return fmt.Sprintf("is %s, and its rule gives %s, which does not convert to that", to, from)
	} else if err != nil {
		b.failure = err
	}
	return ""
}

// checkable reports whether each value can be converted and then seen to be unchanged, or not.
func checkable(from, to record.Type) bool {
	return from.IsNumber() && to.IsNumber() || from.IsMoment() && to.IsMoment() ||
		to.Kind == record.Text && from.Kind != record.Bytes ||
		from.Kind == record.Text && (to.IsNumber() || to.Kind == record.Date || to.Kind == record.UUID || to.Kind == record.Boolean)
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
