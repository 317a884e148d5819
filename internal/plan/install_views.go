package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

func (p *Plan) viewDefinitions() []viewDefinition {
	views := []viewDefinition{}
	for _, s := range p.Stores {
		for _, view := range s.Views() {
			name := sqltext.Name(s.Name)
			if view.Schema != "" {
				name = view.Schema + "." + name
			}
			views = append(views, viewDefinition{name, view.Query, view.Query, s.Name})
		}
	}
	for _, view := range p.Views {
		views = append(views, viewDefinition{sqltext.Name(view.Name), p.catalog.storable(view.written, view.Query), view.Query, view.Name})
	}
	return views
}

func (c *Catalog) readForeign(ctx context.Context, from control.Reader, dialect warehouse.Dialect) (err error) {
	if dialect.Relations != "" {
		c.foreign, err = control.Collect(ctx, control.Select(from, dialect.Relations), func(name *string) []any { return []any{name} })
	}
	for _, view := range c.views {
		c.foreign = slices.DeleteFunc(c.foreign, func(name string) bool { return sqltext.Name(name) == view.name })
	}
	return err
}

// refuseForeignNames is for a warehouse that shares its database, perhaps with the tables that it mirrors.
func (b *binder) refuseForeignNames() {
	for _, s := range b.Project.Stores {
		if slices.Contains(b.catalog.foreign, s.Name) {
			b.mistakes.Add(s.At, "store %q: the warehouse's database has a table or view of that name; use another, which for a mirror takes a prefix", s.Name)
		}
	}
}

// reshaped has the names of the stores and views whose views in the warehouse have to be made anew. The others stay as
// they are, since on PostgreSQL dropping a view waits for every query on it.
func (p *Plan) reshaped() map[string]bool {
	existing, names := map[string]string{}, map[string]bool{}
	for _, view := range p.catalog.views {
		existing[view.name] = view.text
	}
	for _, view := range p.viewDefinitions() {
		if existing[view.name] != view.text {
			names[view.owner] = true
		}
	}
	for _, s := range p.Stores {
		if earlier := p.catalog.store(s.Name); earlier == nil || !slices.Equal(s.Stored(), earlier.definition.Stored()) ||
			s.HashSample != earlier.definition.HashSample || s.Replicated != earlier.definition.Replicated {
			names[s.Name] = true
		}
	}
	for _, view := range p.Views {
		if slices.ContainsFunc(view.Uses, func(use warehouse.Relation) bool { return names[use.Name] }) {
			names[view.Name] = true
		}
	}
	return names
}

// dropViews drops those that are left out or reshaped, and gives the names of the others.
func (p *Plan) dropViews(ctx context.Context, tx warehouse.Tx, views []viewDefinition) (kept map[string]bool, err error) {
	kept, reshaped, script := map[string]bool{}, p.reshaped(), ""
	for _, view := range views {
		kept[view.name] = !reshaped[view.owner]
	}
	for _, view := range slices.Backward(p.catalog.views) {
		if !kept[view.name] {
			script += "drop view if exists " + view.name + ";\n"
		}
	}
	_, err = tx.Exec(ctx, script+"delete from freshet.views")
	return kept, err
}

func createViews(ctx context.Context, tx warehouse.Tx, views []viewDefinition, kept map[string]bool) error {
	rows := make([]string, len(views))
	for i, view := range views {
		rows[i] = fmt.Sprintf("(%d, %s, %s)", i, sqltext.String(view.name), sqltext.String(view.text))
		if kept[view.name] {
			continue
		}
		if _, err := tx.Exec(ctx, "create view "+view.name+" as "+tx.Dialect().ViewOf(view.query)); err != nil {
			return fmt.Errorf("view %s: %w", view.name, err)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, "insert into freshet.views values "+strings.Join(rows, ", "))
	return err
}
