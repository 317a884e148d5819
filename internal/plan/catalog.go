package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Catalog is the definitions under which the existing data was written. The zero Catalog is that of a new project.
type Catalog struct {
	secret     []byte
	hashSample string
	schemas    map[string][]record.Schema
	stores     []stored[store.Store]
	transfers  []stored[transferDefinition]
	views      []viewDefinition
	foreign    []string   // the names of what others have created beside the views
	revisions  []Revision // the latest of each object
	dropping   []Drop     // they are gone from the rest of the catalog, and Install removes their data
}

// stored is the latest version of an object's definition.
type stored[T any] struct {
	id, version int
	name, text  string
	definition  T
	fate        fate
}

// viewDefinition is a view in the warehouse. Only its text is stored, which is the query without any secrets.
type viewDefinition struct{ name, text, query, owner string }

// Definition is the latest version of a store or a transfer, as the warehouse keeps it.
type Definition struct {
	Kind    string `json:"kind" enum:"store,transfer"`
	ID      int    `json:"id"`
	Version int    `json:"version"`
	Name    string `json:"name"`
	Text    string `json:"definition" doc:"JSON, in a form that may change between releases"`
	Dropped string `json:"dropped,omitempty" doc:"Not empty if the object has been dropped"`
}

func (d *Definition) targets() []any { return []any{&d.Kind, &d.ID, &d.Version, &d.Name, &d.Text} }

// Definitions reads the definitions in a warehouse.
func Definitions(ctx context.Context, engine warehouse.Engine) (all []Definition, err error) {
	const query = `select distinct on (kind, id) kind, id, version, name, definition from freshet.definitions
		order by kind, id, version desc`
	err = engine.Read(ctx, func(from control.Reader) error {
		if all, err = control.Collect(ctx, control.Select(from, query), (*Definition).targets); err != nil {
			return err
		}
		return readFates(ctx, from, all)
	})
	return all, err
}

// NewCatalog makes a catalog of a warehouse that another process has open. A plan that is bound to it cannot be run.
func NewCatalog(ctx context.Context, db *control.DB, log *staging.Staging, definitions []Definition) (c *Catalog, err error) {
	c = &Catalog{secret: db.Secret}
	if c.schemas, err = log.Schemas(ctx); err != nil {
		return nil, err
	}
	if c.stores, err = decode[store.Store](definitions, "store"); err != nil {
		return nil, err
	}
	c.transfers, err = decode[transferDefinition](definitions, "transfer")
	return c, err
}

// LoadCatalog reads the catalog of existing data, and makes sure that staging and the warehouse belong together.
func LoadCatalog(ctx context.Context, db *control.DB, log *staging.Staging, engine warehouse.Engine) (*Catalog, error) {
	definitions, err := Definitions(ctx, engine)
	if err != nil {
		return nil, err
	}
	c, err := NewCatalog(ctx, db, log, definitions)
	if err != nil {
		return nil, err
	}
	return c, engine.Read(ctx, func(from control.Reader) (err error) {
		if c.hashSample, err = store.SampleHash(ctx, from, engine.Dialect()); err != nil {
			return err
		}
		views := control.Select(from, "select name, query from freshet.views order by ordinal")
		if c.views, err = control.Collect(ctx, views, func(v *viewDefinition) []any { return []any{&v.name, &v.text} }); err != nil {
			return err
		}
		dropped, err := droppedSources(ctx, from) // another server may still be removing their data
		for _, name := range dropped {
			delete(c.schemas, name)
		}
		return cmp.Or(err, c.readForeign(ctx, from, engine.Dialect()), c.readRevisions(ctx, from), c.verifyPair(ctx, log, from))
	})
}

func decode[T any](definitions []Definition, kind string) (all []stored[T], _ error) {
	for _, d := range where(definitions, func(d Definition) bool { return d.Kind == kind }) {
		one := stored[T]{id: d.ID, version: d.Version, name: d.Name, text: d.Text, fate: fate(d.Dropped)}
		if err := json.Unmarshal([]byte(d.Text), &one.definition); err != nil {
			return nil, fmt.Errorf("the stored definition of %s %q: %w", kind, d.Name, err)
		}
		all = append(all, one)
	}
	return all, nil
}

func encode[T any](definition T) string {
	text, _ := json.Marshal(definition) // definitions hold nothing that JSON cannot
	return string(text)
}

// nextVersion is the version of a definition, given the stored one if there is any.
func nextVersion[T any](earlier *stored[T], name string, definition T) int {
	switch {
	case earlier == nil:
		return 1
	case earlier.name == name && earlier.text == encode(definition):
		return earlier.version
	default:
		return earlier.version + 1
	}
}

func first[T any](all []stored[T], matches func(stored[T]) bool) *stored[T] {
	for i := range all {
		if matches(all[i]) {
			return &all[i]
		}
	}
	return nil
}

func (c *Catalog) store(name string) *stored[store.Store] {
	return first(c.stores, func(s stored[store.Store]) bool { return s.name == name && s.fate == alive })
}

func (c *Catalog) transfer(id int) *stored[transferDefinition] {
	return first(c.transfers, func(s stored[transferDefinition]) bool { return s.id == id })
}
