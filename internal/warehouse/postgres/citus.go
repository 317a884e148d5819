package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// cluster is what the engine adds on Citus. The tables of stores and transfers are on the workers, and so are the work
// tables of an activation (citus_work.go). Positions, requests and journals are on the coordinator, and one two-phase
// commit covers both (citus_commit.go). citus_statement.go has the ways around what Citus does not plan.
type cluster struct {
	settings string  // the statements that follow each begin
	watchers *sql.DB // for citus_commit.go, which must not wait for a connection that a transaction holds

	mutex sync.Mutex
	dead  map[string]int64 // by work table: the rows that this process has deleted since it last truncated it
}

// clusterSchema has the engine's own tables. None holds anything that a backup needs.
const clusterSchema = "freshet_citus"

const (
	// A warehouse that was made before the extension stays on one node.
	isCluster = `select to_regnamespace('` + clusterSchema + `') is not null
		or exists (select from pg_extension where extname = 'citus') and to_regclass('freshet.warehouse_format') is null`

	createCluster = `create schema if not exists freshet_citus;
		create table if not exists freshet_citus.commits (id bigint primary key);
		create table if not exists freshet_citus.two_shards (id integer);
		select create_distributed_table('freshet_citus.two_shards', 'id', shard_count := 2)
		where not exists (select from pg_dist_partition where logicalrelid = 'freshet_citus.two_shards'::regclass)`

	// The workers' sessions get only what is set locally. The parts of a repartitioned join would run without that, and
	// outside the transaction. Near in package store has a cheaper way than sending whole outer joins to the workers.
	clusterSettings = `set local citus.propagate_set_commands = 'local';
		set local citus.enable_repartition_joins = off;
		set local citus.max_intermediate_result_size = -1;
		select set_config(name, 'off', true) from (values ('citus.enable_recurring_outer_join_pushdown')) v (name)
		where current_setting(name, true) is not null`
)

// onWorkers matches the names of the tables that are distributed.
var onWorkers = regexp.MustCompile(`\bfreshet\."?(store|stack|transfer|recalled)_\d|\bfreshet_citus\.`)

func citusDialect() warehouse.Dialect {
	const known = "exists (select from pg_dist_partition where logicalrelid = '%[1]s'::regclass)"
	d := dialect
	d.RowID, d.AmongRows = "_opened", "" // a ctid differs between the copies of a table, and repeats between its shards
	d.Distribution = warehouse.Distribution{
		ByColumn: "select create_distributed_table('%s', '%s') where not " + known,
		ToAll:    "select create_reference_table('%s') where not " + known,
		ToOne:    "select undistribute_table('%s') where " + known,
		ShardOf:  "hash_record(row(%s))",
		Merged:   "(with _merged as materialized %s select * from _merged)",
		Fenced:   "select * from %s fenced order by cast(0 as integer)", // which sorts nothing; see misplanned
	}
	return d
}

// joinCluster makes the engine a distributed one, if the database is on Citus.
func (e *Engine) joinCluster(ctx context.Context, config *pgx.ConnConfig, zone *time.Location) error {
	var found, prepared bool
	err := e.writers.QueryRowContext(ctx, isCluster+", to_regclass('freshet_citus.two_shards') is not null").Scan(&found, &prepared)
	if err == nil && found && !prepared {
		err = e.Define(ctx, func(tx warehouse.Tx) error {
			_, err := tx.Exec(ctx, createCluster)
			return err
		})
	}
	if err != nil || !found {
		return err
	}
	settings := clusterSettings + "; set local client_min_messages = warning; set local jit = off"
	for name, value := range sessionSettings(zone) {
		if name != "search_path" && name != "temp_buffers" {
			settings += fmt.Sprintf("; set local %s = %s", name, sqltext.String(value))
		}
	}
	e.cluster = &cluster{settings: settings, watchers: control.PostgresPool(config, 4), dead: map[string]int64{}}
	e.dialect = citusDialect()
	return nil
}

// explainWorker makes a problem of the coordinator's failure to reach a worker, so that it is tried until it is back.
func explainWorker(err error) error {
	const connectionFailure = "08006"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || failure.Code != connectionFailure || problem.KindOf(err) != problem.Internal {
		return err
	}
	return problem.New(problem.Unavailable, "a Citus worker cannot be reached; see that all are running: %w", err)
}

// clusterTx is a write transaction on Citus.
type clusterTx struct {
	*transaction
	reader  *clusterReader
	beside  map[string]string // by work table: the distributed one that stands for it
	filled  map[string]int64  // the rows in each of those
	written bool              // on the workers
}

// write runs work, and commits.
func (c *cluster) write(ctx context.Context, local *transaction, defines bool, work func(warehouse.Tx) error) error {
	t := &clusterTx{
		transaction: local, reader: &clusterReader{session: local.session, cluster: c, moving: true},
		beside: map[string]string{}, filled: map[string]int64{}, written: defines,
	}
	begin := c.settings
	if defines { // views and tables that depend on each other have to reach a worker through one connection
		begin += "; set local citus.multi_shard_modify_mode = sequential"
	}
	_, err := local.Exec(ctx, begin)
	if err == nil {
		err = work(t)
	}
	if err == nil {
		err = t.tidy(ctx, defines)
	}
	if err != nil {
		return err
	} else if !t.written {
		return t.commit(ctx)
	}
	return c.commit(ctx, t.session)
}

func (t *clusterTx) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.reader.Query(ctx, t.adapted(query), args...)
}

func (t *clusterTx) Exec(ctx context.Context, script string, args ...any) (rows int64, err error) {
	// Citus would send the whole text to the workers for each change of a table in it.
	for _, statement := range sqltext.Statements(script) {
		if skip, err := t.cannotAnalyze(ctx, statement); err != nil {
			return 0, err
		} else if skip {
			continue
		}
		statement = t.adapted(statement)
		distributed := onWorkers.MatchString(statement)
		if err := t.reader.before(ctx, distributed); err != nil {
			return 0, err
		}
		t.written = t.written || distributed
		if rows, err = t.transaction.Exec(ctx, statement, args...); err != nil {
			return 0, err
		}
	}
	return rows, nil
}

func (t *clusterTx) CopyInto(ctx context.Context, table string, batch record.Batch) (int64, error) {
	t.written = true
	return t.transaction.CopyInto(ctx, table, batch)
}

func (t *clusterTx) Compute(ctx context.Context, table, query string) (int64, error) {
	defer delete(t.beside, table)
	return t.collect(ctx, t.transaction.Compute, table, query)
}

func (t *clusterTx) Extend(ctx context.Context, table, query string) (int64, error) {
	return t.collect(ctx, t.transaction.Extend, table, query)
}

func (t *clusterTx) Drop(ctx context.Context, table string) error {
	delete(t.beside, table)
	return t.transaction.Drop(ctx, table)
}

// collect fills a work table on the coordinator. The query may read stores through their views.
func (t *clusterTx) collect(ctx context.Context, fill func(_ context.Context, table, query string) (int64, error), table, query string) (rows int64, _ error) {
	if err := t.reader.before(ctx, true); err != nil {
		return 0, err
	}
	err := t.orGathered(ctx, t.adapted(query), func(query string) (err error) {
		rows, err = fill(ctx, table, query)
		return err
	})
	return rows, err
}
