// Package query runs users' SQL: inside the sandbox, within the limits, and with the time up to which it is fresh.
package query

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/source/database"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// Service answers queries on the stores and views of a plan.
type Service struct {
	plan      *plan.Plan
	engine    warehouse.Engine
	transfers *transfer.Runner
	heardUpTo HeardUpTo
	floors    *floors
	pools     *database.Pools // of direct transfers
	bindings  Bindings
}

// New makes the service for a runner's plan.
func New(transfers *transfer.Runner, heardUpTo HeardUpTo) *Service {
	return &Service{
		plan: transfers.Plan, engine: transfers.Engine, transfers: transfers, heardUpTo: heardUpTo,
		floors: &floors{reported: map[int]time.Time{}}, pools: &database.Pools{},
	}
}

// Plan has the stores and views that the service reads.
func (s *Service) Plan() *plan.Plan { return s.plan }

// Column is a column of a result. TypeName is that of Type, or the engine's for values that are given as text.
type Column struct {
	record.Column
	TypeName string
	Native   string // as in warehouse.Column
}

// Sink takes a result. Its methods run inside the read, so they have to be quick, and must not wait for a client.
type Sink interface {
	Start(columns []Column) error
	Row(values []record.Value) error
}

// Summary is what is known of a result at its end.
type Summary struct {
	Rows      int64
	FreshAsOf time.Time
}

// Run runs a query, on the rows as they were at asOf unless that is the zero time, and says how fresh they are.
func (s *Service) Run(ctx context.Context, sql string, asOf time.Time, to Sink) (time.Time, error) {
	return s.RunStatement(ctx, Statement{SQL: sql}, asOf, to)
}

// RunStatement is Run for a query with parameters.
func (s *Service) RunStatement(ctx context.Context, statement Statement, asOf time.Time, to Sink) (time.Time, error) {
	summary, err := s.inTime(ctx, statement, asOf, s.plan.Project.Limits.QueryRows, to)
	return summary.FreshAsOf, err
}

// First is Run for the first rows of a result, however many it has.
func (s *Service) First(ctx context.Context, sql string, asOf time.Time, rows int64, to Sink) (time.Time, error) {
	if rows > s.plan.Project.Limits.QueryRows {
		return s.Run(ctx, sql, asOf, to)
	}
	summary, err := s.inTime(ctx, Statement{SQL: sql}, asOf, rows, to)
	if summary.Rows > rows {
		err = nil
	}
	return summary.FreshAsOf, err
}

func (s *Service) inTime(ctx context.Context, statement Statement, asOf time.Time, mostRows int64, to Sink) (Summary, error) {
	limits := s.plan.Project.Limits
	limited, cancel := context.WithTimeout(ctx, limits.QueryTime)
	defer cancel()
	summary, err := s.run(limited, statement, asOf, mostRows, to)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = problem.New(problem.Timeout, "the query took longer than %s; narrow it, export it with a format, or raise limits.query_time", limits.QueryTime)
	}
	return summary, s.explain(err)
}

// Stream is Run without the limits on rows and time. It holds only a few rows in memory.
func (s *Service) Stream(ctx context.Context, sql string, asOf time.Time, to Sink) (Summary, error) {
	summary, err := s.run(ctx, Statement{SQL: sql}, asOf, allRows, to)
	return summary, s.explain(err)
}

const allRows = math.MaxInt64

func (s *Service) explain(err error) error {
	err = s.engine.Blame(err)
	if rejected, ok := errors.AsType[*warehouse.SQLError](err); ok {
		return problem.New(problem.Invalid, "%w", rejected)
	}
	return err
}

func (s *Service) run(ctx context.Context, statement Statement, asOf time.Time, mostRows int64, to Sink) (summary Summary, err error) {
	if statement, err = s.selecting(ctx, statement); err != nil {
		return summary, err
	}
	dialect := s.engine.Dialect()
	sql := statement.Sample(dialect)
	relations, bound, err := s.bind(ctx, sql)
	if err != nil {
		return summary, err
	}
	var standIns []string
	upTo := asOf // the answer is no fresher than this
	if !asOf.IsZero() {
		standIns, err = s.asOf(ctx, sql, relations, asOf)
	} else if s.plan.DirectBehind(relations...) != nil {
		upTo = control.Now()
		standIns, err = s.standIns(ctx, relations, asOf)
	}
	if err != nil {
		return summary, err
	}
	sql, args := statement.Bound(dialect)
	columns, types, texts := AsText(dialect, bound, sql)
	if mostRows < allRows {
		texts = fmt.Sprint(texts, " limit ", mostRows+1)
	}
	var stores []*store.Store
	for _, relation := range relations {
		stores = append(stores, s.plan.StoresBehind(relation)...)
	}
	err = s.Read(ctx, func(from control.Reader, _ map[int]transfer.Position, freshness Freshness) (err error) {
		if summary.FreshAsOf, err = freshness.Of(ctx, stores...); err != nil {
			return err
		}
		if err := refusePruned(ctx, from, stores, asOf); err != nil {
			return err
		}
		if err := to.Start(statement.rename(columns)); err != nil {
			return err
		}
		return warehouse.StreamValues(ctx, from, sqltext.With(standIns, texts), types, func(values []record.Value) error {
			if summary.Rows++; summary.Rows > mostRows {
				return problem.New(problem.TooLarge, "the result has more than %d rows; add a LIMIT, export it with a format, "+
					"or raise limits.query_rows", mostRows)
			}
			return to.Row(values)
		}, args...)
	})
	if err == nil && !asOf.IsZero() && s.engine.Dialect().Distributed() { // the nodes may have been read after a pruning
		err = s.engine.Read(ctx, func(from control.Reader) error { return refusePruned(ctx, from, stores, asOf) })
	}
	summary.FreshAsOf = earliest(summary.FreshAsOf, upTo)
	return summary, err
}

// AsText wraps a query so that it gives every value as text.
func AsText(dialect warehouse.Dialect, bound []warehouse.Column, sql string) (columns []Column, types []record.Type, wrapped string) {
	var aliases, texts []string
	for i, column := range bound {
		alias := fmt.Sprint("c", i)
		value, t, name := alias, column.Type, column.Type.String()
		switch {
		case column.Nested:
			value, t, name = "to_json("+alias+")", record.Type{Kind: record.JSON}, "json"
		case t.Kind == 0:
			t, name = record.Type{Kind: record.Text}, column.Native
		case column.Native == "numeric":
			name = "decimal" // PostgreSQL does not say how many digits a computed one has
		case column.Native == "hugeint":
			t, name = record.Type{Kind: record.BigInt}, "bigint" // DuckDB's sums of integers, which are numbers like them
		}
		columns, types = append(columns, Column{record.Column{Name: column.Name, Type: t}, name, column.Native}), append(types, t)
		aliases, texts = append(aliases, alias), append(texts, dialect.Text(value, t))
	}
	const wrapper = "select %s from %s result(%s)"
	return columns, types, fmt.Sprintf(wrapper, strings.Join(texts, ", "), dialect.InOrder(sql), strings.Join(aliases, ", "))
}

// refusePruned keeps an as-of query from showing only those rows of its time that happen to be left.
func refusePruned(ctx context.Context, from control.Reader, stores []*store.Store, asOf time.Time) error {
	if asOf.IsZero() {
		return nil
	}
	states, err := store.States(ctx, from)
	for _, s := range stores {
		if since := states[s.ID].PrunedAt; asOf.Before(since) {
			return problem.New(problem.Conflict, "the history of store %q goes back only to %s; see retention.history",
				s.Name, since.Format(time.RFC3339Nano))
		}
	}
	return err
}
