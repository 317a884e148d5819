package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// clusterReader runs the queries of a transaction on Citus.
type clusterReader struct {
	session
	cluster *cluster
	moving  bool // each statement sees later commits than the one before
	current bool // the workers have all that the transaction has seen of the coordinator
	saved   bool // the last query has left its savepoint
}

// staysOnCoordinator reports whether a query names internal tables, and none that is distributed. A user's names views.
func staysOnCoordinator(query string) bool {
	isInternal := func(r sqltext.Reference) bool { return len(r.Parts) > 1 && r.Parts[0] == "freshet" }
	return !onWorkers.MatchString(query) && slices.ContainsFunc(sqltext.References(query), isInternal)
}

// before comes before each statement. Those that stay on the coordinator also work while a worker is down.
func (r *clusterReader) before(ctx context.Context, distributed bool) error {
	if r.saved {
		r.saved = false
		if _, err := r.Exec(ctx, "release query"); err != nil {
			return err
		}
	}
	if !distributed || r.current {
		return nil
	}
	err := r.cluster.await(ctx)
	r.current = err == nil
	return err
}

func (r *clusterReader) Query(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	distributed := !staysOnCoordinator(query)
	if err := r.before(ctx, distributed); err != nil {
		return nil, err
	}
	if !distributed {
		r.current = r.current && !r.moving
		return r.session.Query(ctx, query, args...)
	}
	if _, err := r.Exec(ctx, "savepoint query"); err != nil {
		return nil, err
	}
	r.saved = true
	err = r.orGathered(ctx, query, func(query string) (err error) {
		if rows, err = r.session.Query(ctx, query, args...); isUnplanned(err) { //nolint:sqlclosecheck,rowserrcheck // they are the caller's
			_, failure := r.Exec(ctx, "rollback to query")
			return errors.Join(failure, err)
		}
		return err
	})
	return rows, err
}

// unplanned matches the ways in which Citus turns down a query that PostgreSQL would run.
var unplanned = regexp.MustCompile(`not supported|unsupported|only supported|cannot push ?down|cannot pushdown|repartition|` +
	`cannot (perform|plan|compute|handle)|could not run distributed|is not distributed`)

func isUnplanned(err error) bool {
	rejected, ok := errors.AsType[*warehouse.SQLError](blame(err))
	return ok && !rejected.Data && unplanned.MatchString(rejected.Message)
}

// misplanned reports whether Citus could give a wrong result for a user's query. PostgreSQL tries a plan of its own for
// each min and max over a union, and Citus takes the first for the whole query's: of a table that it has to send around
// for a join, it leaves the other columns NULL. A union in a view is kept from that by the dialect's Fenced.
func misplanned(query string) bool {
	return !onWorkers.MatchString(query) && sqltext.HasWord(query, "union") && sqltext.HasWord(query, "min", "max", "bool_and", "bool_or", "every")
}

// orGathered runs a query. If Citus cannot divide it among the workers, they send the tables and views that it names,
// and it runs on the coordinator.
func (s session) orGathered(ctx context.Context, query string, run func(query string) error) error {
	if !misplanned(query) {
		if err := run(query); !isUnplanned(err) {
			return err
		}
	}
	var names, gathered []string
	for _, reference := range sqltext.References(query) {
		names = append(names, reference.Parts[0], strings.ToLower(reference.Parts[0]))
	}
	const viewsNamed = `select relname::text from pg_class
		where relnamespace = current_schema::regnamespace and relkind = 'v' and relname = any($1::name[])`
	views, err := collectNames(ctx, control.Select(s, viewsNamed, names))
	if err != nil {
		return err
	}
	for _, view := range views {
		gathered = append(gathered, materialized(sqltext.Name(view), sqltext.Name(view)))
	}
	standIns := map[string]string{}
	query = sqltext.ReplaceQualified(query, func(schema, name string) string {
		table := schema + "." + sqltext.Name(name)
		if standIns[table] == "" && (onWorkers.MatchString(table) || schema == "changes" || schema == "history") {
			standIns[table] = fmt.Sprint("_gathered", len(standIns))
			gathered = append(gathered, materialized(standIns[table], table))
		}
		return standIns[table]
	})
	return run(sqltext.With(gathered, "select * from "+warehouse.Subquery(query)+" q")) // whose own names hide these
}

func materialized(name, table string) string {
	return fmt.Sprintf("%s as materialized (select * from %s)", name, table)
}

// withFirst puts named queries in front of one of Freshet's statements, and of those that it has.
func withFirst(named []string, statement string) string {
	if rest, ok := strings.CutPrefix(statement, "with"); ok && len(named) > 0 {
		return sqltext.With(named, ","+rest)
	}
	return sqltext.With(named, statement)
}

// cannotAnalyze reports whether a statement analyzes a table with a shard on the coordinator, as a replicated one has.
// Citus refuses that once the transaction has used the shard, so it is left to autovacuum.
func (s session) cannotAnalyze(ctx context.Context, statement string) (local bool, err error) {
	if !strings.HasPrefix(statement, "analyze ") {
		return false, nil
	}
	const query = `select exists (
		select from pg_dist_shard join pg_dist_placement using (shardid) where logicalrelid = $1::regclass and groupid = 0)`
	err = control.Select(s, query, statement[strings.LastIndex(statement, " ")+1:]).Into(ctx, &local)
	return local, err
}

// adapted gives the distributed work tables in a statement their real names. It also has those of the coordinator sent
// to the workers, where a subquery may refer to the outer row, or a replicated table may be changed by a join. For other
// joins Citus does that by itself.
func (t *clusterTx) adapted(statement string) string {
	var named []string
	needsThem := false
	statement = sqltext.ReplaceFirstNames(statement, func(name string) string {
		needsThem = needsThem || name == "exists" || name == "update" || name == "delete"
		// Without a volatile function, Citus would try to send the query in place of its rows to a replicated table.
		sent := materialized(name, workSchema+name+" where random() >= 0")
		if t.tables[name] && t.beside[name] == "" && !slices.Contains(named, sent) {
			named = append(named, sent)
		}
		return t.beside[name]
	})
	if needsThem && onWorkers.MatchString(statement) {
		return withFirst(named, statement)
	}
	return statement
}
