package plan

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"

	"freshet/internal/control"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// readFates marks the definitions of what has been dropped.
func readFates(ctx context.Context, from control.Reader, definitions []Definition) error {
	return control.Select(from, "select kind, id, fate from freshet.drops").Each(ctx, func(rows *sql.Rows) error {
		var dropped Definition
		err := rows.Scan(&dropped.Kind, &dropped.ID, &dropped.Dropped)
		if i := slices.IndexFunc(definitions, func(d Definition) bool { return d.Kind == dropped.Kind && d.ID == dropped.ID }); i >= 0 {
			definitions[i].Dropped = dropped.Dropped
		}
		return err
	})
}

// tableNames are the patterns for the tables that one store or transfer has to itself, by its id.
var tableNames = map[string]string{
	StoreKind:    `^store_%d(_.*)?$`,
	TransferKind: `^(stack_%[1]d_.*|recalled_%[1]d|transfer_%[1]d_.*)$`,
}

// column is one of a table in the schema freshet.
type column struct{ table, name string }

func internalColumns(ctx context.Context, from control.Reader) ([]column, error) {
	const query = `select table_name, column_name from information_schema.columns
		join information_schema.tables using (table_catalog, table_schema, table_name)
		where table_catalog = current_database() and table_schema = 'freshet' and table_type = 'BASE TABLE'
			and (ordinal_position = 1 or column_name in ('source', 'store', 'transfer'))`
	return control.Collect(ctx, control.Select(from, query), func(c *column) []any { return []any{&c.table, &c.name} })
}

// deleteRows removes an object from the tables that all of its kind share. The journal belongs to the stores.
func deleteRows(columns []column, kind, value string) (script string) {
	for _, c := range columns {
		if c.name == kind && (c.table != "activations" || kind == StoreKind) {
			script += fmt.Sprintf("delete from freshet.%s where %s = %s;\n", sqltext.Name(c.table), kind, value)
		}
	}
	return script
}

// dropData removes the stores and transfers that are being dropped. Staging may be another database, so for a source it
// only records the intent: see FinishDrops.
func (c *Catalog) dropData(ctx context.Context, tx warehouse.Tx) error {
	if len(c.dropping) == 0 {
		return nil
	}
	columns, err := internalColumns(ctx, tx)
	if err != nil {
		return err
	}
	script := "delete from freshet.drops where kind <> 'source';\n"
	note := func(kind string, id int, name string, f fate) {
		if f != alive {
			script += fmt.Sprintf("insert into freshet.drops values ('%s', %d, %s, '%s');\n", kind, id, sqltext.String(name), f)
		}
	}
	for _, s := range c.stores {
		note(StoreKind, s.id, s.name, s.fate)
	}
	for _, t := range c.transfers {
		note(TransferKind, t.id, t.name, t.fate)
	}
	for _, drop := range c.dropping {
		if drop.Kind == SourceKind {
			note(SourceKind, 0, drop.Name, gone)
			continue
		}
		script += deleteRows(columns, drop.Kind, fmt.Sprint(drop.ID))
		own := regexp.MustCompile(fmt.Sprintf(tableNames[drop.Kind], drop.ID))
		for _, c := range where(columns, func(c column) bool { return own.MatchString(c.table) }) {
			script += "drop table if exists freshet." + sqltext.Name(c.table) + ";\n"
		}
	}
	_, err = tx.Exec(ctx, script)
	return err
}

// FinishDrops removes the data of the sources that have been dropped. It can be repeated, and has to succeed before
// another plan is bound.
func FinishDrops(ctx context.Context, log *staging.Staging, engine warehouse.Engine) error {
	var sources []string
	err := engine.Read(ctx, func(from control.Reader) (err error) {
		sources, err = droppedSources(ctx, from)
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range sources {
		if err := finishDrop(ctx, log, engine, name); err != nil {
			return fmt.Errorf("source %q is dropped, but removing its data failed; the next apply or start goes on with it: %w", name, err)
		}
	}
	return nil
}

func droppedSources(ctx context.Context, from control.Reader) ([]string, error) {
	query := control.Select(from, "select name from freshet.drops where kind = 'source'")
	return control.Collect(ctx, query, func(name *string) []any { return []any{name} })
}

func finishDrop(ctx context.Context, log *staging.Staging, engine warehouse.Engine, source string) error {
	if err := log.Drop(ctx, source); err != nil {
		return err
	}
	return engine.Write(ctx, nil, func(tx warehouse.Tx) error {
		columns, err := internalColumns(ctx, tx)
		if err != nil {
			return err
		}
		name := sqltext.String(source)
		_, err = tx.Exec(ctx, deleteRows(columns, SourceKind, name)+"delete from freshet.drops where kind = 'source' and name = "+name)
		return err
	})
}

// Contents is how much data an object has.
type Contents struct {
	Rows     int64 `json:"rows"`
	Versions int64 `json:"versions" doc:"Of rows, the current ones included"`
	Staged   int64 `json:"staged"`
	Stacked  int64 `json:"stacked"`
	Requests int64 `json:"requests"`
}

// Count counts the data of an object that the plan's catalog has, or had until it was dropped from there.
func (p *Plan) Count(ctx context.Context, log *staging.Staging, engine warehouse.Engine, held Holding) (c Contents, err error) {
	if held.Kind == SourceKind {
		c.Staged, c.Requests, err = log.Holds(ctx, held.Name)
		return c, err
	}
	err = engine.Read(ctx, func(from control.Reader) error {
		if held.Kind == TransferKind {
			const query = "select stacked, (select count(*) from freshet.requests where transfer = $1) from freshet.positions where transfer = $1"
			return control.Select(from, query, held.ID).Into(ctx, &c.Stacked, &c.Requests)
		}
		s := p.storedStore(held)
		state, err := s.State(ctx, from)
		if c.Rows = state.Rows; err != nil {
			return err
		}
		history := where(s.Views(), func(v store.View) bool { return v.Schema == store.HistorySchema })[0]
		return control.Select(from, "select count(*) from ("+history.Query+") h").Into(ctx, &c.Versions)
	})
	return c, err
}

func (p *Plan) storedStore(held Holding) *store.Store {
	s := first(p.catalog.stores, func(s stored[store.Store]) bool { return s.id == held.ID }).definition
	s.ID, s.Name = held.ID, held.Name
	return &s
}
