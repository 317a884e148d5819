package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/export"
	"freshet/internal/query"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

func (w *world) export(format export.Format, sql string) string {
	w.Helper()
	body, err := w.app.Client().Post(w.ctx, "/v1/query", api.Query{SQL: sql, Format: format})
	w.must(err)
	return string(body)
}

func (w *world) wantExportRefused(format export.Format, sql, part string) {
	w.Helper()
	_, err := w.app.Client().Post(w.ctx, "/v1/query", api.Query{SQL: sql, Format: format})
	w.contains("the refusal of "+sql, fmt.Sprint(err), part)
}

// readParquet has a DuckDB of its own answer a question about an export, which it knows as t.
func (w *world) readParquet(content, question string) (answer string) {
	w.Helper()
	path := filepath.Join(w.site.Dir, "export.parquet")
	w.must(os.WriteFile(path, []byte(content), 0o600))
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	w.must(err)
	defer func() { w.must(db.Close()) }()
	w.must(db.QueryRow("set TimeZone = 'UTC'; create view t as from read_parquet(" + sqltext.String(path) + "); " + question).Scan(&answer))
	return answer
}

const exportProject = `
timezone: Europe/Berlin
limits: {query_rows: 100, body: 1MiB}
sources:
  web:
    push: {}
    fields: {id: integer, t: text, b: boolean, s: smallint, l: bigint, f: double, d: "decimal(12,2)", w: "decimal(38,4)",
      day: date, clock: time, wall: timestamp, at: timestamptz, u: uuid, j: json, y: bytes}
stores:
  kept: {key: [id]}
transfers:
  web: {from: web, to: kept}
`

func TestExportsKeepValuesExact(t *testing.T) {
	each(t, exportProject, func(w *world) {
		w.push("web", `{"id": 1, "t": "", "b": false, "s": -32768, "l": 9007199254740993, "f": 0.1, "d": "-0.05",
			"w": "-1234567890123456789012345678901234.5678", "day": "0001-01-01", "clock": "23:59:59.999999",
			"wall": "2026-03-29 02:30:00.000001", "at": "2026-07-01T12:00:00.5Z", "u": "ffffffff-0000-4000-8000-00000000000a",
			"j": {"a":`+"\n"+`[1]}, "y": "+P8="}; id=2; {"id": 3, "t": "\\N", "f": "NaN", "y": ""}; {"id": 4, "t": "=1+1, \"é\"\n", "d": -1}`)

		all := w.export(export.Parquet, "select * from kept order by id")
		w.equal("the types", w.readParquet(all, "select string_agg(lower(column_type), '; ') from (describe t)"),
			"integer; varchar; boolean; smallint; bigint; double; decimal(12,2); decimal(38,4); date; time; timestamp; "+
				"timestamp with time zone; uuid; json; blob")
		const row = `select concat_ws('|', *columns(*)) from (select coalesce(cast(columns(* exclude (j)) as text), 'NULL') from t where id = `
		w.equal("a full row", w.readParquet(all, row+"1)"), `1||false|-32768|9007199254740993|0.1|-0.05|-1234567890123456789012345678901234.5678|`+
			`0001-01-01|23:59:59.999999|2026-03-29 02:30:00.000001|2026-07-01 12:00:00.5+00|ffffffff-0000-4000-8000-00000000000a|\xF8\xFF`)
		w.equal("a row of NULLs", w.readParquet(all, row+"2)"), "2"+strings.Repeat("|NULL", 13))
		w.equal("some more", w.readParquet(all, "select concat(any_value(j).a, max(t), max(f), count(y)) from t"), `[1]\Nnan2`)
		w.equal("an empty result", w.readParquet(w.export(export.Parquet, "select * from kept where id < 0"), "select count(u) from t"), "0")
		w.wantExportRefused(export.Parquet, "select cast('infinity' as date) as never", `column "never" has the value infinity`)

		const some = `select id, t as "@t", d, y from kept order by id`
		w.equal("CSV", w.export(export.CSV, some), "id,@t,d,y\n1,\"\",-0.05,+P8=\n2,,,\n3,\"\\N\",,\"\"\n4,\"=1+1, \"\"é\"\"\n\",-1.00,\n")
		w.equal("CSV for spreadsheets", w.export(export.Spreadsheet, some),
			"\ufeffid,'@t,d,y\n1,\"\",-0.05,'+P8=\n2,,,\n3,\"\\N\",,\"\"\n4,\"'=1+1, \"\"é\"\"\n\",-1.00,\n")
		w.equal("NDJSON", strings.ReplaceAll(w.export(export.NDJSON, "select l, kept.at, j from kept where id < 3 order by id"), " ", ""),
			`{"l":9007199254740993,"at":"2026-07-01T14:00:00.5+02:00","j":{"a":[1]}}`+"\n"+`{"l":null,"at":null,"j":null}`+"\n")
		w.wantExportRefused(export.NDJSON, "select id, id from kept", `two columns are named "id"`)
		w.wantExportRefused(export.CSV, "select * from freshet.requests", "freshet")
	})
}

func TestExportedCSVLoadsAsItWas(t *testing.T) {
	each(t, exportProject, func(w *world) {
		w.push("web", `{"id": 1, "t": "", "l": 9007199254740993, "f": 1.234, "d": "-0.05", "day": "2026-03-04", "y": "+P8=",
			"wall": "2026-07-01 02:30:00.000001", "at": "2026-07-01T12:00:00.5Z"}; id=2 f=0.5; {"id": 3, "t": "\\N"}; {"id": 4, "t": " a,\"\r\n "}`)
		before := w.selected("select * from history.kept")
		w.wantLoad(w.load("web", "kept.csv", w.export(export.CSV, "select * from kept")), "green; kept.csv s-web-2 4")
		w.wantStack("web", "")
		w.wantRows("history.kept", before)
	})
}

func TestExportsHaveNoLimits(t *testing.T) {
	each(t, exportProject, func(w *world) {
		const rows = 140_000 // more than one row group
		many := fmt.Sprintf("select n, case when n %% 3 > 0 then 'a text that is long ' || n end as t from generate_series(1, %d) s(n) order by n desc", rows)
		w.wantExportRefused("", many, "limits.query_rows")
		var want strings.Builder
		for n := rows; n > 0; n-- {
			if fmt.Fprint(&want, n, ","); n%3 > 0 {
				fmt.Fprint(&want, "a text that is long ", n)
			}
			want.WriteByte('\n')
		}
		w.equal("whether the CSV is whole and in order", w.export(export.CSV, many) == "n,t\n"+want.String(), true)
		w.equal("the rows in JSON", len(post[api.Result](w, "/v1/query", api.Query{SQL: many, Format: export.JSON}).Rows), rows)
		w.equal("the rows in Parquet", w.readParquet(w.export(export.Parquet, many),
			"select count(distinct n) from t where t is not distinct from if(n % 3 > 0, 'a text that is long ' || n, null)"), fmt.Sprint(rows))

		late := "select cast(case when n < 600000 then '1' else 'late' end as integer) from generate_series(1, 600000) s(n)"
		w.wantExportRefused(export.CSV, late, "late")
		w.wantQuery("select 1", "1")
	})
}

// sinkFunc takes rows.
type sinkFunc func() error

func (sinkFunc) Start([]query.Column) error { return nil }
func (f sinkFunc) Row([]record.Value) error { return f() }

func TestAResultIsStreamed(t *testing.T) {
	each(t, exportProject, func(w *world) {
		// No memory would hold these rows, and nobody could wait for them.
		const endless = "select a from generate_series(1, 99999) x(a), generate_series(1, 99999) y(b), generate_series(1, 99999) z(c)"
		queries, enough := query.New(w.app.Transfers(), w.app.Daemon().HeardUpTo), errors.New("enough")
		summary, err := queries.Stream(w.ctx, endless, time.Time{}, sinkFunc(func() error { return enough }))
		w.equal("the end of a stream whose writer fails", fmt.Sprint(summary.Rows, " ", err), "1 enough")

		ctx, hangUp := context.WithCancel(w.ctx)
		defer hangUp()
		_, err = queries.Stream(ctx, endless, time.Time{}, sinkFunc(func() error { hangUp(); return nil }))
		w.equal(fmt.Sprint("whether this ends a stream whose client has gone: ", err), errors.Is(err, context.Canceled), true)
		w.push("web", "id=1")
		w.wantQuery("select id from kept", "1")
	})
}
