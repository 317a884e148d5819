package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Prepare is query.Service.Prepare for a statement that Translate has made.
func (c *Catalogs) Prepare(ctx context.Context, reader Reader, statement query.Statement) (columns []query.Column, err error) {
	err = c.use(ctx, reader, func(ctx context.Context, in *instance) error {
		if err := statement.Infer(ctx, in.engine, in.vet); err != nil {
			return err
		}
		bound, err := in.bind(ctx, statement)
		columns, _, _ = query.AsText(in.engine.Dialect(), bound, "")
		return err
	})
	return asPostgres(columns), err
}

// Run is query.Service.RunStatement for a statement that Translate has made.
func (c *Catalogs) Run(ctx context.Context, reader Reader, statement query.Statement, to query.Sink) error {
	return c.use(ctx, reader, func(ctx context.Context, in *instance) error { return in.run(ctx, statement, to) })
}

func (in *instance) run(ctx context.Context, statement query.Statement, to query.Sink) error {
	bound, err := in.bind(ctx, statement)
	if err != nil {
		return err
	}
	sql, args := statement.Bound(in.engine.Dialect())
	columns, types, texts := query.AsText(in.engine.Dialect(), bound, sql)
	if err := to.Start(asPostgres(columns)); err != nil {
		return err
	}
	return in.engine.Read(ctx, func(from control.Reader) error {
		return warehouse.StreamValues(ctx, from, texts, types, func(values []record.Value) error {
			for i, column := range columns {
				if isList(column) && values[i].Set {
					values[i].Text = arrayText(values[i].Text)
				}
			}
			return to.Row(values)
		}, args...)
	})
}

func (in *instance) bind(ctx context.Context, statement query.Statement) ([]warehouse.Column, error) {
	_, columns, err := in.bindings.Of(ctx, in.engine, statement.Sample(in.engine.Dialect()), in.vet)
	return columns, err
}

// vet is the warehouse's sandbox, with the catalogue's tables in the place of stores.
func (in *instance) vet(ctx context.Context, sql string) ([]warehouse.Relation, error) {
	named, err := in.engine.Inspect(ctx, sql)
	for _, relation := range named {
		if name := strings.TrimPrefix(relation.Schema+"."+relation.Name, "."); !relations[name] {
			return nil, problem.New(problem.Invalid, "%w %q in the catalogue, which has a part of PostgreSQL's, and cannot be joined with stores",
				plan.ErrUnknownRelation, strings.Replace(name, informationSchema, "information_schema", 1))
		}
	}
	return named, err
}

var call = regexp.MustCompile(`^"?_?(\w+?)(?:_star)?"?\(.*\)$`)

// asPostgres names a call's column after the function, and makes text of lists.
func asPostgres(columns []query.Column) []query.Column {
	for i, column := range columns {
		if match := call.FindStringSubmatch(column.Name); match != nil {
			columns[i].Name = strings.ToLower(match[1])
		}
		if isList(column) {
			columns[i].Type = record.Type{Kind: record.Text}
		}
	}
	return columns
}

func isList(column query.Column) bool { return strings.HasSuffix(column.Native, "[]") }

var plainElement = regexp.MustCompile(`^[\w.-]+$`)

// arrayText writes a JSON array as PostgreSQL writes its own.
func arrayText(list string) string {
	var elements []json.RawMessage
	_ = json.Unmarshal([]byte(list), &elements) // DuckDB has made it
	texts := make([]string, len(elements))
	for i, element := range elements {
		if texts[i] = string(element); plainElement.MatchString(strings.Trim(texts[i], `"`)) && !strings.EqualFold(texts[i], `"null"`) {
			texts[i] = strings.Trim(texts[i], `"`)
		}
	}
	return fmt.Sprintf("{%s}", strings.Join(texts, ","))
}
