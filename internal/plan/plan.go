// Package plan binds a project to real fields and SQL. The result is an immutable graph of sources, transfers, stores
// and views, with the ids and versions under which their data is kept.
package plan

import (
	"slices"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Plan is a project that is ready to run.
type Plan struct {
	Project *project.Project
	Sources []*Source
	Stores  []*store.Store
	// Transfers come after those that write the stores they read, as far as that is possible.
	Transfers []*Transfer
	// Views come after the views they use.
	Views []*View
	// Author is who Install records as having made the changes.
	Author string

	catalog       *Catalog
	storeVersions map[*store.Store]int
	rebuilds      []*store.Store
}

// Source is a source with its current schema.
type Source struct {
	staging.Source
	Spec   *project.Source
	Layout *format.Layout
}

// Input is what a transfer reads: a source, or else a store's change log.
type Input struct {
	Name   string
	Source *Source
	Store  *store.Store
	Schema record.Schema
	Layout *format.Layout
}

// Partial reports whether records can leave fields out.
func (i Input) Partial() bool { return i.Source != nil && i.Source.Spec.Partial }

// Masks reports whether a mask hides the values of the field with this name.
func (i Input) Masks(name string) bool {
	return i.Source != nil && slices.ContainsFunc(i.Source.Spec.Masks, func(m project.Mask) bool {
		return equalNames(m.Path, i.Source.Spec.Path(name))
	})
}

// Transfer is a transfer whose SQL is known to bind.
type Transfer struct {
	Spec        *project.Transfer
	Name        string
	ID, Version int
	From        Input
	To          *store.Store

	Filter  *Expression
	Lookups []Lookup
	SQL     *Query
	Rules   []Rule // one for each field of the store that the transfer writes
	Checks  []Check
	Group   []Rule

	// Keyed is true if each key of the input is one row of the store. Then a record can move its row to another key,
	// and a row that stops matching the filter leaves the store.
	Keyed bool
	// Siblings are the other transfers from the same input into the same store. They are activated together.
	Siblings []*Transfer
	// Reads are the stores that lookups and subqueries read.
	Reads []*store.Store

	// Identity is the fields by which a partial record finds its earlier ones, and Needs are those that have to be
	// filled in from them because something reads them.
	Identity, Needs record.Fields
}

// Expression is SQL over the table package.
type Expression struct {
	Written  project.Text
	SQL      string // in parentheses, and with the lookups' fields renamed
	Type     record.Type
	Operands []Operand
	// Varies names what can make the same record give another value later: a lookup, a store or the clock.
	Varies string
}

// Operand is a value that an expression reads.
type Operand struct {
	Name   string // as written, such as amount or fx.rate
	Type   record.Type
	Field  *record.Field // of the input
	Result *record.Field // of the store, where a check reads what a rule computed
	Lookup *Lookup
}

// Fields are the fields of the input that the expression reads.
func (e *Expression) Fields() (fields record.Fields) {
	for _, operand := range e.Operands {
		if operand.Field != nil {
			fields = append(fields, *operand.Field)
		}
	}
	return fields
}

// Reads reports whether the expression reads the operand with this name.
func (e *Expression) Reads(name string) bool {
	return slices.ContainsFunc(e.Operands, func(o Operand) bool { return o.Name == name })
}

// Uses reports whether the expression depends on a lookup, also by way of another's key.
func (e *Expression) Uses(lookup *Lookup) bool {
	return slices.ContainsFunc(e.Operands, func(o Operand) bool {
		return o.Lookup == lookup || o.Lookup != nil && slices.ContainsFunc(o.Lookup.Key, func(key *Expression) bool {
			return key.Uses(lookup)
		})
	})
}

// Lookup joins a row of a store to each record.
type Lookup struct {
	Name          string
	Store         *store.Store
	Key           []*Expression // one for each field of the store's key
	Day           *Expression
	IgnoreMissing bool
}

// Query is a transfer's sql.
type Query struct {
	Expression
	Columns []warehouse.Column
}

// Rule gives one field of the store its value.
type Rule struct {
	*Expression
	Field       record.Field
	Aggregation project.Aggregation
	// Copies is the input's field, if the rule does nothing but take it over.
	Copies *record.Field
	// Exact is true where fields map by name. Nobody asked for rounding there, so a value has to fit as it is.
	Exact bool
	// Fallback is the input's field that gives a key field its value where the transfer's sql gives no row.
	Fallback *record.Field
}

// Check is a condition on the records, with the rules' results in place of the fields of the same name.
type Check struct {
	*Expression
	Name string
	Warn bool
}

// View is a query over stores and other views.
type View struct {
	Name    string
	Query   string
	Columns []warehouse.Column
	Uses    []warehouse.Relation

	written project.Text
}

// Stack is the transfer's error stack.
func (t *Transfer) Stack() errorstack.Stack {
	return errorstack.Stack{Transfer: t.ID, Schema: t.From.Schema}
}

// Leaves reports whether a record that does not pass takes its row out of the store.
func (t *Transfer) Leaves() bool { return t.Keyed && (t.Filter != nil || t.SQL != nil) }

// Shares reports whether rows pass between this transfer and its siblings as their filters match.
func (t *Transfer) Shares() bool {
	return len(t.Siblings) > 0 && (t.Leaves() || slices.ContainsFunc(t.Siblings, (*Transfer).Leaves))
}

// Sums reports whether the transfer adds up any field.
func (t *Transfer) Sums() bool {
	return slices.ContainsFunc(t.Rules, func(r Rule) bool { return r.Aggregation == project.Sum })
}

// Subtracts reports whether old images take something away from the store.
func (t *Transfer) Subtracts() bool { return t.To.IsAggregate() || t.Sums() }

// Rule finds the rule for a field of the store, or gives nil.
func (t *Transfer) Rule(field record.Field) *Rule {
	if i := slices.IndexFunc(t.Rules, func(r Rule) bool { return r.Field.ID == field.ID }); i >= 0 {
		return &t.Rules[i]
	}
	return nil
}

// Source finds a source by name.
func (p *Plan) Source(name string) (*Source, error) {
	return find("source", name, p.Sources, func(s *Source) string { return s.Name })
}

// Store finds a store by name.
func (p *Plan) Store(name string) (*store.Store, error) {
	return find("store", name, p.Stores, func(s *store.Store) string { return s.Name })
}

// Transfer finds a transfer by name.
func (p *Plan) Transfer(name string) (*Transfer, error) {
	return find("transfer", name, p.Transfers, func(t *Transfer) string { return t.Name })
}

func find[T any](what, name string, all []*T, nameOf func(*T) string) (*T, error) {
	if i := slices.IndexFunc(all, func(one *T) bool { return nameOf(one) == name }); i >= 0 {
		return all[i], nil
	}
	return nil, problem.Unknown(what, name, mapped(all, nameOf))
}

func mapped[T, U any](all []T, convert func(T) U) []U {
	converted := make([]U, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

// From lists the transfers that read the source or store with this name.
func (p *Plan) From(name string) []*Transfer {
	return where(p.Transfers, func(t *Transfer) bool { return t.From.Name == name })
}

// Into lists the transfers that write a store.
func (p *Plan) Into(target *store.Store) []*Transfer {
	return where(p.Transfers, func(t *Transfer) bool { return t.To == target })
}

// Declares reports whether some field reads what records have at a path.
func (s *Source) Declares(path string) bool {
	return slices.ContainsFunc(s.Spec.Fields, func(f project.Field) bool {
		return equalNames(f.From, path) || strings.HasPrefix(strings.ToLower(f.From), strings.ToLower(path)+".")
	})
}

// Conform gives a staged package's records under the source's current schema.
func (s *Source) Conform(staged staging.Contents) (record.Batch, error) {
	if staged.Schema.Version == s.Schema.Version {
		return staged.Batch, nil
	}
	records := record.NewBuilder(s.Schema.Columns())
	for row := range staged.Batch.Len() {
		if err := s.Layout.Reconvert(records, staged.Schema, staged.Batch.Row(row), nil); err != nil {
			return record.Batch{}, err
		}
	}
	return records.Batch(), nil
}
