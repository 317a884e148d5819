package control

import "context"

// The queries for the tables that have a column.
const (
	sqliteTablesWith = `select t.name from sqlite_schema t, pragma_table_info(t.name) c
		where t.type = 'table' and c.name = $1`
	postgresTablesWith = `select table_name from information_schema.columns
		join information_schema.tables using (table_catalog, table_schema, table_name)
		where table_schema = 'freshet' and table_type = 'BASE TABLE' and column_name = $1`
)

// TablesWith lists the tables that have a column of this name.
func (db *DB) TablesWith(ctx context.Context, column string) ([]string, error) {
	return Collect(ctx, Select(db, db.tablesWith, column), func(name *string) []any { return []any{name} })
}
