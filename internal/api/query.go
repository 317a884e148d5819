package api

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/dustin/go-humanize"
	"github.com/go-faster/jx"

	"freshet/internal/export"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// Query is a question in SQL.
type Query struct {
	SQL    string        `json:"sql"`
	AsOf   string        `json:"as_of,omitempty" doc:"Read the stores as they were at this time"`
	Limit  int64         `json:"limit,omitempty" minimum:"1" doc:"Give only the first rows. It does not go with a format"`
	Format export.Format `json:"format,omitempty" enum:"csv,spreadsheet,json,ndjson,parquet" doc:"Export the result, without the limits on rows, size and time"`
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
	content := map[string]*huma.MediaType{"application/json": {Schema: schemaOf[Result](api)}}
	for _, format := range []export.Format{export.CSV, export.NDJSON, export.Parquet} {
		content[format.MediaType()] = &huma.MediaType{}
	}
	operation := huma.Operation{
		OperationID: "query", Method: http.MethodPost, Path: "/v1/query", Summary: "Run a query", MaxBodyBytes: 16 << 20,
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: content}},
	}
	huma.Register(api, operation, func(ctx context.Context, in *struct{ Body Query }) (*huma.StreamResponse, error) {
		job, err := s.jobOf(in.Body)
		if err != nil {
			return nil, refusal(ctx, err)
		}
		return &huma.StreamResponse{Body: func(call huma.Context) {
			if r, w := humago.Unwrap(call); job.Format != "" {
				s.export(w, r, job)
			} else if body, err := s.query(ctx, job, in.Body.Limit); err != nil {
				writeError(ctx, w, err)
			} else {
				w.Header().Set("Content-Type", export.JSON.MediaType())
				_, _ = body.WriteTo(w) // a client that has gone cannot be told
			}
		}}, nil
	})
}

// beyondMicroseconds matches the digits of a time that cannot matter to as-of, since no activation's time has them.
var beyondMicroseconds = regexp.MustCompile(`([.,]\d{6})\d+`)

func (s *server) jobOf(q Query) (job export.Job, err error) {
	job = export.Job{SQL: q.SQL, Format: q.Format, Zone: s.plan.Project.Timezone}
	switch {
	case sqltext.HasTooManyTokens(q.SQL):
		return job, problem.New(problem.TooLarge, "the query has more than %d words and signs; load long lists into a store", sqltext.MostTokens)
	case q.Limit > 0 && q.Format != "":
		return job, problem.New(problem.Invalid, "an export is the whole result; leave out limit, and put a LIMIT into the query")
	case q.AsOf != "":
		if job.AsOf, err = record.ParseInstant(beyondMicroseconds.ReplaceAllString(q.AsOf, "$1"), job.Zone); err != nil {
			return job, problem.New(problem.Invalid, "as-of %q is not one moment in time; write it like 2026-12-31T23:59:00Z", q.AsOf)
		}
	}
	return job, nil
}

// query makes the whole answer in memory, within the limits, before any of it is sent.
func (s *server) query(ctx context.Context, job export.Job, limit int64) (net.Buffers, error) {
	answer := &limitedBuffer{limit: s.plan.Project.Limits.Body}
	writer, err := export.NewWriter(export.JSON, answer, job.Zone)
	if err != nil {
		return nil, err
	}
	fresh, err := s.Queries.First(ctx, job.SQL, job.AsOf, cmp.Or(limit, math.MaxInt64), writer)
	if err == nil {
		err = writer.Finish(fresh)
	}
	return answer.pieces, err
}

// limitedBuffer keeps pieces, since one slice would leave several times its size behind as it grows.
type limitedBuffer struct {
	pieces      net.Buffers
	size, limit int64
}

func (b *limitedBuffer) Write(text []byte) (int, error) {
	if b.size += int64(len(text)); b.size > b.limit {
		return 0, problem.New(problem.TooLarge, "the result is larger than %s; ask for less, export it with a format, or raise limits.body",
			humanize.IBytes(uint64(b.limit)))
	}
	const piece = 1 << 20
	if len(b.pieces) == 0 || len(b.pieces[len(b.pieces)-1]) >= piece {
		b.pieces = append(b.pieces, nil)
	}
	b.pieces[len(b.pieces)-1] = append(b.pieces[len(b.pieces)-1], text...)
	return len(text), nil
}

func newTable(columns []record.Column, rows [][]record.Value, zone *time.Location) Table {
	table := Table{Rows: make([][]json.RawMessage, len(rows))}
	for _, column := range columns {
		table.Columns = append(table.Columns, Column{column.Name, column.Type.String()})
	}
	for r, row := range rows {
		for i, value := range row {
			var cell jx.Encoder
			export.EncodeJSON(&cell, value, columns[i].Type, zone)
			table.Rows[r] = append(table.Rows[r], cell.Bytes())
		}
	}
	return table
}
