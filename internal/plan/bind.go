package plan

import (
	"context"
	"slices"

	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// binder binds each object when it is first needed. An object that cannot be bound is nil, and what depends on it is
// passed over in silence, so that one mistake gives one message.
type binder struct {
	ctx    context.Context
	engine warehouse.Engine
	*Plan
	mistakes project.Mistakes
	failure  error // of the engine

	sources   map[string]*Source
	stores    map[string]*store.Store
	views     map[string]*View
	drafts    map[*project.Transfer]*draft
	underWay  map[string]bool // stores and views that are being bound
	lastStore int
}

// Bind checks a project's references and SQL, and how it differs from the catalog. It changes nothing. What is wrong
// comes all at once, as project.Mistakes.
func Bind(ctx context.Context, spec *project.Project, engine warehouse.Engine, catalog *Catalog) (*Plan, error) {
	b := &binder{
		ctx: ctx, engine: engine, Plan: &Plan{Project: spec, catalog: catalog, storeVersions: map[*store.Store]int{},
			outdated: map[*store.Store]store.Outdated{}},
		sources: map[string]*Source{}, stores: map[string]*store.Store{}, views: map[string]*View{},
		drafts: map[*project.Transfer]*draft{}, underWay: map[string]bool{}, lastStore: len(catalog.stores),
	}
	for _, source := range spec.Sources {
		b.bindSource(source)
	}
	b.refuseCycles()
	b.refuseTakenNames()
	b.refuseForeignNames()
	for _, spec := range spec.Stores {
		b.store(spec.Name)
	}
	for _, spec := range spec.Transfers {
		if bound := b.bindTransfer(spec); bound != nil {
			b.Transfers = append(b.Transfers, bound)
		}
	}
	for _, spec := range spec.Views {
		b.view(spec.Name)
	}
	b.relateTransfers()
	b.refuseWrongNumbers()
	b.checkDaemons()
	b.checkChains()
	if len(b.mistakes) == 0 {
		b.identify()
	}
	if b.failure != nil {
		return nil, b.failure
	}
	return b.Plan, b.mistakes.Err()
}

func (b *binder) bindSource(spec *project.Source) {
	if b.sources[spec.Name] = nil; spec.Broken || !b.fits("source", spec.Object, declared(spec.Fields)) {
		return
	}
	versions := b.catalog.schemas[spec.Name]
	var known record.Fields
	for _, version := range versions {
		known = append(known, version.Fields...)
	}
	schema := record.Schema{Version: len(versions), Fields: numbered(declared(spec.Fields), known)}
	for _, name := range spec.Key {
		field, _ := schema.Fields.Find(name.Value)
		schema.Key = append(schema.Key, field)
	}
	if len(versions) == 0 || encode(schema) != encode(versions[len(versions)-1]) {
		schema.Version++
	}
	source := &Source{
		Source: staging.Source{Name: spec.Name, Stream: spec.Name, Schema: schema, Thresholds: spec.Request},
		Spec:   spec, Layout: b.layout(spec, schema),
	}
	if spec.IsCDC() {
		source.Stream = StreamOf(spec.Pull.Connection.Name)
	}
	b.sources[spec.Name], b.Sources = source, append(b.Sources, source)
}

func (b *binder) layout(spec *project.Source, schema record.Schema) *format.Layout {
	return format.NewLayout(spec, schema, format.Settings{Project: b.Project, Secret: b.catalog.secret})
}

func declared(fields []project.Field) record.Fields {
	return mapped(fields, func(f project.Field) record.Field { return record.Field{Name: f.Name, Type: f.Type} })
}

// numbered gives fields the ids that they have had before, and new ones to the rest.
func numbered(fields, known record.Fields) record.Fields {
	last := 0
	for _, field := range known {
		last = max(last, field.ID)
	}
	for i := range fields {
		if earlier, ok := known.Find(fields[i].Name); ok {
			fields[i].ID = earlier.ID
		} else {
			last++
			fields[i].ID = last
		}
	}
	return fields
}

func named[T any](all []*T, name string, object func(*T) project.Object) *T {
	if i := slices.IndexFunc(all, func(one *T) bool { return object(one).Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (b *binder) storeSpec(name string) *project.Store {
	return named(b.Project.Stores, name, func(s *project.Store) project.Object { return s.Object })
}

func (b *binder) viewSpec(name string) *project.View {
	return named(b.Project.Views, name, func(v *project.View) project.Object { return v.Object })
}

func (b *binder) storeNames() []string {
	return mapped(b.Project.Stores, func(s *project.Store) string { return s.Name })
}

func (b *binder) viewNames() []string {
	return mapped(b.Project.Views, func(v *project.View) string { return v.Name })
}

// storeFor binds the store that a setting of a transfer names.
func (b *binder) storeFor(spec *project.Transfer, setting string, name project.Text) *store.Store {
	switch {
	case b.storeSpec(name.Value) == nil:
		b.mistakes.Add(name.At, "transfer %q: %s names %q, which is not a store%s",
			spec.Name, setting, name.Value, problem.Suggest(name.Value, b.storeNames()))
		return nil
	case b.underWay[name.Value]:
		b.mistakes.Add(name.At, "transfer %q: %s reads store %q, whose fields depend on this transfer; "+
			"declare that store's fields", spec.Name, setting, name.Value)
		return nil
	default:
		return b.store(name.Value)
	}
}

// refuseCycles finds stores that feed themselves, and leaves them unbound.
func (b *binder) refuseCycles() {
	for _, transfer := range b.Project.Transfers {
		if path := b.path(transfer.To.Value, transfer.From.Value, map[string]bool{}); path != "" {
			b.mistakes.Add(transfer.From.At, "transfer %q closes a cycle, %s → %s, in which changes would go round forever; "+
				"remove one of its transfers", transfer.Name, transfer.From.Value, path)
			b.stores[transfer.To.Value] = nil
		}
	}
}

// path spells out a way along transfers from one store to another, or is empty if there is none.
func (b *binder) path(from, to string, seen map[string]bool) string {
	if from == to && b.storeSpec(to) != nil {
		return to
	}
	seen[from] = true
	for _, transfer := range b.Project.Transfers {
		if transfer.From.Value == from && !seen[transfer.To.Value] {
			if rest := b.path(transfer.To.Value, to, seen); rest != "" {
				return from + " → " + rest
			}
		}
	}
	return ""
}

// relateTransfers finds siblings, and puts writers before their readers.
func (b *binder) relateTransfers() {
	var ordered []*Transfer
	seen := map[*Transfer]bool{}
	var visit func(*Transfer)
	visit = func(t *Transfer) {
		if seen[t] {
			return
		}
		seen[t] = true
		t.Siblings = where(b.Into(t.To), func(other *Transfer) bool {
			return other != t && other.From.Name == t.From.Name && t.IsRealtime() && other.IsRealtime()
		})
		t.shares = len(t.Siblings) > 0 && (t.Leaves() || slices.ContainsFunc(t.Siblings, (*Transfer).Leaves))
		for _, together := range append([]*Transfer{t}, t.Siblings...) {
			for _, read := range append([]*store.Store{together.From.Store}, together.Reads...) {
				for _, writer := range b.Into(read) {
					visit(writer)
				}
			}
		}
		ordered = append(ordered, t)
	}
	for _, t := range b.Transfers {
		visit(t)
	}
	b.Transfers = ordered
	for _, t := range b.Transfers {
		t.findNeeds()
		t.keeps = t.SQL != nil || slices.ContainsFunc(t.Expressions(), func(e *Expression) bool {
			return e.Varies != "" || e.Written.Template != ""
		}) || len(t.Lookups) > 0
	}
}
