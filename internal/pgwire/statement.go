package pgwire

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/pgwire/catalog"
	"freshet/internal/pgwire/rewrite"
	"freshet/internal/query"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// statement is ready to run any number of times.
type statement struct {
	parameters []uint32       // their types
	columns    []query.Column // nil if it gives no rows
	recovers   bool           // it may run in a transaction that has failed
	fetches    bool           // its rows are a cursor's, which have been counted against the limit
	size       int
	// run gives the tag that names what was done.
	run func(ctx context.Context, values []query.Parameter, to query.Sink) (tag string, err error)
}

// words are the tokens of one statement.
type words []sqltext.Token

const mostTokens = 1_000_000

// split cuts text into statements. Text that has none gives one that is empty.
func split(sql string) (statements []words, _ error) {
	if !utf8.ValidString(sql) {
		return nil, fail("22021", "the query is not UTF-8")
	}
	rest := words(sqltext.Tokens(sql))
	if len(rest) > mostTokens {
		return nil, fail("54001", "the query has more than %d words and signs; pass long lists as an array parameter", mostTokens)
	}
	for len(rest) > 0 {
		end := slices.IndexFunc(rest, func(t sqltext.Token) bool { return t.Text == ";" })
		if end < 0 {
			return append(statements, rest), nil
		} else if end > 0 {
			statements = append(statements, rest[:end])
		}
		rest = rest[end+1:]
	}
	if statements == nil {
		return []words{nil}, nil
	}
	return statements, nil
}

func (w words) String() string {
	var sql strings.Builder
	for _, token := range w {
		sql.WriteString(token.Before + token.Text)
	}
	return sql.String()
}

// prepare takes the types of those parameters that the client has declared, with 0 for the others.
func (s *session) prepare(ctx context.Context, text words, declared []uint32) (*statement, error) {
	if s.status == failed && !text.recovers() {
		return nil, errAborted
	}
	prepared, err := s.command(ctx, text, declared)
	if prepared == nil && err == nil {
		return s.prepareQuery(ctx, text, declared)
	} else if err == nil {
		prepared.recovers = text.recovers()
	}
	return prepared, err
}

func (s *session) prepareQuery(ctx context.Context, text words, declared []uint32) (*statement, error) {
	count := len(declared)
	for _, token := range text {
		count = max(count, token.Parameter())
	}
	if count > math.MaxUint16 {
		return nil, fail("54023", "a query can have up to %d parameters", math.MaxUint16)
	}
	prepared, parameters := &statement{parameters: make([]uint32, count)}, make([]query.Parameter, count)
	for i, oid := range declared {
		if t, ok := typeOfParameter(oid); ok {
			prepared.parameters[i], parameters[i].ParameterType = oid, t
		} else if oid != 0 && oid != pgtype.UnknownOID {
			return nil, fail("0A000", "parameter $%d has a type (%d) that is not supported; send it as text, and cast it", i+1, oid)
		}
	}
	sql := text.String()
	err := s.route(ctx, sql, func(ctx context.Context, to destination) (err error) {
		prepared.columns, err = to.prepare(ctx, parameters)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, parameter := range parameters {
		prepared.parameters[i] = cmp.Or(prepared.parameters[i], oidOfParameter(parameter.ParameterType))
	}
	prepared.run = func(ctx context.Context, values []query.Parameter, sink query.Sink) (string, error) {
		return "SELECT", s.route(ctx, sql, func(ctx context.Context, to destination) error { return to.run(ctx, values, sink) })
	}
	return prepared, nil
}

// route adapts a query to the session and the plan as they are now, and keeps what it reads from changing during work.
func (s *session) route(ctx context.Context, sql string, work func(context.Context, destination) error) error {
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
		to.sql = tree.Apply(rewrite.ForDuckDB).String()
	default:
		to.sql = tree.String()
	}
	if zone := s.current.zone(); zone.String() != bound.Project.Timezone.String() {
		entered = warehouse.InZone(entered, zone)
	}
	return orCause(entered, work(entered, to))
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
