package plan

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Resolve finds the store or the view that a query means by a relation. Both are nil if users have no such relation.
func (p *Plan) Resolve(relation warehouse.Relation) (*store.Store, *View) {
	schema := strings.ToLower(relation.Schema)
	if schema == "" || schema == store.ChangesSchema || schema == store.HistorySchema {
		for _, candidate := range p.Stores {
			if equalNames(candidate.Name, relation.Name) {
				return candidate, nil
			}
		}
	}
	for _, view := range p.Views {
		if schema == "" && equalNames(view.Name, relation.Name) {
			return nil, view
		}
	}
	return nil, nil
}

// StoresBehind lists the stores that a relation reads, through any number of views.
func (p *Plan) StoresBehind(relation warehouse.Relation) []*store.Store {
	found, view := p.Resolve(relation)
	if found != nil {
		return []*store.Store{found}
	}
	var stores []*store.Store
	if view != nil {
		for _, use := range view.Uses {
			stores = append(stores, p.StoresBehind(use)...)
		}
	}
	return stores
}

// Vet is the sandbox. It accepts one SELECT that reads nothing but this plan's stores and views, and lists those.
func (p *Plan) Vet(ctx context.Context, engine warehouse.Engine, query string) ([]warehouse.Relation, error) {
	relations, err := engine.Inspect(ctx, query)
	if missing := missingRelations(err); missing != nil {
		return nil, p.unknownRelation(missing[0])
	} else if rejected, ok := errors.AsType[*warehouse.SQLError](err); ok {
		return nil, problem.New(problem.Invalid, "%w", rejected)
	}
	for _, relation := range relations {
		if found, view := p.Resolve(relation); found == nil && view == nil {
			return nil, p.unknownRelation(relation)
		}
	}
	return relations, err
}

var noSuchRelation = regexp.MustCompile(`^relation "(?:([^."]+)\.)?(.+)" does not exist`)

// missingRelations is for PostgreSQL, which cannot inspect a query that names what it does not have.
func missingRelations(err error) []warehouse.Relation {
	if rejected, ok := errors.AsType[*warehouse.SQLError](err); ok {
		if match := noSuchRelation.FindStringSubmatch(rejected.Message); match != nil {
			return []warehouse.Relation{{Schema: match[1], Name: match[2]}}
		}
	}
	return nil
}

// ErrUnknownRelation is in the error for a query that reads what the plan does not have.
var ErrUnknownRelation = errors.New("there is no store or view")

func (p *Plan) unknownRelation(relation warehouse.Relation) error {
	known := append(mapped(p.Stores, func(s *store.Store) string { return s.Name }),
		mapped(p.Views, func(v *View) string { return v.Name })...)
	return problem.New(problem.Invalid, "%w %q%s", ErrUnknownRelation, spelled(relation), problem.Suggest(relation.Name, known))
}

// VetCondition is Vet for a condition that an operator puts on records with the given fields.
func (p *Plan) VetCondition(ctx context.Context, engine warehouse.Engine, fields record.Fields, condition string) error {
	if condition == "" {
		return nil
	}
	if !sqltext.SelfContained(condition) {
		return problem.New(problem.Invalid, "the condition has unbalanced parentheses or a semicolon")
	}
	operands := mapped(fields, func(f record.Field) Operand { return Operand{Name: f.Name, Type: f.Type} })
	query := "select 1 from (" + stub(engine.Dialect(), operands) + ") package where " + sqltext.Enclose(condition)
	_, err := p.Vet(ctx, engine, query)
	if err == nil {
		_, err = engine.Describe(ctx, query)
	}
	if match := missingColumn.FindStringSubmatch(fmt.Sprint(err)); match != nil {
		return problem.New(problem.Invalid, "the condition uses %q, which is not a field%s", match[1], suggestField(match[1], fields.Names()))
	}
	if rejected, ok := errors.AsType[*warehouse.SQLError](err); ok {
		return problem.New(problem.Invalid, "the condition is not valid SQL: %w", rejected)
	}
	return err
}

func spelled(relation warehouse.Relation) string {
	return strings.TrimPrefix(relation.Schema+"."+relation.Name, ".")
}

// relationsIn binds the stores and views that SQL seems to read. It is not complete if one of them cannot be bound.
func (b *binder) relationsIn(sql string, columns []string) (uses []warehouse.Relation, complete bool) {
	complete = true
	previous := ""
	for _, reference := range sqltext.References(sql) {
		follows := previous
		previous = strings.ToLower(reference.Parts[0])
		relation := warehouse.Relation{Name: reference.Parts[0]}
		if len(reference.Parts) > 1 && (previous == store.ChangesSchema || previous == store.HistorySchema) {
			relation = warehouse.Relation{Schema: previous, Name: reference.Parts[1]}
		}
		is := func(name string) bool { return equalNames(name, relation.Name) }
		isColumn := follows == "as" || slices.ContainsFunc(columns, is) && follows != "from" && follows != "join"
		if reference.Call || isColumn {
			continue
		}
		bound := false
		if i := slices.IndexFunc(b.storeNames(), is); i >= 0 {
			relation.Name = b.Project.Stores[i].Name
			bound = b.store(relation.Name) != nil
		} else if i := slices.IndexFunc(b.viewNames(), is); i >= 0 && relation.Schema == "" {
			relation.Name = b.Project.Views[i].Name
			bound = b.view(relation.Name) != nil
		} else {
			continue
		}
		if complete = complete && bound; bound && !slices.Contains(uses, relation) {
			uses = append(uses, relation)
		}
	}
	return uses, complete
}

// columnsOf gives the columns of a relation that has been bound.
func (b *binder) columnsOf(relation warehouse.Relation) []warehouse.Column {
	if view := b.views[relation.Name]; view != nil {
		return view.Columns
	}
	views := b.stores[relation.Name].Views()
	view := views[slices.IndexFunc(views, func(v store.View) bool { return v.Schema == relation.Schema })]
	return mapped(view.Columns, func(c record.Column) warehouse.Column {
		return warehouse.Column{Name: c.Name, Type: c.Type, Native: b.engine.Dialect().Type(c.Type)}
	})
}

// withStubs makes a query bind although the relations that it uses do not exist yet, or not in their new form.
func (b *binder) withStubs(uses []warehouse.Relation, query string, named ...string) string {
	if len(uses)+len(named) == 0 {
		return query
	}
	stubs := mapped(uses, func(use warehouse.Relation) string {
		columns := mapped(b.columnsOf(use), func(c warehouse.Column) string {
			native := c.Native
			if c.Type.Kind != 0 && !c.Nested {
				native = b.engine.Dialect().Type(c.Type)
			}
			return "cast(null as " + native + ") as " + sqltext.Name(c.Name)
		})
		return sqltext.Name(spelled(use)) + " as (select " + strings.Join(columns, ", ") + ")"
	})
	query = sqltext.ReplaceQualified(query, func(schema, name string) string {
		for _, use := range uses {
			if use.Schema != "" && equalNames(spelled(use), schema+"."+name) {
				return sqltext.Name(spelled(use))
			}
		}
		return ""
	})
	// A subquery is used only where it has to be, because in one DuckDB renames the columns whose names are repeated.
	if words := sqltext.References(query); len(words) > 0 && equalNames(words[0].Parts[0], "with") {
		query = "select * from " + sqltext.Enclose(query) + " stubbed"
	}
	return sqltext.With(append(stubs, named...), query)
}
