package pgwire

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"freshet/internal/pgwire/catalog"
	"freshet/internal/pgwire/rewrite"
	"freshet/internal/query"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// route adapts a query to the session and the plan as they are now, and keeps what it reads from changing during work.
func (s *session) route(ctx context.Context, sql string, values []query.Parameter, work func(context.Context, destination) error) error {
	if timeout := s.current.timeout(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimeout)
		defer cancel()
	}
	tree, err := rewrite.Parse(sqltext.Tokens(sql))
	if err != nil {
		return err
	}
	entered, leave, err := s.server.Gate.Enter(ctx, "a SQL query of "+s.grant.Name, query.Uses(sql))
	if err != nil {
		return orCause(ctx, err)
	}
	defer leave()
	to := destination{Reader: catalog.Reader{Queries: s.server.Queries(), Grant: s.grant, User: s.grant.Name, Database: s.database}}
	bound := to.Queries.Plan()
	facts := rewrite.Session{
		User: s.grant.Name, Database: s.database, Process: strconv.Itoa(int(s.process)), Setting: s.current.get,
		Version: fmt.Sprintf("PostgreSQL %s (Freshet %s)", serverVersion, s.server.Version),
	}
	tree = tree.Apply(facts.Unqualify, facts.Facts)
	switch {
	case catalog.Concerns(tree, func(name string) bool { return to.Queries.MayRead(s.grant, warehouse.Relation{Name: name}) }):
		to.catalogs, to.sql = &s.server.catalogs, catalog.Translate(tree, facts, s.current)
	case bound.Project.Warehouse == "":
		to.sql = tree.Apply(rewrite.ForDuckDB, rewrite.Numerics(texts(values))).String()
	default:
		to.sql = tree.String()
	}
	if zone := s.current.zone(); zone.String() != bound.Project.Timezone.String() {
		entered = warehouse.InZone(entered, zone)
	}
	return orCause(entered, work(entered, to))
}

// texts has each parameter's first value.
func texts(parameters []query.Parameter) []string {
	all := make([]string, len(parameters))
	for i, parameter := range parameters {
		if len(parameter.Values) > 0 {
			all[i] = parameter.Values[0].Text
		}
	}
	return all
}

// destination is the warehouse, or else the catalogue, and a query in its dialect.
type destination struct {
	catalog.Reader
	catalogs *catalog.Catalogs // nil for the warehouse
	sql      string
}

func (d destination) prepare(ctx context.Context, parameters []query.Parameter) (columns []query.Column, err error) {
	if asked := (query.Statement{SQL: d.sql, Parameters: parameters}); d.catalogs != nil {
		columns, err = d.catalogs.Prepare(ctx, d.Reader, asked)
	} else {
		columns, err = d.Queries.Prepare(ctx, asked)
	}
	if err == nil && len(columns) == 0 {
		err = fail("0A000", "the query has no columns")
	}
	return columns, err
}

func (d destination) run(ctx context.Context, values []query.Parameter, to query.Sink) error {
	asked := query.Statement{SQL: d.sql, Parameters: values}
	if d.catalogs != nil {
		return d.catalogs.Run(ctx, d.Reader, asked, to)
	}
	_, err := d.Queries.RunStatement(ctx, asked, time.Time{}, to)
	return err
}
