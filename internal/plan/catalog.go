package plan

import (
	"context"
	"encoding/json"
	"fmt"

	"freshet/internal/control"
	"freshet/internal/project"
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
}

// stored is the latest version of an object's definition.
type stored[T any] struct {
	id, version int
	name, text  string
	definition  T
}

// transferDefinition is all that decides what a transfer does with a record.
type transferDefinition struct {
	From    string         `json:"from"`
	To      string         `json:"to"`
	Input   record.Schema  `json:"input"`
	Effect  effect         `json:"effect"`
	GroupBy []string       `json:"group_by,omitempty"`
	Errors  project.Errors `json:"errors"`
}

// effect is the part of a transfer's definition on which the rows depend.
type effect struct {
	Timezone string   `json:"timezone"`
	Filter   string   `json:"filter,omitempty"`
	Lookups  []string `json:"lookups,omitempty"`
	SQL      string   `json:"sql,omitempty"`
	Rules    []string `json:"rules"`
	Checks   []string `json:"checks,omitempty"`
}

type viewDefinition struct{ name, query string }

// LoadCatalog reads the catalog of existing data.
func LoadCatalog(ctx context.Context, db *control.DB, log *staging.Staging, engine warehouse.Engine) (*Catalog, error) {
	schemas, err := log.Schemas(ctx)
	if err != nil {
		return nil, err
	}
	c := &Catalog{secret: db.Secret, schemas: schemas}
	return c, engine.Read(ctx, func(from control.Reader) (err error) {
		if c.hashSample, err = store.SampleHash(ctx, from, engine.Dialect()); err != nil {
			return err
		}
		if c.stores, err = loadDefinitions[store.Store](ctx, from, "store"); err != nil {
			return err
		}
		if c.transfers, err = loadDefinitions[transferDefinition](ctx, from, "transfer"); err != nil {
			return err
		}
		views := control.Select(from, "select name, query from freshet.views order by ordinal")
		c.views, err = control.Collect(ctx, views, func(v *viewDefinition) []any { return []any{&v.name, &v.query} })
		return err
	})
}

func loadDefinitions[T any](ctx context.Context, from control.Reader, kind string) ([]stored[T], error) {
	const query = `select distinct on (id) id, version, name, definition from freshet.definitions
		where kind = $1 order by id, version desc`
	all, err := control.Collect(ctx, control.Select(from, query, kind), func(s *stored[T]) []any {
		return []any{&s.id, &s.version, &s.name, &s.text}
	})
	for i := range all {
		if err := json.Unmarshal([]byte(all[i].text), &all[i].definition); err != nil {
			return nil, fmt.Errorf("the stored definition of %s %q: %w", kind, all[i].name, err)
		}
	}
	return all, err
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
	return first(c.stores, func(s stored[store.Store]) bool { return s.name == name })
}

func (c *Catalog) transfer(id int) *stored[transferDefinition] {
	return first(c.transfers, func(s stored[transferDefinition]) bool { return s.id == id })
}

func (t *Transfer) definition(timezone string) transferDefinition {
	rule := func(r Rule) string {
		return fmt.Sprint(r.Field.Name, " ", r.Field.Type, " ", r.Aggregation, " ", r.SQL)
	}
	return transferDefinition{
		From: t.From.Name, To: t.To.Name, Input: t.From.Schema, GroupBy: mapped(t.Group, rule), Errors: t.Spec.Errors,
		Effect: effect{
			Timezone: timezone, Filter: t.Spec.Filter.Value, SQL: t.Spec.SQL.Value, Rules: mapped(t.Rules, rule),
			Checks: mapped(t.Checks, func(c Check) string { return fmt.Sprint(c.Name, " warn=", c.Warn, " ", c.SQL) }),
			Lookups: mapped(t.Spec.Lookups, func(l project.Lookup) string {
				key := mapped(l.Key, func(k project.LookupKey) string { return k.Field + "=" + k.SQL.Value })
				return fmt.Sprint(l.Name, " ", l.Store.Value, " ", key, " at=", l.Day.Value, " ignore=", l.IgnoreMissing)
			}),
		},
	}
}

// Grouping changes whenever the groups of the records on a transfer's error stack may have to be computed again.
func (p *Plan) Grouping(t *Transfer) string {
	definition := t.definition(p.Project.Timezone.String())
	return fmt.Sprint(definition.GroupBy, definition.Effect.Timezone)
}
