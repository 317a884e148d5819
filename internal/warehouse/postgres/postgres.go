// Package postgres is the shared engine: a PostgreSQL database that any number of processes use at once.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// Engine is a warehouse.Engine.
type Engine struct {
	writers, readers *sql.DB // apart, so that slow queries cannot keep data from coming in
	inspected        inspections
	dialect          warehouse.Dialect
	cluster          *cluster // nil unless the database is on Citus
}

var _ warehouse.Engine = (*Engine)(nil)

func sessionSettings(zone *time.Location) map[string]string {
	return map[string]string{
		// With the usual "$user" in front, a role named freshet would have the internal schema as its default.
		"search_path": "public",
		"timezone":    zone.String(), "datestyle": "ISO, YMD", "intervalstyle": "postgres", "extra_float_digits": "1",
		"temp_buffers": "128MB", "work_mem": "64MB",
		"default_statistics_target": "10", // keeps the ANALYZE of a large work table short
	}
}

// Open connects to the database at url.
func Open(ctx context.Context, url string, zone *time.Location) (*Engine, error) {
	config, err := control.PostgresConfig(url, sessionSettings(zone))
	if err != nil {
		return nil, err
	}
	// Statements embed constants and name tables that come and go, so there is no use in preparing them.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.OnNotice = noteWarning
	e := &Engine{dialect: dialect, writers: control.PostgresPool(config, 8), readers: control.PostgresPool(config, 16)}
	if err := e.joinCluster(ctx, config, zone); err != nil {
		return nil, errors.Join(control.ExplainPostgres(err), e.Close())
	}
	return e, nil
}

// Close implements warehouse.Engine.
func (e *Engine) Close() (err error) {
	if e.cluster != nil {
		err = e.cluster.watchers.Close()
	}
	return errors.Join(err, e.readers.Close(), e.writers.Close())
}

// Read implements warehouse.Engine. When ctx ends, pgx cancels the query on the server.
func (e *Engine) Read(ctx context.Context, work func(control.Reader) error) error {
	const begin = "begin isolation level repeatable read read only"
	var settings string
	if zone := warehouse.ZoneOf(ctx); zone != "" {
		settings = "; set local time zone " + sqltext.String(zone)
	}
	if e.cluster != nil {
		return within(ctx, e.readers, begin, func(s session) error { return e.cluster.read(ctx, s, e.cluster.settings+settings, work) })
	}
	return within(ctx, e.readers, begin+settings, func(s session) error { return work(s) })
}

// Scrub implements warehouse.Engine.
func (e *Engine) Scrub(ctx context.Context, tables []string) error {
	_, err := e.writers.ExecContext(ctx, control.Rewrite(tables))
	if err == nil && e.cluster != nil {
		err = e.scrubWork(ctx, tables)
	}
	return control.ExplainPostgres(err)
}

// Blame implements warehouse.Engine.
func (*Engine) Blame(err error) error { return blame(err) }

// causedByData has the classes of error that are a statement's fault.
var causedByData = map[string]bool{"21": true, "22": true, "23": true, "54": true, "P0": true,
	"0A": false, "3F": false, "42": false}

func blame(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(failure.Code) < 2 {
		return err
	}
	data, ok := causedByData[failure.Code[:2]]
	if strings.Contains(failure.Message, "requires repartitioning") { // Citus gives that no class of its own
		data, ok = false, true
	}
	if !ok {
		return err
	}
	message := failure.Message
	if strings.HasPrefix(failure.Hint, "Perhaps you meant") {
		message += ". " + failure.Hint
	}
	rejected := warehouse.NewSQLError(message, data)
	rejected.State = failure.Code
	return rejected
}

// Dialect implements warehouse.Engine.
func (e *Engine) Dialect() warehouse.Dialect { return e.dialect }

var dialect = warehouse.Dialect{
	TypeNames: map[record.Kind]string{record.Double: "double precision", record.Bytes: "bytea"},
	RowID:     "ctid",
	AmongRows: "%s = any(array(%s))", // which visits the pages in order, and is never planned as a scan
	Indexed:   true,
	// Merging equal entries would save some room, and slow each activation.
	OftenWritten: "with (deduplicate_items = off)",
	Analyze:      "analyze (skip_locked) %s",
	Relations:    "select relname::text from pg_class c join pg_namespace n on n.oid = c.relnamespace where nspname = current_schema()",

	Last:       "((array_agg(%s order by %s desc) filter (where %s))[1])",
	Same:       "(array[%s] = array[%s])", // IS NOT DISTINCT FROM can be joined on only by a nested loop
	Base64:     "replace(encode(%s, 'base64'), chr(10), '')",
	FromBase64: "decode(%s, 'base64')",
	ByteLength: "octet_length(%s)",

	MostFields:     1500, // of 1,600 columns
	MostFixedBytes: 7600, // of 8,160
}
