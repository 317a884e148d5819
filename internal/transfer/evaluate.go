package transfer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// The conditions under which expressions apply.
const (
	writes  = "__mode in ('after', 'new', 'add')"
	removes = "__mode in ('delete', 'reverse')"
)

// longestKey keeps a key within what PostgreSQL can index. It holds on both engines, so that a project can move.
const longestKey = 2000

// variant is one way to evaluate. All but the plain one serve to find the records that raise errors; see narrow.go.
type variant struct {
	try     bool // an expression that raises an error fails its record, not the statement
	stopAt  int  // this fault's expression, and all after it, are left out
	failing bool // and every record has that fault
	without *int // this fault's expression alone is left out, and fails the records to which it applies
}

var (
	plain  = variant{stopAt: math.MaxInt}
	trying = variant{stopAt: math.MaxInt, try: true}
)

// evaluation is the SQL of a transfer's filter, rules and checks. See evaluate.sql.
type evaluation struct {
	*plan.Transfer
	warehouse.Dialect
	variant
	Input, Range string
	Moved        bool

	Matches, BareDelete, Origin, Produces string
	Joins                                 []join
	Outputs                               []string
	Groups, Results, Warnings             []column
	Checked                               []plan.Operand // what the checks read

	faults   []fault
	failures *[]string // where failIf adds to: the first while the input's fields are in sight, then the second
	byRecord []string
	byRow    []string
}

type column struct{ Name, SQL string }

type join struct {
	*plan.Lookup
	Key    []column
	Fields record.Fields
	On     string
}

func (m *member) evaluation(v variant) *evaluation {
	e := &evaluation{Transfer: m.Transfer, Dialect: m.tx.Dialect(), variant: v, Input: m.filled, Range: "true", Moved: m.moves()}
	e.failures = &e.byRecord
	e.extract(m)
	e.filter()
	e.group()
	e.lookUp()
	e.produce()
	e.applyRules()
	e.failures = &e.byRow
	e.fit()
	e.check()
	return e
}

func (e *evaluation) extract(m *member) {
	e.failIf("__invalid", fault{step: errorstack.AtConversion})
	if e.Origin = "cast(null as text)"; len(e.To.Recounted) > 0 && len(e.From.Schema.Key) > 0 {
		e.Origin = fmt.Sprintf("'%d ' || %s", e.ID, sqltext.Fingerprint(e.From.Schema.Key.Columns()))
	}
	if !m.batch.absent {
		return
	}
	for _, field := range e.From.Schema.Fields {
		when := "__selected"
		switch {
		case e.Filter != nil && e.Filter.Fields().Has(field) && e.Needs.Has(field):
			when = "true"
		case e.Needs.Has(field):
		case e.Moved && m.keptFields().Has(field):
			when = "__selected and __moves"
		default:
			continue
		}
		e.failIf(when+" and "+lacks("__absent", field), fault{
			step: errorstack.AtFill, cause: fmt.Sprintf("field %q is left out", field.Name), field: field.Name,
			advice: "no earlier record or stored row of this key has it; send it with the record, as null if it has no value",
		})
	}
}

func lacks(absent string, field record.Field) string {
	return fmt.Sprintf("coalesce(strpos(%s, '%s') > 0, false)", absent, field.AbsentMark())
}

func (e *evaluation) filter() {
	e.Matches, e.BareDelete = "true", "false"
	if e.Filter == nil {
		return
	}
	e.Matches = e.compute("true", e.Filter.SQL, raised(errorstack.AtFilter, "filter", "", e.Filter.Operands))
	// A filter can turn down a delete only for a value that the delete carries beside its key.
	e.BareDelete = "_mode = 'delete'"
	var carried []string
	for _, field := range e.Filter.Fields() {
		isKey := slices.ContainsFunc(e.To.Key, func(k record.Field) bool { return e.Rule(k).Fields().Has(field) })
		if !isKey && !e.From.Schema.Key.Has(field) {
			carried = append(carried, sqltext.Name(field.Name)+" is null")
		}
	}
	e.BareDelete += " and (__matches is null or " + strings.Join(append(carried, "true"), " and ") + ")"
}

// group comes before all else that can fail, since a record that fails needs its group most.
func (e *evaluation) group() {
	when := "__invalid or __selected or __matches is null"
	if e.Leaves() {
		when = "true"
	}
	for i, rule := range e.Group {
		e.Groups = append(e.Groups, column{fmt.Sprint("group", i), e.value(rule, when)})
	}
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

// fit finds the rows that the store cannot take.
func (e *evaluation) fit() {
	result := func(f record.Field) string { return "__" + f.Column() }
	refuse := func(condition string, field record.Field, cause, advice string) {
		e.failIf("__passes and "+condition, fault{step: errorstack.AtStore, cause: cause, field: field.Name, advice: advice})
	}
	if e.To.IsAggregate() {
		refuse("__mode = 'delete'", record.Field{Name: "_mode"}, "a delete cannot be subtracted from an aggregate",
			"send the old values with the mode reverse")
	}
	var sizes []string
	for _, field := range e.To.Key {
		if !e.To.IsAggregate() {
			refuse(result(field)+" is null", field, fmt.Sprintf("key field %q is NULL", field.Name), "every row needs its key")
		}
		switch field.Type.Kind {
		case record.Text:
			sizes = append(sizes, "coalesce("+fmt.Sprintf(e.ByteLength, result(field))+", 0)")
		case record.Bytes:
			sizes = append(sizes, "coalesce(octet_length("+result(field)+"), 0)")
		}
	}
	if len(sizes) > 0 {
		refuse(fmt.Sprint(strings.Join(sizes, " + "), " > ", longestKey), e.To.Key[0], "the key is too long",
			fmt.Sprintf("its text can have %d bytes; make a rule that takes its md5", longestKey))
	}
	if version := e.To.Version; version != nil && e.Rule(*version) != nil {
		refuse(writes+" and "+result(*version)+" is null", *version, fmt.Sprintf("version field %q is NULL", version.Name),
			"without it, it is not known whether the record is newer than the row")
	}
	if len(e.To.Valid) > 0 {
		from, to := e.To.Valid[0], e.To.Valid[1]
		refuse(writes+" and "+result(from)+" is null", from, fmt.Sprintf("field %q is NULL", from.Name),
			"every interval needs its first day")
		if e.Rule(to) != nil {
			e.failIf("__passes and "+result(to)+" < "+result(from), fault{
				step: errorstack.AtStore, cause: "the interval ends before it begins",
				values: []shown{{from.Name, result(from), from.Type}, {to.Name, result(to), to.Type}},
			})
		}
	}
}

// check applies the checks to the records that add something to the store, or take something away from a sum.
func (e *evaluation) check() {
	when := "__failure is null and __passes and "
	switch {
	case e.To.Kind != project.Standard:
		when += "true"
	case e.Sums():
		when += "not " + removes
	default:
		when += writes
	}
	for _, check := range e.Checks {
		for _, operand := range check.Operands {
			if !slices.ContainsFunc(e.Checked, func(o plan.Operand) bool { return o.Name == operand.Name }) {
				e.Checked = append(e.Checked, operand)
			}
		}
		what := fmt.Sprintf("check %q", check.Name)
		missed := e.compute(when, "not "+check.SQL, raised(errorstack.AtCheck, what, "", check.Operands))
		if check.Warn {
			e.Warnings = append(e.Warnings, column{fmt.Sprint("warning", len(e.Warnings)), missed})
		} else {
			e.failIf(missed, fault{step: errorstack.AtCheck, cause: what + " fails", values: show(check.Operands)})
		}
	}
}
