package plan

import (
	"fmt"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// draft is a transfer as far as it can be bound without its store, whose fields may come from it.
type draft struct {
	*Transfer
	scope   *scope
	outputs []output
}

// output is a value that a transfer offers its store.
type output struct {
	*Expression
	name        string
	aggregation project.Aggregation
	copies      *record.Field
	byName      bool // no rule asked for it
}

func (b *binder) draft(spec *project.Transfer) *draft {
	if bound, done := b.drafts[spec]; done {
		return bound
	}
	b.drafts[spec] = nil
	t := &Transfer{Spec: spec, Name: spec.Name}
	if spec.Broken || !b.bindInput(t) {
		return nil
	}
	d := &draft{Transfer: t, scope: newScope(t)}
	if !b.bindVariables(d) {
		return nil
	}
	if spec.Filter.Value != "" {
		t.Filter = b.condition(d.scope, "filter", spec.Filter)
	}
	t.Lookups = make([]Lookup, len(spec.Lookups))
	for i, lookup := range spec.Lookups {
		if !b.bindLookup(d, lookup, &t.Lookups[i]) {
			return nil
		}
	}
	if spec.SQL.Value != "" && b.bindQuery(d) || spec.SQL.Value == "" && b.bindOutputs(d) {
		b.drafts[spec] = d
	}
	return b.drafts[spec]
}

func (b *binder) bindInput(t *Transfer) bool {
	name := t.Spec.From
	t.From.Name = name.Value
	if source, isSource := b.sources[name.Value]; isSource {
		if source != nil {
			t.From = Input{Name: source.Name, Source: source, Schema: source.Schema, Layout: source.Layout}
		}
		return source != nil
	}
	switch {
	case b.viewSpec(name.Value) != nil && t.Spec.Full:
		return b.bindViewInput(t)
	case b.viewSpec(name.Value) != nil:
		b.mistakes.Add(name.At, "transfer %q: view %q has no changes to follow; read the stores behind it, "+
			"or add type: standard and extract: full", t.Name, name.Value)
	case b.storeSpec(name.Value) == nil:
		known := append(mapped(b.Project.Sources, func(s *project.Source) string { return s.Name }), b.storeNames()...)
		b.mistakes.Add(name.At, "transfer %q: from names %q, which is not a source or store%s",
			t.Name, name.Value, problem.Suggest(name.Value, known))
	default:
		if t.From.Store = b.storeFor(t.Spec, "from", name); t.From.Store != nil {
			t.From.Schema = record.Schema{Fields: t.From.Store.Fields, Key: t.From.Store.RowKey()}
		}
	}
	return t.From.Store != nil
}

// bindViewInput takes a view's columns for the fields of the records.
func (b *binder) bindViewInput(t *Transfer) bool {
	view := b.view(t.From.Name)
	if view == nil || b.refuseDirect(t, t.Spec.From.At, warehouse.Relation{Name: view.Name}) {
		return false
	}
	var fields, known record.Fields
	for _, column := range view.Columns {
		switch {
		case column.Nested:
			column.Type = record.Type{Kind: record.JSON}
		case column.Type.Kind == 0 || column.Name != storeColumn && project.IsReserved(column.Name):
			b.mistakes.Add(t.Spec.From.At, "transfer %q: no field can have the name or the type of column %q (%s); "+
				"rename or cast it in view %q", t.Name, column.Name, column.Native, view.Name)
			return false
		}
		fields = append(fields, record.Field{Name: column.Name, Type: column.Type})
	}
	if earlier := first(b.catalog.transfers, func(s stored[transferDefinition]) bool {
		return s.definition.From == view.Name && s.definition.To == t.Spec.To.Value
	}); earlier != nil {
		known = earlier.definition.Input.Fields
	}
	t.From.View, t.From.Schema = view, record.Schema{Fields: numbered(fields, known)}
	return true
}

// bindVariables finds the variables' types, and lets the transfer's expressions read them.
func (b *binder) bindVariables(d *draft) bool {
	var operands []Operand
	reads := d.Reads
	for _, variable := range d.Spec.Variables {
		what := fmt.Sprintf("variable %q", variable.Name)
		e := b.expression(&scope{transfer: d.Transfer}, what, variable.SQL)
		if e != nil && e.Type.Kind == 0 {
			b.mistakes.Add(variable.SQL.At, "transfer %q: %s has a type that no field can have; cast it", d.Name, what)
		}
		if e == nil || e.Type.Kind == 0 {
			return false
		}
		d.Variables = append(d.Variables, Variable{e, variable.Name})
		operands = append(operands, Operand{Name: "$" + variable.Name, Type: e.Type, Variable: true})
	}
	d.scope, d.Reads = d.scope.with(operands), reads
	return true
}

func (b *binder) bindLookup(d *draft, spec project.Lookup, lookup *Lookup) bool {
	mistakes, what := len(b.mistakes), fmt.Sprintf("lookup %q", spec.Name)
	complain := func(at project.Place, format string, args ...any) {
		b.mistakes.Add(at, "transfer %q: %s %s", d.Name, what, fmt.Sprintf(format, args...))
	}
	target := b.storeFor(d.Spec, what, spec.Store)
	if target == nil {
		return false
	}
	*lookup = Lookup{Name: spec.Name, Store: target, IgnoreMissing: spec.IgnoreMissing}
	d.Reads = append(d.Reads, target)
	given := record.Fields(mapped(spec.Key, func(k project.LookupKey) record.Field { return record.Field{Name: k.Field} }))
	switch {
	case len(target.Key) == 0:
		complain(spec.At, "needs a store with a key, and %q has none", target.Name)
	case len(given) != len(target.Key) || slices.ContainsFunc(target.Key, func(f record.Field) bool { return given.Index(f.Name) < 0 }):
		complain(spec.At, "has to give exactly the key of store %q: %s", target.Name, strings.Join(target.Key.Names(), ", "))
	default:
		for _, field := range target.Key {
			value := b.expression(d.scope, what, spec.Key[given.Index(field.Name)].SQL)
			if value != nil && value.Type.Kind != field.Type.Kind && (!value.Type.IsNumber() || !field.Type.IsNumber()) {
				complain(value.Written.At, "gives %s for key field %q, which is %s; cast it", value.Type, field.Name, field.Type)
			}
			lookup.Key = append(lookup.Key, value)
		}
	}
	switch {
	case len(target.Valid) > 0 && spec.Day.Value == "":
		complain(spec.At, "reads the time-dependent store %q; say with at: which day it is for", target.Name)
	case len(target.Valid) == 0 && spec.Day.Value != "":
		complain(spec.Day.At, "has at, but store %q has no valid dates", target.Name)
	case spec.Day.Value != "":
		lookup.Day = b.expression(d.scope, what, spec.Day)
		if lookup.Day != nil && !slices.Contains([]record.Kind{record.Date, record.Timestamp, record.TimestampTZ}, lookup.Day.Type.Kind) {
			complain(spec.Day.At, "has %s for at, which has to be a date or a timestamp", lookup.Day.Type)
		}
	}
	d.scope = d.scope.with(mapped(target.Fields, func(f record.Field) Operand {
		return Operand{Name: spec.Name + "." + f.Name, Type: f.Type, Lookup: lookup}
	}))
	return len(b.mistakes) == mistakes && !slices.Contains(lookup.Key, nil)
}

// bindOutputs offers the input's fields under their own names, and then what the rules say.
func (b *binder) bindOutputs(d *draft) bool {
	for _, field := range d.From.Schema.Fields {
		if !d.From.drops(field) {
			copied := CopyOf(field)
			copied.Written.At = d.Spec.At
			d.outputs = append(d.outputs, output{copied, field.Name, project.Overwrite, &field, true})
		}
	}
	sound := true
	for _, rule := range d.Spec.Rules {
		at := slices.IndexFunc(d.outputs, func(o output) bool { return equalNames(o.name, rule.Field) })
		if rule.SQL.Value == "" {
			if at >= 0 {
				d.outputs = slices.Delete(d.outputs, at, at+1)
			} else if target := b.storeSpec(d.Spec.To.Value); d.Spec.Direct || target != nil && declared(target.Fields).Index(rule.Field) < 0 {
				b.mistakes.Add(rule.SQL.At, "transfer %q: rule %q leaves out a field that %s does not have%s",
					d.Name, rule.Field, d.From.describe(), problem.Suggest(rule.Field, d.From.Schema.Fields.Names()))
			}
			continue
		}
		out := output{name: rule.Field, aggregation: rule.Aggregation}
		if out.Expression = b.expression(d.scope, fmt.Sprintf("rule %q", rule.Field), rule.SQL); out.Expression == nil {
			sound = false
			continue
		}
		if fields := out.Fields(); len(fields) == 1 && equalNames(strings.Trim(rule.SQL.Value, `" `), fields[0].Name) {
			out.copies = &fields[0]
		}
		if at >= 0 {
			d.outputs[at] = out
		} else {
			d.outputs = append(d.outputs, out)
		}
	}
	return sound
}

// CopyOf is the expression that reads one field of the input.
func CopyOf(field record.Field) *Expression {
	return &Expression{
		Written: project.Text{Value: field.Name}, SQL: sqltext.Name(field.Name), Type: field.Type,
		Operands: []Operand{{Name: field.Name, Type: field.Type, Field: &field}},
	}
}

// drops reports whether the field is not mapped by its name: a mask keeps it from having a value, or a union added it.
func (i Input) drops(field record.Field) bool {
	if i.Source == nil {
		return field.Name == storeColumn
	}
	path := i.Source.Spec.Fields[i.Schema.Fields.Index(field.Name)].From
	return slices.Contains(i.Source.Spec.Masks, project.Mask{Path: path, Masking: project.Drop})
}

// OutputColumn is what the i-th column of a transfer's sql is called when it is joined to its record.
func OutputColumn(i int) string { return fmt.Sprint("__output", i) }

// Output finds a column of the query by name, and gives "" if there is none.
func (q *Query) Output(name string) string {
	if i := slices.IndexFunc(q.Columns, func(c warehouse.Column) bool { return equalNames(c.Name, name) }); i >= 0 {
		return OutputColumn(i)
	}
	return ""
}

// bindQuery offers the columns of the transfer's sql.
func (b *binder) bindQuery(d *draft) bool {
	q := &Query{Expression: *d.scope.read(d.Spec.SQL)}
	records := "package as (" + stub(b.engine.Dialect(), d.scope.operands) + ")"
	if q.Columns = b.describeIn(d.scope, "sql", &q.Expression, q.SQL, records); q.Columns == nil {
		return false
	}
	if q.Output("_record") == "" {
		b.mistakes.Add(d.Spec.SQL.At, "transfer %q: sql has to select _record, by which each row is traced to its record; "+
			"to add up records, use rules with sum, min or max", d.Name)
		return false
	}
	if name := repeatedName(q.Columns); name != "" {
		b.mistakes.Add(d.Spec.SQL.At, "transfer %q: sql has two columns named %q; rename one with AS", d.Name, name)
		return false
	}
	d.SQL = q
	for i, column := range q.Columns {
		e := &Expression{Written: d.Spec.SQL, SQL: OutputColumn(i), Type: column.Type}
		if column.Nested {
			e.SQL, e.Type = "to_json("+e.SQL+")", record.Type{Kind: record.JSON}
		}
		if column.Name != "_record" && column.Name != "_mode" {
			d.outputs = append(d.outputs, output{Expression: e, name: column.Name, aggregation: project.Overwrite})
		}
	}
	return true
}
