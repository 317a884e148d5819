package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// storeColumn says in a union which store a row is from.
const storeColumn = "_store"

func (b *binder) view(name string) *View {
	if bound, done := b.views[name]; done || b.underWay[name] {
		return bound
	}
	b.underWay[name] = true
	defer delete(b.underWay, name)
	view := b.bindView(b.viewSpec(name))
	if b.views[name] = view; view != nil {
		b.Views = append(b.Views, view)
	}
	return view
}

func (b *binder) bindView(spec *project.View) *View {
	if spec.Broken {
		return nil
	}
	view, at := &View{Name: spec.Name, Query: sqltext.Trim(spec.SQL.Value), written: spec.SQL}, spec.SQL.At
	if spec.Direct != nil {
		if at = spec.At; !b.bindDirect(spec.Direct, view) {
			return nil
		}
	} else if len(spec.Union) > 0 {
		if view.Query, at = b.union(spec), spec.At; view.Query == "" {
			return nil
		}
	}
	if !sqltext.SelfContained(view.Query) {
		b.mistakes.Add(at, "view %q: sql has to be one SELECT, with balanced parentheses", spec.Name)
		return nil
	}
	uses, complete := b.usesOf(view)
	var err error
	view.Columns, err = b.describeQuery(uses, view.Query)
	_, rejected := errors.AsType[*warehouse.SQLError](err)
	switch name := repeatedName(view.Columns); {
	case err == nil && name != "":
		b.mistakes.Add(at, "view %q has two columns named %q; rename one with AS", spec.Name, name)
	case err == nil:
		view.Uses = uses
		return view
	case !rejected && problem.KindOf(err) == problem.Internal:
		b.failure = err
	case !complete && len(b.mistakes) == 0:
		b.mistakes.Add(at, "view %q reads itself, or something that is made from it", spec.Name)
	case complete:
		b.mistakes.Add(at, "view %q: %s", spec.Name, err)
	}
	return nil
}

// describeQuery holds a query to the same rules as a user's, since whoever may query can read a view.
func (b *binder) describeQuery(uses []warehouse.Relation, query string) ([]warehouse.Column, error) {
	stubbed := b.withStubs(uses, query)
	others, err := b.engine.Inspect(b.ctx, stubbed)
	if others = append(others, missingRelations(err)...); len(others) > 0 {
		err = problem.New(problem.Invalid, "it reads %q, which is not a store or view%s",
			spelled(others[0]), problem.Suggest(others[0].Name, append(b.storeNames(), b.viewNames()...)))
	}
	if err != nil {
		return nil, err
	}
	return b.engine.Describe(b.ctx, stubbed)
}

func repeatedName(columns []warehouse.Column) string {
	for i, column := range columns {
		if slices.ContainsFunc(columns[:i], func(c warehouse.Column) bool { return equalNames(c.Name, column.Name) }) {
			return column.Name
		}
	}
	return ""
}

// union writes the SQL of a union. Columns are matched by name, and are NULL in the members that lack them.
func (b *binder) union(spec *project.View) string {
	members := make([]record.Fields, len(spec.Union))
	var all record.Fields
	for i, name := range spec.Union {
		if members[i] = b.unionMember(spec, name); members[i] == nil {
			return ""
		}
		for _, field := range members[i] {
			if at := all.Index(field.Name); at < 0 {
				all = append(all, field)
			} else if common, ok := record.Common(all[at].Type, field.Type); ok {
				all[at].Type = common
			} else {
				b.mistakes.Add(name.At, "view %q: %q is %s in %q and %s before it; give it one type, or write the view as sql",
					spec.Name, field.Name, field.Type, name.Value, all[at].Type)
				return ""
			}
		}
	}
	dialect := b.engine.Dialect()
	column := func(alias string, member int, name string) string {
		if own, ok := members[member].Find(name); ok {
			return alias + "." + sqltext.Name(own.Name)
		}
		return "null"
	}
	selects := make([]string, len(members))
	for i, name := range spec.Union {
		columns := all.Map(func(f record.Field) string {
			return dialect.Cast(column("m", i, f.Name), f.Type) + " as " + sqltext.Name(f.Name)
		})
		selects[i] = fmt.Sprintf("select %s, cast(%s as text) as _store from %s m where true",
			strings.Join(columns, ", "), sqltext.String(name.Value), sqltext.Name(name.Value))
		for earlier := 0; earlier < i && len(spec.Key) > 0; earlier++ {
			same := mapped(spec.Key, func(k project.Text) string {
				return fmt.Sprintf(dialect.Same, dialect.Cast(column("e", earlier, k.Value), all[all.Index(k.Value)].Type),
					dialect.Cast(column("m", i, k.Value), all[all.Index(k.Value)].Type))
			})
			selects[i] += fmt.Sprintf(" and not exists (select 1 from %s e where %s)",
				sqltext.Name(spec.Union[earlier].Value), strings.Join(same, " and "))
		}
	}
	return strings.Join(selects, "\nunion all\n")
}

func (b *binder) unionMember(spec *project.View, name project.Text) (fields record.Fields) {
	switch {
	case b.underWay[name.Value]:
		b.mistakes.Add(name.At, "view %q reads itself, through %q", spec.Name, name.Value)
		return nil
	case b.storeSpec(name.Value) != nil && b.store(name.Value) == nil, b.viewSpec(name.Value) != nil && b.view(name.Value) == nil:
		return nil
	case b.storeSpec(name.Value) == nil && b.viewSpec(name.Value) == nil:
		b.mistakes.Add(name.At, "view %q: union names %q, which is not a store or view%s",
			spec.Name, name.Value, problem.Suggest(name.Value, append(b.storeNames(), b.viewNames()...)))
		return nil
	}
	for _, column := range b.columnsOf(warehouse.Relation{Name: name.Value}) {
		if column.Type.Kind == 0 || column.Nested {
			b.mistakes.Add(name.At, "view %q: column %q of %q is %s, which a union cannot hold; cast it there",
				spec.Name, column.Name, name.Value, column.Native)
			return nil
		}
		if column.Name != storeColumn {
			fields = append(fields, record.Field{Name: column.Name, Type: column.Type})
		}
	}
	for _, key := range spec.Key {
		if fields.Index(key.Value) < 0 {
			b.mistakes.Add(key.At, "view %q: key names %q, which %q does not have%s",
				spec.Name, key.Value, name.Value, problem.Suggest(key.Value, fields.Names()))
			return nil
		}
	}
	return fields
}
