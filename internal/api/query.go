package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/dustin/go-humanize"
	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/record"
)

// Query is a question in SQL.
type Query struct {
	SQL  string `json:"sql"`
	AsOf string `json:"as_of,omitempty" doc:"Read the stores as they were at this time"`
}

// Column is a column of a Table.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Table is rows of values. Decimals are strings, integers are exact numbers, and times follow RFC 3339.
type Table struct {
	Columns []Column            `json:"columns"`
	Rows    [][]json.RawMessage `json:"rows"`
}

// Result is the answer to a Query.
type Result struct {
	Table
	FreshAsOf time.Time `json:"fresh_as_of" doc:"All that the sources had by then is in the stores that the query read"`
}

func (s *server) routeQuery(api huma.API) {
	type answer struct {
		ContentType string `header:"Content-Type"`
		Body        []byte
	}
	result := api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Result](), true, "")
	operation := huma.Operation{
		OperationID: "query", Method: http.MethodPost, Path: "/v1/query", Summary: "Run a query", MaxBodyBytes: 16 << 20,
		Responses: map[string]*huma.Response{
			"200": {Description: "OK", Content: map[string]*huma.MediaType{"application/json": {Schema: result}}},
		},
	}
	huma.Register(api, operation, func(ctx context.Context, in *struct{ Body Query }) (*answer, error) {
		body, err := s.query(ctx, in.Body)
		if err != nil {
			return nil, refusal(ctx, err)
		}
		return &answer{"application/json", body}, nil
	})
}

// beyondMicroseconds matches the digits of a time that cannot matter to as-of, since no activation's time has them.
var beyondMicroseconds = regexp.MustCompile(`([.,]\d{6})\d+`)

// query makes the whole answer before any of it is sent. A slow client then holds no read open, and an error that
// comes late still gets its status.
func (s *server) query(ctx context.Context, q Query) (_ []byte, err error) {
	spec := s.plan.Project
	var asOf time.Time
	if q.AsOf != "" {
		if asOf, err = record.ParseInstant(beyondMicroseconds.ReplaceAllString(q.AsOf, "$1"), spec.Timezone); err != nil {
			return nil, problem.New(problem.Invalid, "as-of %q is not one moment in time; write it like 2026-12-31T23:59:00Z", q.AsOf)
		}
	}
	result := &resultWriter{zone: spec.Timezone, limit: spec.Limits.Body}
	fresh, err := s.Queries.Run(ctx, q.SQL, asOf, result)
	if err != nil {
		return nil, err
	}
	result.ArrEnd()
	result.FieldStart("fresh_as_of")
	result.Str(fresh.UTC().Format(time.RFC3339Nano))
	result.ObjEnd()
	return append(result.Bytes(), '\n'), nil
}

// resultWriter writes a Result as its rows come.
type resultWriter struct {
	jx.Encoder
	zone    *time.Location
	limit   int64
	columns []query.Column
}

func (w *resultWriter) Start(columns []query.Column) {
	w.columns = columns
	w.ObjStart()
	w.FieldStart("columns")
	w.ArrStart()
	for _, column := range columns {
		w.Obj(func(e *jx.Encoder) {
			e.Field("name", func(e *jx.Encoder) { e.Str(column.Name) })
			e.Field("type", func(e *jx.Encoder) { e.Str(column.TypeName) })
		})
	}
	w.ArrEnd()
	w.FieldStart("rows")
	w.ArrStart()
}

func (w *resultWriter) Row(values []record.Value) error {
	w.ArrStart()
	for i, value := range values {
		encodeValue(&w.Encoder, value, w.columns[i].Type, w.zone)
	}
	w.ArrEnd()
	if int64(len(w.Bytes())) > w.limit {
		return problem.New(problem.TooLarge, "the result is larger than %s; ask for less, or raise limits.body",
			humanize.IBytes(uint64(w.limit)))
	}
	return nil
}

// encodeValue shows times in the project's zone, as far as RFC 3339 can. That asks for an offset on a timestamp too.
func encodeValue(to *jx.Encoder, value record.Value, t record.Type, zone *time.Location) {
	switch t.Kind {
	case record.Timestamp:
		if local, err := time.ParseInLocation("2006-01-02T15:04:05.999999999", value.Text, zone); err == nil {
			value.Text += local.Format("Z07:00")
		}
	case record.TimestampTZ:
		if instant, err := time.Parse(time.RFC3339Nano, value.Text); err == nil {
			local := instant.In(zone)
			if _, offset := local.Zone(); offset%60 == 0 && local.Year() >= 1 && local.Year() <= 9999 {
				value.Text = local.Format(time.RFC3339Nano)
			}
		}
	}
	value.EncodeJSON(to, t)
}

func newTable(columns []record.Column, rows [][]record.Value, zone *time.Location) Table {
	table := Table{Rows: make([][]json.RawMessage, len(rows))}
	for _, column := range columns {
		table.Columns = append(table.Columns, Column{column.Name, column.Type.String()})
	}
	for r, row := range rows {
		for i, value := range row {
			var cell jx.Encoder
			encodeValue(&cell, value, columns[i].Type, zone)
			table.Rows[r] = append(table.Rows[r], cell.Bytes())
		}
	}
	return table
}
