// Package plan binds a project to real fields and SQL. The result is an immutable graph of sources, transfers, stores
// and views, with the ids and versions under which their data is kept.
package plan

import (
	"slices"
	"strings"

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
	outdated      map[*store.Store]store.Outdated
}

// Source is a source with its current schema.
type Source struct {
	staging.Source
	Spec   *project.Source
	Layout *format.Layout
}

// StreamOf names the stream of a connection's cdc sources. Any other source is a stream of its own name.
func StreamOf(connection string) string { return project.ConnectionKind + "/" + connection }

// Streams gives the sources by their stream.
func (p *Plan) Streams() map[string][]*Source {
	streams := map[string][]*Source{}
	for _, source := range p.Sources {
		streams[source.Stream] = append(streams[source.Stream], source)
	}
	return streams
}

// Input is what a transfer reads: a source, a store or a view.
type Input struct {
	Name   string
	Source *Source
	Store  *store.Store
	View   *View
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

// View is a query over stores and other views.
type View struct {
	Name    string
	Query   string
	Columns []warehouse.Column
	Uses    []warehouse.Relation
	Direct  *Direct // nil unless it reads a database

	written project.Text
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
	if view := p.Direct(name); view != nil {
		return nil, problem.New(problem.NotFound, "transfer %q is direct, and has no runs or records; query its view, %s", name, view.Name)
	}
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

// RealtimeFrom is From for the transfers that run in real time.
func (p *Plan) RealtimeFrom(name string) []*Transfer {
	return where(p.From(name), (*Transfer).IsRealtime)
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
		if staged.Batch.IsBlank(row) {
			records.CopyBlank(staged.Batch, row)
		} else if err := s.Layout.Reconvert(records, staged.Schema, staged.Batch.Row(row), nil); err != nil {
			return record.Batch{}, err
		}
	}
	return records.Batch(), nil
}
