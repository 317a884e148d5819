package pgwire

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/query"
	"freshet/internal/sqltext"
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

// split cuts text into statements. Text that has none gives one that is empty.
func split(sql string) (statements []words, _ error) {
	if !utf8.ValidString(sql) {
		return nil, fail("22021", "the query is not UTF-8")
	}
	if sqltext.HasTooManyTokens(sql) {
		return nil, fail("54001", "the query has more than %d words and signs; pass long lists as an array parameter", sqltext.MostTokens)
	}
	rest := words(sqltext.Tokens(sql))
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
	err := s.route(ctx, sql, nil, func(ctx context.Context, to destination) (err error) {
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
		return "SELECT", s.route(ctx, sql, values, func(ctx context.Context, to destination) error { return to.run(ctx, values, sink) })
	}
	return prepared, nil
}
