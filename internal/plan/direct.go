package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// Direct is a transfer that stores nothing. Its view is filled from its source's database for each query.
type Direct struct {
	Name   string
	Source *Source
	list   string // of the view's columns
	filter string
}

// Over gives the view's query, for one that has a column for each field of the source.
func (d *Direct) Over(rows string) string {
	fields := d.Source.Schema.Fields.Map(func(f record.Field) string { return f.Column() + " as " + sqltext.Name(f.Name) })
	const query = "select %s from (select cast(null as bigint) as _record, cast('after' as text) as _mode, %s from (%s) fetched) package where %s"
	return fmt.Sprintf(query, d.list, strings.Join(fields, ", "), rows, d.filter)
}

// bindDirect gives a view the query that the warehouse has for it, which fails. Only a query through Freshet gets rows,
// and any other must not take that for an empty table.
func (b *binder) bindDirect(spec *project.Transfer, view *View) bool {
	switch source, isSource := b.sources[spec.From.Value]; {
	case isSource && source == nil:
		return false
	case !isSource || source.Spec.Pull == nil || source.Spec.Pull.ODP != nil:
		b.mistakes.Add(spec.From.At, "transfer %q: a direct transfer reads a source with poll or cdc, which %q is not; "+
			"over stores, write a view", spec.Name, spec.From.Value)
		return false
	case source.Spec.ModeField != "":
		b.mistakes.Add(spec.From.At, "transfer %q: source %q has changes, which only a store makes rows of; "+
			"remove type: direct, or mode_field", spec.Name, source.Name)
		return false
	}
	d := b.draft(spec)
	if d == nil || d.Filter == nil && spec.Filter.Value != "" {
		return false
	} else if len(d.outputs) == 0 {
		b.mistakes.Add(spec.At, "transfer %q leaves out every field", spec.Name)
		return false
	}
	view.Direct = &Direct{Name: spec.Name, Source: d.From.Source, filter: "true"}
	view.Direct.list = strings.Join(mapped(d.outputs, func(o output) string { return o.SQL + " as " + sqltext.Name(o.name) }), ", ")
	if d.Filter != nil {
		view.Direct.filter, view.written = d.Filter.SQL, spec.Filter
	}
	for _, out := range d.outputs { // a secret in any of them keeps the query out of stored definitions
		view.written.Template = cmp.Or(view.written.Template, out.Written.Template)
	}
	why := fmt.Sprintf("view %s is direct: only a query through Freshet reads it, and by its name without a schema", view.Name)
	failing := "cast(cast(cast(" + sqltext.String(why) + " as text) as integer) as text)"
	// Were the columns NULL, a condition on one would spare the engine the failure.
	columns := d.From.Schema.Fields.Map(func(f record.Field) string { return b.engine.Dialect().Cast(failing, f.Type) + " as " + f.Column() })
	view.Query = view.Direct.Over("select " + strings.Join(columns, ", ") + " where " + failing + " <> ''")
	return true
}

// Direct finds the view of a direct transfer, or gives nil.
func (p *Plan) Direct(transfer string) *View {
	if i := slices.IndexFunc(p.Views, func(v *View) bool { return v.Direct != nil && v.Direct.Name == transfer }); i >= 0 {
		return p.Views[i]
	}
	return nil
}

// DirectBehind finds a direct transfer that some relations read, through any number of views, or gives nil.
func (p *Plan) DirectBehind(relations ...warehouse.Relation) *Direct {
	for _, relation := range relations {
		if _, view := p.Resolve(relation); view != nil {
			if found := cmp.Or(view.Direct, p.DirectBehind(view.Uses...)); found != nil {
				return found
			}
		}
	}
	return nil
}

// refuseDirect reports whether a transfer that stores records reads what is there only during a query.
func (b *binder) refuseDirect(t *Transfer, at project.Place, relations ...warehouse.Relation) bool {
	direct := b.DirectBehind(relations...)
	if direct == nil || t.Spec.Direct {
		return false
	}
	b.mistakes.Add(at, "transfer %q reads the view of direct transfer %q, which only queries can; load source %q into a store, and read that",
		t.Name, direct.Name, direct.Source.Name)
	return true
}

// usesOf binds what a view reads. A field of a direct transfer's source may well be named like a store.
func (b *binder) usesOf(view *View) (uses []warehouse.Relation, complete bool) {
	if d := view.Direct; d != nil {
		return b.relationsIn(d.list+" "+d.filter, d.Source.Schema.Fields.Names())
	}
	return b.relationsIn(view.Query, nil)
}
