package query

import (
	"context"
	"regexp"
	"strings"

	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

var (
	describe     = regexp.MustCompile(`(?is)^\s*desc(?:ribe)?\s+(?:table\s+)?(.+)$`)
	relationName = regexp.MustCompile(`^(?:[\pL\pN_.]|"[^"]*")+$`)
)

// described gives the query that a DESCRIBE asks about. It is answered here because PostgreSQL lacks it, and DuckDB's
// would name types otherwise than the project file and the results do.
func described(sql string) (query string, ok bool) {
	match := describe.FindStringSubmatch(sql)
	if match == nil {
		return "", false
	} else if relationName.MatchString(match[1]) {
		return "select * from " + match[1], true
	}
	return match[1], true
}

// binding is kept for the next time, since dashboards repeat their queries and a plan never changes.
type binding struct {
	relations []warehouse.Relation
	columns   []warehouse.Column
}

const mostKept, longestKept = 256, 16 << 10

// bind holds a query to the sandbox, and gives what it reads and what it returns.
func (s *Service) bind(ctx context.Context, sql string) ([]warehouse.Relation, []warehouse.Column, error) {
	s.mutex.Lock()
	known, ok := s.bindings[sql]
	s.mutex.Unlock()
	if ok {
		return known.relations, known.columns, s.holdToScope(ctx, known.relations)
	}
	relations, err := s.plan.Vet(ctx, s.engine, sql)
	if err != nil {
		return nil, nil, s.withinScope(ctx, sql, err)
	} else if err := s.holdToScope(ctx, relations); err != nil {
		return nil, nil, err
	}
	columns, err := s.engine.Describe(ctx, sql)
	if err == nil && len(sql) <= longestKept {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if len(s.bindings) >= mostKept {
			clear(s.bindings)
		}
		s.bindings[sql] = binding{relations, columns}
	}
	return relations, columns, err
}

// description is a query that lists the columns of another.
func (s *Service) description(ctx context.Context, sql string) (string, error) {
	_, bound, err := s.bind(ctx, sql)
	columns, _, _ := s.asText(bound, sql)
	rows := make([]string, len(columns))
	for i, column := range columns {
		name := s.engine.Dialect().Cast(sqltext.String(column.Name), record.Type{Kind: record.Text})
		rows[i] = "(" + name + ", " + sqltext.String(column.TypeName) + ")"
	}
	return "select * from (values " + strings.Join(rows, ", ") + ") described (column_name, column_type)", err
}
