package monitor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"freshet/internal/api"
	"freshet/internal/export"
	"freshet/internal/sqltext"
)

type relation struct{ Name, Kind, Query string }

type consolePage struct {
	SQL, AsOf string
	Relations []relation
}

// console only fills the editor in from a link. A query runs when the visitor says so.
func (v *visit) console() error {
	data := consolePage{SQL: v.param("sql"), AsOf: v.param("as_of")}
	add := func(name, kind string) {
		data.Relations = append(data.Relations, relation{name, kind, "select * from " + sqltext.Name(name) + " limit 100"})
	}
	for _, name := range v.grant.Stores {
		add(name, "")
	}
	if !v.isScoped() {
		p, err := v.look()
		if err != nil {
			return err
		}
		for _, o := range p.all(storeKind, viewKind) {
			add(o.Name, o.Kind)
		}
	}
	if data.SQL == "" && len(data.Relations) > 0 {
		data.SQL = data.Relations[0].Query
	}
	return v.show(page{"SQL", "/sql", false}, "console", data)
}

// query takes back the line ends that a browser sends in a form.
func (v *visit) query() api.Query {
	return api.Query{SQL: strings.ReplaceAll(v.param("sql"), "\r\n", "\n"), AsOf: strings.TrimSpace(v.param("as_of"))}
}

type answerPart struct {
	Grid      grid
	Rows      int64
	More      bool
	Seconds   float64
	FreshAsOf time.Time
	Chart     *chart
}

func (v *visit) answer() error {
	const mostRows, mostCells, longestLink = 1000, 30_000, 4000
	query, began := v.query(), time.Now()
	query.Limit = mostRows + 1
	if bookmark := link("/sql", "sql", query.SQL, "as_of", query.AsOf); len(bookmark) <= longestLink {
		v.w.Header().Set("HX-Replace-Url", bookmark)
	}
	result, err := post[api.Result](v, "/v1/query", query)
	if err != nil {
		return err
	}
	shown := min(len(result.Rows), mostRows, max(mostCells/max(len(result.Columns), 1), 1))
	data := answerPart{Rows: int64(shown), More: shown < len(result.Rows), Seconds: time.Since(began).Seconds(), FreshAsOf: result.FreshAsOf}
	result.Rows = result.Rows[:shown]
	data.Grid = gridOf(result.Table)
	data.Chart = chartOf(data.Grid)
	return v.fragment("answer", data)
}

var extensions = map[export.Format]string{export.Spreadsheet: "csv", export.CSV: "csv", export.JSON: "json", export.NDJSON: "ndjson", export.Parquet: "parquet"}

func (v *visit) download() error {
	query := v.query()
	query.Format = cmp.Or(export.Format(v.param("format")), export.Spreadsheet)
	body, err := json.Marshal(query)
	if err != nil {
		return err
	}
	response, err := v.client.Stream(v.ctx, http.MethodPost, "/v1/query", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it is a pipe
	for _, name := range []string{"Content-Type", "Content-Length"} {
		v.w.Header().Set(name, response.Header.Get(name))
	}
	v.w.Header().Set("Content-Disposition", `attachment; filename="result.`+extensions[query.Format]+`"`)
	if _, err := io.Copy(v.w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // so that the browser does not keep a part of the file as the whole
	}
	return nil
}
