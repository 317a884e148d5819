package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// This file is about data that a backup has brought from another warehouse, perhaps one of the other engine.

// Recreate makes the empty tables of all that is defined and has not been dropped. It gives those stores.
func Recreate(ctx context.Context, tx warehouse.Tx, positions Positions) (stores []*store.Store, _ error) {
	const query = `select kind, id, version, name, definition from freshet.definitions d
		where not exists (select 1 from freshet.drops x where x.kind = d.kind and x.id = d.id) order by kind, id, version`
	alive, err := control.Collect(ctx, control.Select(tx, query), (*Definition).targets)
	if err != nil {
		return nil, err
	}
	versions, err := decode[store.Store](alive, StoreKind)
	if err != nil {
		return nil, err
	}
	for _, version := range where(versions, isLatestOf(versions)) {
		s := &version.definition
		s.ID, s.Name, stores = version.id, version.name, append(stores, s)
		if err := s.Define(ctx, tx, nil); err != nil {
			return nil, fmt.Errorf("store %q: %w", s.Name, err)
		}
	}
	transfers, err := decode[transferDefinition](alive, TransferKind)
	for _, version := range transfers {
		d := version.definition
		t := &Transfer{
			ID: version.id, Version: version.version, From: Input{Schema: d.Input},
			Rules: d.Bound.Rules, Checks: d.Bound.Checks, Group: d.Bound.Group, keeps: d.Bound.Keeps,
		}
		if d.Bound.FromSource {
			t.From.Source = &Source{}
		}
		if err = positions.Define(ctx, tx, t); err == nil && isLatestOf(transfers)(version) {
			err = t.Stack().Define(ctx, tx, nil, nil)
		}
		if err != nil {
			return nil, fmt.Errorf("transfer %q: %w", version.name, err)
		}
	}
	return stores, err
}

func isLatestOf[T any](all []stored[T]) func(stored[T]) bool {
	return func(one stored[T]) bool {
		return first(all, func(other stored[T]) bool { return other.id == one.id && other.version > one.version }) == nil
	}
}

// Unportable gives the first of a transfer's expressions that the other engine might compute otherwise, or nil.
func (t *Transfer) Unportable() *Expression {
	all := t.Expressions()
	if i := slices.IndexFunc(all, func(e *Expression) bool { return !e.isPortable() }); i >= 0 {
		return all[i]
	}
	for _, rule := range t.Rules { // the engines round a double, and write most values as text, each in their own way
		isExact := rule.Type.IsNumber() && rule.Type.Kind != record.Double && rule.Field.Type.IsNumber() && rule.Field.Type.Kind != record.Double
		if rule.Type.Kind != rule.Field.Type.Kind && !isExact && !rule.Field.Type.Holds(rule.Type) && !rule.Type.IsInteger() {
			return rule.Expression
		}
		isCompared := rule.Aggregation == project.Min || rule.Aggregation == project.Max || t.To.Version != nil && t.To.Version.ID == rule.Field.ID
		if isCompared && rule.Field.Type.Kind == record.Text { // PostgreSQL goes by the database's collation
			return rule.Expression
		}
	}
	return nil
}

// Text is the expression as the user wrote it, or else the field that it takes over.
func (e *Expression) Text() string { return cmp.Or(e.Written.Template, e.Written.Value, e.SQL) }

func (e *Expression) isPortable() bool {
	has := func(kind record.Kind) bool {
		return slices.ContainsFunc(e.Operands, func(o Operand) bool { return o.Type.Kind == kind })
	}
	isOperand := func(name string) bool { return name == "_mode" || (&scope{operands: e.Operands}).find(name) != nil }
	return sqltext.Portable(e.SQL, isOperand, has(record.Text))
}

// dialectOf names the engine on which a transfer's results depend. It is empty if they are the same on each.
func (p *Plan) dialectOf(t *Transfer) string {
	if t.Unportable() == nil {
		return ""
	}
	return p.engineName()
}

// subtractingIn is dialectOf for a transfer that has to take away just what it has added.
func (p *Plan) subtractingIn(t *Transfer) string {
	if !t.Subtracts() {
		return ""
	}
	return p.dialectOf(t)
}

func (p *Plan) engineName() string { return EngineOf(p.Project) }

// EngineOf names a project's engine.
func EngineOf(spec *project.Project) string {
	if spec.Warehouse != "" {
		return "PostgreSQL"
	}
	return "DuckDB"
}

// ranElsewhere refuses to replay a version whose SQL was written for the other engine.
func (p *Plan) ranElsewhere(version stored[transferDefinition]) error {
	d := version.definition
	if d.Bound.Keeps || d.Dialect == "" || d.Dialect == p.engineName() {
		return nil
	}
	return problem.New(problem.Conflict, "transfer %q ran on %s then, with SQL that %s may compute otherwise, so its results "+
		"cannot be reproduced; run freshet rebuild %s first", version.name, d.Dialect, p.engineName(), d.To)
}

// unsized is the type that PostgreSQL's arithmetic on decimals is taken to give. DuckDB works out a size.
var unsized = record.Type{Kind: record.Decimal, Precision: record.MaxPrecision, Scale: 12}

// settledType is the type that an output gives a field which is not declared. A decimal keeps the size that the other
// engine found, for as long as it is computed in the same way.
func (b *binder) settledType(d *draft, out output, found record.Type) record.Type {
	sameOperand := func(x, y Operand) bool { return x.Name == y.Name && x.Type == y.Type }
	for _, earlier := range b.catalog.transfers {
		was := earlier.definition
		if earlier.fate != alive || was.From != d.From.Name || was.To != d.Spec.To.Value || was.Effect.SQL != b.storable(d.Spec.SQL) ||
			was.Effect.SQL != "" && !slices.Equal(was.Input.Fields, d.From.Schema.Fields) {
			continue
		}
		for _, rule := range was.Bound.Rules {
			kept := rule.Field.Type
			if rule.Field.Name == out.name && rule.Aggregation == out.aggregation && rule.SQL == out.withoutSecrets().SQL &&
				slices.EqualFunc(rule.Operands, out.Operands, sameOperand) && out.copies == nil &&
				kept.Kind == record.Decimal && found.Kind == record.Decimal && (kept == unsized || found == unsized) {
				return kept
			}
		}
	}
	return found
}
