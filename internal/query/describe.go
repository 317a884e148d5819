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

// bind holds a query to the sandbox, and gives what it reads and what it returns.
func (s *Service) bind(ctx context.Context, sql string) ([]warehouse.Relation, []warehouse.Column, error) {
	relations, err := s.plan.Vet(ctx, s.engine, sql)
	if err != nil {
		return nil, nil, err
	}
	columns, err := s.engine.Describe(ctx, sql)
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
