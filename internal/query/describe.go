package query

import (
	"context"
	"regexp"
	"strings"

	"freshet/internal/lifecycle"
	"freshet/internal/problem"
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
	relations, columns, err := s.bindings.Of(ctx, s.engine, sql, s.vet)
	if err == nil {
		err = s.holdToScope(ctx, relations) // another token may have asked first
	}
	return relations, columns, err
}

func (s *Service) vet(ctx context.Context, sql string) ([]warehouse.Relation, error) {
	relations, err := s.plan.Vet(ctx, s.engine, sql)
	if err != nil {
		return nil, s.withinScope(ctx, sql, err)
	}
	return relations, s.holdToScope(ctx, relations)
}

// selecting gives the SELECT that answers a statement.
func (s *Service) selecting(ctx context.Context, statement Statement) (_ Statement, err error) {
	if statement.SQL = sqltext.Trim(statement.SQL); statement.SQL == "" {
		return statement, problem.New(problem.Invalid, "the query is empty")
	}
	if query, ok := described(statement.SQL); ok {
		statement.SQL, err = s.description(ctx, Statement{query, statement.Parameters}.Sample(s.engine.Dialect()))
	}
	return statement, err
}

// Prepare holds a statement to the sandbox without running it. It fills in the types that its parameters lack, and
// gives the columns of its result.
func (s *Service) Prepare(ctx context.Context, statement Statement) ([]Column, error) {
	err := statement.Infer(ctx, s.engine, s.vet)
	if err == nil {
		statement, err = s.selecting(ctx, statement)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	_, bound, err := s.bind(ctx, statement.Sample(s.engine.Dialect()))
	columns, _, _ := AsText(s.engine.Dialect(), bound, "")
	return statement.rename(columns), s.explain(err)
}

// Uses says what must not change while a query runs. It takes every name in it for a store or view.
func Uses(sql string) (uses []lifecycle.Object) {
	for _, reference := range sqltext.References(sql) {
		for _, part := range reference.Parts {
			uses = append(uses, lifecycle.Relation(part))
		}
	}
	return uses
}

// description is a query that lists the columns of another.
func (s *Service) description(ctx context.Context, sql string) (string, error) {
	_, bound, err := s.bind(ctx, sql)
	columns, _, _ := AsText(s.engine.Dialect(), bound, sql)
	rows := make([]string, len(columns))
	for i, column := range columns {
		name := s.engine.Dialect().Cast(sqltext.String(column.Name), record.Type{Kind: record.Text})
		rows[i] = "(" + name + ", " + sqltext.String(column.TypeName) + ")"
	}
	return "select * from (values " + strings.Join(rows, ", ") + ") described (column_name, column_type)", err
}
