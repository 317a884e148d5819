package transfer

import (
	"fmt"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
)

// modesOf is the condition on the modes of the records for which the store needs a rule's value.
func (e *evaluation) modesOf(rule plan.Rule) string {
	switch {
	case e.To.Kind != project.Standard || e.identifies(rule.Field) || e.To.Valid.Has(rule.Field):
		return "true"
	case rule.Aggregation == project.Sum:
		return "not " + removes
	default:
		return writes
	}
}

// identifies reports whether a field says which row, or which version of it, a record is about.
func (e *evaluation) identifies(field record.Field) bool {
	return e.To.Key.Has(field) || e.To.Version != nil && *e.To.Version == field
}

func (e *evaluation) produce() {
	if e.SQL == nil {
		return
	}
	for i := range e.SQL.Columns {
		e.Outputs = append(e.Outputs, plan.OutputColumn(i))
	}
	if e.Produces = "__selected"; e.add(raised(errorstack.AtRule, "sql", "", e.SQL.Operands)) >= e.stopAt {
		e.Produces = "false"
	}
	if e.SQL.Output("_mode") != "" {
		e.failIf("not ("+writes+" or "+removes+" or __mode = 'before')", fault{
			step: errorstack.AtRule, cause: "sql gives an unknown mode", values: []shown{{"_mode", "__mode", record.Type{}}},
		})
	}
}

func (e *evaluation) applyRules() {
	for _, rule := range e.Rules {
		when := "__passes and " + e.modesOf(rule)
		if e.Leaves() && e.identifies(rule.Field) {
			when = "not __invalid"
		}
		value := e.value(rule, when)
		if rule.Fallback != nil {
			byName := plan.Rule{Expression: plan.CopyOf(*rule.Fallback), Field: rule.Field, Copies: rule.Fallback}
			value = "case when __produced then " + value + " else " + e.value(byName, "not __produced and "+when) + " end"
		}
		e.Results = append(e.Results, column{rule.Field.Column(), value})
	}
}

// value is what a rule gives, in its field's type.
func (e *evaluation) value(rule plan.Rule, when string) string {
	to, name := rule.Field.Type, rule.Field.Name
	converted := e.Cast(rule.SQL, to)
	if rule.Copies != nil && to.Holds(rule.Type) {
		return converted
	}
	if !rule.Exact {
		f := raised(errorstack.AtRule, fmt.Sprintf("rule %q", name), name, rule.Operands)
		if e.SQL != nil && rule.Copies == nil {
			f = fault{step: errorstack.AtStore, cause: fmt.Sprintf("field %q does not fit %s", name, to), field: name, raises: true}
			f.values = []shown{{name, rule.SQL, rule.Type}}
		}
		return e.compute(when, converted, f)
	}
	misfit := raised(errorstack.AtStore, "", name, rule.Operands)
	misfit.cause = fmt.Sprintf("field %q does not fit %s", name, to)
	changed := e.Cast(converted, rule.Type) + " is distinct from " + rule.SQL
	switch {
	case to.Kind == record.Text || to.Kind == record.Double && rule.Type.Kind == record.Text:
		return e.compute(when, converted, misfit)
	case rule.Type.Kind == record.Text && to.IsNumber():
		// The engines would round. An exponent could hide further digits, and is turned down too.
		changed = fmt.Sprintf(`regexp_replace(%s, '[eE]|\.[0-9]{%d}[0-9]*[1-9]', '') <> %[1]s`, rule.SQL, to.Scale)
	}
	value := e.compute(when, converted, misfit)
	changed = e.compute(when, changed, misfit)
	misfit.raises = false
	e.failIf(changed, misfit)
	return value
}
