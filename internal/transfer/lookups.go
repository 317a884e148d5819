package transfer

import (
	"fmt"
	"slices"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
)

type join struct {
	*plan.Lookup
	Key    []column
	Fields record.Fields
	On     string
}

func (e *evaluation) lookUp() {
	for i := range e.Lookups {
		lookup := &e.Lookups[i]
		j, what := join{Lookup: lookup}, fmt.Sprintf("lookup %q", lookup.Name)
		when := "__selected and " + strings.ReplaceAll(e.modesThatRead(lookup), "__mode", "_mode")
		var on []string
		missing := fault{step: errorstack.AtLookup, cause: fmt.Sprintf("%s finds no row in store %q", what, lookup.Store.Name)}
		key := func(name, label, sql string, from *plan.Expression, t record.Type) string {
			name = fmt.Sprintf("__lookup%d_%s", i, name)
			j.Key = append(j.Key, column{name, e.compute(when, sql, raised(errorstack.AtLookup, what, "", from.Operands))})
			missing.values = append(missing.values, shown{label, name, t})
			return "package." + name
		}
		for k, field := range lookup.Store.Key {
			value := key(field.Column(), field.Name, lookup.Key[k].SQL, lookup.Key[k], lookup.Key[k].Type)
			on = append(on, "found."+field.Column()+" = "+value)
		}
		if date := (record.Type{Kind: record.Date}); lookup.Day != nil {
			day, valid := key("day", "at", e.Cast(lookup.Day.SQL, date), lookup.Day, date), lookup.Store.Valid
			on = append(on, fmt.Sprintf("%s between found.%s and coalesce(found.%s, date '9999-12-31')",
				day, valid[0].Column(), valid[1].Column()))
		}
		for _, field := range lookup.Store.Fields {
			if slices.ContainsFunc(e.Expressions(), func(x *plan.Expression) bool { return x.Reads(lookup.Name + "." + field.Name) }) {
				j.Fields = append(j.Fields, field)
			}
		}
		j.On = strings.Join(on, " and ")
		if e.Joins = append(e.Joins, j); !lookup.IgnoreMissing {
			e.failIf(fmt.Sprintf("%s and not __found%d", when, i), missing)
		}
	}
}

// modesThatRead is the condition on the modes of the records that need a lookup. A delete mostly needs just its key.
func (e *evaluation) modesThatRead(lookup *plan.Lookup) string {
	modes := writes
	for _, rule := range e.Rules {
		if e.modesOf(rule) != writes && rule.Uses(lookup) {
			if modes = e.modesOf(rule); modes == "true" {
				break
			}
		}
	}
	if e.To.Kind == project.Append {
		return "true"
	}
	return modes
}
