package staging

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"

	"freshet/internal/control"
	"freshet/internal/project"
)

// Tables gives what the databases last said about the tables that sources read.
func (s *Staging) Tables(ctx context.Context) (project.Tables, error) {
	tables := project.Tables{}
	return tables, control.Select(s.db, "select name, definition from source_tables").Each(ctx, func(rows *sql.Rows) error {
		var name string
		var definition []byte
		var table project.Table
		if err := rows.Scan(&name, &definition); err != nil {
			return err
		}
		err := json.Unmarshal(definition, &table)
		tables[name] = table
		return err
	})
}

// KeepTables stores those that differ from what is stored.
func (s *Staging) KeepTables(ctx context.Context, tables project.Tables) error {
	stored, err := s.Tables(ctx)
	if err != nil || maps.EqualFunc(stored, tables, project.Table.Equal) {
		return err
	}
	return s.write(ctx, func(tx control.Tx) (err error) {
		for name, table := range tables {
			if err == nil && !table.Equal(stored[name]) {
				const keep = "insert into source_tables values ($1, $2) on conflict (name) do update set definition = excluded.definition"
				_, err = tx.Exec(ctx, keep, name, table.String())
			}
		}
		for name := range stored {
			if _, kept := tables[name]; err == nil && !kept {
				_, err = tx.Exec(ctx, "delete from source_tables where name = $1", name)
			}
		}
		return err
	})
}
