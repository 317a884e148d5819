package postgres

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Inspect implements warehouse.Engine. PostgreSQL analyses the query as a view, which is never run and is rolled back.
// The view's stored tree has every relation, function and type, resolved just as they will be when the query runs.
func (e *Engine) Inspect(ctx context.Context, query string) ([]warehouse.Relation, error) {
	if relations, ok := e.inspected.get(query); ok {
		return relations, nil
	}
	var relations []warehouse.Relation
	err := within(ctx, e.readers, "begin", func(s session) error {
		tree, err := s.analyse(ctx, query)
		if err == nil {
			relations, err = s.judge(ctx, tree)
		}
		return err
	})
	if err != nil {
		return nil, blame(err)
	}
	e.inspected.put(query, relations)
	return relations, nil
}

func (s session) analyse(ctx context.Context, query string) (tree string, err error) {
	// Text that parses alone cannot close the parenthesis that is put around it below.
	if _, err := s.parse(ctx, query); err != nil {
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Routine == "exec_parse_message" {
			return "", warehouse.ErrNotOneSelect
		}
		return "", err
	}
	results, err := s.pipeline(ctx, "create temp view inspected as select 1 from "+warehouse.Subquery(query)+" q",
		"select ev_action from pg_rewrite where ev_class = 'pg_temp.inspected'::regclass")
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && (failure.Code == "42601" || failure.Code == "0A000") {
		return "", warehouse.ErrNotOneSelect // a valid statement, but none that can be a subquery
	}
	if err != nil {
		return "", err
	}
	return string(results[1].Rows[0][0]), nil
}

// A name in the tree has its spaces escaped, and a constant is a list of bytes, so neither can hide one of these.
var (
	relationIDs = regexp.MustCompile(`:relid (\d+)`)
	functionIDs = regexp.MustCompile(`:(?:funcid|opfuncid|aggfnoid|winfnoid) (\d+)`)
	typeIDs     = regexp.MustCompile(`:\w*type(?:id|s)? (?:\(o )?(\d+(?: \d+)*)`)
)

// identifiers gives what a pattern finds in the tree, as an array constant.
func identifiers(pattern *regexp.Regexp, tree string) string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(tree, -1) {
		found = append(found, strings.Fields(match[1])...)
	}
	slices.Sort(found)
	return "{" + strings.Join(slices.Compact(found), ",") + "}"
}

func (s session) judge(ctx context.Context, tree string) (relations []warehouse.Relation, err error) {
	if strings.Contains(tree, "{ROWMARKCLAUSE ") {
		return nil, warehouse.Refuse("FOR UPDATE or FOR SHARE")
	}
	named := control.Select(s, judgeNames, identifiers(relationIDs, tree), identifiers(functionIDs, tree),
		identifiers(typeIDs, tree), harmlessFunctions)
	err = named.Each(ctx, func(rows *sql.Rows) error {
		var kind string
		var object warehouse.Relation
		if err := rows.Scan(&kind, &object.Schema, &object.Name); err != nil {
			return err
		}
		if kind != "relation" {
			return warehouse.Refuse("the " + kind + " " + object.Name)
		}
		relations = append(relations, object)
		return nil
	})
	return warehouse.Distinct(relations), err
}

// inspections remembers the queries that passed, because each inspection writes to PostgreSQL's catalog.
type inspections struct {
	mutex     sync.Mutex
	relations map[string][]warehouse.Relation
	size      int // of the queries
}

func (c *inspections) get(query string) ([]warehouse.Relation, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	relations, ok := c.relations[query]
	return slices.Clone(relations), ok
}

func (c *inspections) put(query string, relations []warehouse.Relation) {
	const mostQueries, mostBytes = 4096, 4 << 20
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.relations == nil || len(c.relations) >= mostQueries || c.size > mostBytes {
		c.relations, c.size = map[string][]warehouse.Relation{}, 0
	}
	c.relations[query] = slices.Clone(relations)
	c.size += len(query)
}

func (c *inspections) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.relations = nil
}
