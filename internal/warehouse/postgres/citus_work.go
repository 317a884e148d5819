package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Citus cannot distribute a temporary table, and takes too long to distribute one for each activation. So a store keeps
// an unlogged table for each shape of work table that it has needed. Its writers take turns, and leave them empty.

// mostDeadRows is how many deleted rows a work table gathers before it is truncated, which makes new files for each shard.
const mostDeadRows = 5000

const (
	describeWork = `select colocationid, (
			select string_agg(quote_ident(name) || ' ' || format_type(type, modifier), ', ' order by place)
			from unnest($2::text[], $3::oid[], $4::integer[]) with ordinality c (name, type, modifier, place))
		from pg_dist_partition where logicalrelid = $1::regclass`

	createWork = `create unlogged table %s (%s) with (autovacuum_enabled = false);
		select create_distributed_table('%[1]s', '%[3]s', colocate_with := '%[4]s')`

	// workTables lists each with the stored table that it is beside.
	workTables = `select 'freshet_citus.' || relname as name, 'freshet.' || split_part(relname, '__', 1) as stored
		from pg_class where relnamespace = 'freshet_citus'::regnamespace and relkind = 'r' and relpersistence = 'u'`

	// These are beside a table that this transaction has dropped or changed.
	staleWorkTables = `select name from (` + workTables + `) w
		where not exists (select from pg_class where oid = to_regclass(stored) and age(xmin) > 0)`
)

func (t *clusterTx) ComputeBeside(ctx context.Context, table, query, stored, column string) (int64, error) {
	if err := t.reader.before(ctx, true); err != nil {
		return 0, err
	}
	query, t.written = t.adapted(query), true
	name, err := t.workTable(ctx, table, query, stored, column)
	if err == nil {
		err = t.empty(ctx, name)
	}
	if err != nil {
		return 0, err
	}
	// An expression of the user's has no part in this, so there is no error for the transaction to outlive.
	results, err := t.pipeline(ctx, "insert into "+name+" "+query)
	if err == nil {
		_, err = t.Exec(ctx, "analyze "+name)
	}
	if err != nil {
		return 0, err
	}
	t.beside[table], t.filled[name] = name, results[0].CommandTag.RowsAffected()
	return t.filled[name], nil
}

// workTable names the table for the result of a query, and creates it if there is none.
func (t *clusterTx) workTable(ctx context.Context, table, query, stored, column string) (string, error) {
	described, err := t.parse(ctx, query)
	if err != nil {
		return "", err
	}
	fields := described.Fields
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	types, modifiers := typesOf(fields)
	var colocation int
	var columns string
	if err := control.Select(t.session, describeWork, stored, names, types, modifiers).Into(ctx, &colocation, &columns); err != nil {
		return "", fmt.Errorf("finding the shards of %s: %w", stored, err)
	}
	shape := sha256.Sum256(fmt.Append(nil, colocation, columns))
	name := fmt.Sprintf("%s.%s_%s_%x", clusterSchema, strings.TrimPrefix(stored, "freshet."), table, shape[:6])
	var exists bool
	if err := control.Select(t.session, "select to_regclass($1) is not null", name).Into(ctx, &exists); err != nil || exists {
		return name, err
	}
	t.reader.cluster.addDead(name, 0)
	_, err = t.session.Exec(ctx, fmt.Sprintf(createWork, name, columns, column, stored))
	return name, err
}

// addDead counts deleted rows, and reports whether it is time to truncate. After a start the count is not known.
func (c *cluster) addDead(name string, rows int64) (truncate bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	dead, known := c.dead[name]
	if c.dead[name] = dead + rows; known && c.dead[name] <= mostDeadRows {
		return false
	}
	c.dead[name] = 0
	return true
}

func (t *clusterTx) empty(ctx context.Context, name string) error {
	rows := t.filled[name]
	if delete(t.filled, name); rows == 0 {
		return nil
	}
	statement := "delete from "
	if t.reader.cluster.addDead(name, rows) {
		statement = "truncate "
	}
	_, err := t.session.Exec(ctx, statement+name)
	return err
}

// tidy comes before the commit.
func (t *clusterTx) tidy(ctx context.Context, defines bool) error {
	for _, name := range slices.Sorted(maps.Keys(t.filled)) {
		if err := t.empty(ctx, name); err != nil {
			return err
		}
	}
	if !defines {
		return nil
	}
	return dropWork(ctx, t.session, staleWorkTables)
}

// scrubWork drops the work tables that are beside some stored ones, since their files and statistics have old values.
func (e *Engine) scrubWork(ctx context.Context, stored []string) error {
	return e.Define(ctx, func(tx warehouse.Tx) error {
		return dropWork(ctx, tx, "select name from ("+workTables+") w where stored = any($1::text[])", stored)
	})
}

// dropWork drops the tables that a query names.
func dropWork(ctx context.Context, tx control.Tx, query string, args ...any) error {
	names, err := collectNames(ctx, control.Select(tx, query, args...))
	if err == nil && len(names) > 0 {
		_, err = tx.Exec(ctx, "drop table "+strings.Join(names, ", "))
	}
	return err
}

func collectNames(ctx context.Context, query control.Statement) ([]string, error) {
	return control.Collect(ctx, query, func(name *string) []any { return []any{name} })
}
