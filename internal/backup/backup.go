// Package backup copies all of a project's data into a folder, and from there into a project on either engine.
//
// A backup is every table of both databases, as their catalogs list them, at one moment. So it is a state that a crash
// could have left, and whatever was under way goes on from there as it would after one. Staging's tables and the
// warehouse's share one set of names, as they do on PostgreSQL.
//
// A table is cut into parts. Each is a file with one Arrow batch, compressed with zstd. Bytes are bytes there, and all
// other values are texts that both engines cast back exactly. Indexes, views and the columns that depend on the engine
// are not copied: a restore makes them from the stored definitions.
package backup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// Databases are those of a project.
type Databases struct {
	Staging   *control.DB
	Warehouse warehouse.Engine
}

// embedded reports whether they are two. Otherwise the warehouse's connections reach all tables.
func (d Databases) embedded() bool { return !d.Staging.IsShared() }

// local are the tables that say something about one database or its processes. A backup leaves them out, and a restore
// leaves them alone. Every other table is copied.
var local = []string{
	"control_format", "warehouse_format", // the manifest has these
	"members", "duties", "questions", "touched_objects",
	"sessions", "scrubs", "scrubbing",
}

// viewsTable lists the views, which a restore makes anew in its engine's dialect.
const viewsTable = "views"

// owned matches the tables that come and go with a store or a transfer.
var owned = regexp.MustCompile(`^([a-z]+)_(\d+)(_|$)`)

// table is one that a database has.
type table struct {
	name     string
	columns  []Column
	inSQLite bool
}

func (t *table) String() string {
	if t.inSQLite {
		return sqltext.Name(t.name)
	}
	return "freshet." + sqltext.Name(t.name)
}

// These give each column's table, name and type.
const (
	sqliteColumns = `select t.name, c.name, lower(c.type) from sqlite_schema t, pragma_table_info(t.name) c
		where t.type = 'table' and substr(t.name, 1, 7) <> 'sqlite_' order by t.name, c.cid`
	warehouseColumns = `select table_name, column_name,
			case when data_type = 'numeric' then concat('decimal(', numeric_precision, ',', numeric_scale, ')') else lower(data_type) end
		from information_schema.columns join information_schema.tables using (table_catalog, table_schema, table_name)
		where table_catalog = current_database() and table_schema = 'freshet' and table_type = 'BASE TABLE'
		order by table_name, ordinal_position`
)

var typeNames = map[string]string{
	"varchar": "text", "character varying": "text", "blob": "bytes", "bytea": "bytes", "double precision": "double",
	"ubigint": "decimal(20,0)", "time without time zone": "time", "timestamp without time zone": "timestamp",
	"timestamp with time zone": "timestamptz",
}

// listTables gives those of one database that are not local.
func listTables(ctx context.Context, from control.Reader, inSQLite bool) (tables []*table, _ error) {
	type row struct{ table, column, native string }
	query := warehouseColumns
	if inSQLite {
		query = sqliteColumns
	}
	rows, err := control.Collect(ctx, control.Select(from, query), func(r *row) []any { return []any{&r.table, &r.column, &r.native} })
	for _, r := range rows {
		if slices.Contains(local, r.table) {
			continue
		} else if len(tables) == 0 || tables[len(tables)-1].name != r.table {
			tables = append(tables, &table{name: r.table, inSQLite: inSQLite})
		}
		name, renamed := typeNames[r.native]
		if !renamed {
			name = r.native
		}
		parsed, err := record.ParseType(name)
		if err != nil {
			return nil, fmt.Errorf("column %s of table %s has the type %s, which Freshet does not use; move that table to another schema",
				r.column, r.table, r.native)
		}
		t := tables[len(tables)-1]
		t.columns = append(t.columns, Column{r.column, parsed})
	}
	return tables, err
}

// tables lists those of both databases.
func (d Databases) tables(ctx context.Context) (all []*table, err error) {
	err = d.Warehouse.Read(ctx, func(from control.Reader) (err error) {
		all, err = listTables(ctx, from, false)
		return err
	})
	if err != nil || !d.embedded() {
		return all, err
	}
	staged, err := listTables(ctx, d.Staging, true)
	return append(all, staged...), err
}

func (d Databases) formats(ctx context.Context) (f Formats, _ error) {
	if err := control.Select(d.Staging, "select max(version) from control_format").Into(ctx, &f.Staging); err != nil {
		return f, err
	}
	err := d.Warehouse.Read(ctx, func(from control.Reader) error {
		return control.Select(from, "select max(version) from freshet.warehouse_format").Into(ctx, &f.Warehouse)
	})
	return f, err
}

func nameList(columns []Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = sqltext.Name(column.Name)
	}
	return strings.Join(names, ", ")
}
