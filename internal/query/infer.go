package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// guesses are tried in turn on a parameter of which the engine can say nothing. Text comes first, as in PostgreSQL.
var guesses = []ParameterType{{Kind: record.Text}, {Kind: record.Decimal}, {Kind: record.Integer}, {Interval: true}}

// Infer gives each parameter that has no type the one that its place calls for. The engine binds nothing that vet has
// not let pass.
func (s Statement) Infer(ctx context.Context, engine warehouse.Engine, vet Vet) error {
	if !slices.ContainsFunc(s.Parameters, func(p Parameter) bool { return !p.known() }) {
		return nil
	}
	if _, err := vet(ctx, s.Sample(engine.Dialect())); err != nil {
		return err
	}
	lists := s.unwrapLists()
	open, types, err := s.ask(ctx, engine)
	for err == nil && len(open) > 0 {
		if len(types) != len(open) {
			return problem.New(problem.Invalid, "parameters are written $1, $2 and so on")
		}
		learned := false
		for place, i := range open {
			if types[place].Native != "" {
				s.Parameters[i].ParameterType, learned = parameterType(types[place]), true
			}
		}
		if learned {
			open, types, err = s.ask(ctx, engine)
		} else {
			open, types, err = s.guess(ctx, engine, open[0])
		}
	}
	for i := range s.Parameters {
		if p := &s.Parameters[i]; !p.known() { // it is not used
			p.Kind = record.Text
		} else if lists[i] {
			p.List = true
		}
	}
	return err
}

// unwrapLists turns `= any($1)` into `= ($1)`, from which DuckDB can infer the elements' type too.
func (s *Statement) unwrapLists() map[int]bool {
	lists, tokens := map[int]bool{}, sqltext.Tokens(s.SQL)
	var sql strings.Builder
	for at, token := range tokens {
		if at+3 < len(tokens) && slices.Contains([]string{"any", "all", "some"}, token.Name()) && tokens[at+1].Text+tokens[at+3].Text == "()" {
			if i := tokens[at+2].Parameter() - 1; 0 <= i && i < len(s.Parameters) && !s.Parameters[i].known() {
				lists[i], token.Text = true, ""
			}
		}
		sql.WriteString(token.Before + token.Text)
	}
	s.SQL = sql.String()
	return lists
}

// ask lists the parameters that are used and have no type, and what the engine infers for them.
func (s Statement) ask(ctx context.Context, engine warehouse.Engine) (open []int, types []warehouse.Column, err error) {
	places := map[int]int{}
	sql := s.replace(func(i int, p Parameter) string {
		if p.known() {
			return p.sample(engine.Dialect())
		} else if places[i] == 0 {
			open = append(open, i)
			places[i] = len(open)
		}
		return "($" + strconv.Itoa(places[i]) + ")"
	})
	if len(open) > 0 {
		types, err = engine.Parameters(ctx, sql)
	}
	return open, types, err
}

// guess is ask after giving one parameter the first type with which the query binds.
func (s Statement) guess(ctx context.Context, engine warehouse.Engine, i int) (open []int, types []warehouse.Column, err error) {
	var first error
	for _, s.Parameters[i].ParameterType = range guesses {
		if open, types, err = s.ask(ctx, engine); err == nil && len(open) == 0 {
			_, err = engine.Describe(ctx, s.Sample(engine.Dialect()))
		}
		if _, rejected := errors.AsType[*warehouse.SQLError](err); !rejected {
			return open, types, err
		}
		first = cmp.Or(first, err)
	}
	return nil, nil, first
}

// elementKinds has the engines' names for the elements of lists, where they are not the project file's.
var elementKinds = map[string]record.Kind{
	"numeric": record.Decimal, "hugeint": record.Decimal, "double precision": record.Double, "real": record.Double,
	"bytea": record.Bytes, "blob": record.Bytes, "time without time zone": record.Time,
	"timestamp without time zone": record.Timestamp, "timestamp with time zone": record.TimestampTZ,
}

func parameterType(inferred warehouse.Column) ParameterType {
	name, list := strings.CutSuffix(inferred.Native, "[]")
	if name == "interval" {
		return ParameterType{Interval: true, List: list}
	}
	named, _ := record.ParseType(name) // any other type is cast from text
	return ParameterType{Kind: cmp.Or(inferred.Type.Kind, elementKinds[name], named.Kind, record.Text), List: list}
}
