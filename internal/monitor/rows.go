package monitor

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/plan"
	"freshet/internal/sqltext"
	"freshet/internal/trace"
)

const rowsOnPage = 50

// storeAndKey looks at the store that the path names, and gives the fields of its key.
func (v *visit) storeAndKey() (*object, []plan.Field, error) {
	o, err := v.lookAt(storeKind)
	if err != nil {
		return nil, nil, err
	}
	details, err := v.describe(o)
	return o, where(details.Fields, func(f plan.Field) bool { return f.Key }), err
}

type rowsPage struct {
	heading
	Where, Refusal string
	Grid           grid
	Histories      []string // a link for each row
	FreshAsOf      time.Time
	Pager          pager
}

func (v *visit) rows() error {
	o, key, err := v.storeAndKey()
	if err != nil {
		return err
	}
	data, from := rowsPage{heading: v.headingOf(o), Where: v.param("where")}, int(v.number("from"))
	sql, order := "select * from "+sqltext.Name(o.Name), []string{}
	if strings.TrimSpace(data.Where) != "" {
		sql += " where " + sqltext.Enclose(data.Where)
	}
	for _, field := range key {
		order = append(order, sqltext.Name(field.Name))
	}
	if len(order) > 0 {
		sql += " order by " + strings.Join(order, ", ")
	}
	var result api.Result
	if err = v.refuseForeignSQL(); err == nil {
		result, err = post[api.Result](v, "/v1/query", api.Query{SQL: fmt.Sprintf("%s limit %d offset %d", sql, rowsOnPage+1, from)})
	}
	data.Pager, result.Rows = v.pagerAt(from, rowsOnPage, len(result.Rows) > rowsOnPage), result.Rows[:min(len(result.Rows), rowsOnPage)]
	data.Refusal, data.Grid, data.FreshAsOf = textOf(err), gridOf(result.Table), result.FreshAsOf
	for _, row := range data.Grid.Rows {
		values := url.Values{}
		for _, field := range key {
			if i := data.Grid.index(field.Name); i >= 0 {
				values.Add("key", row[i].Value)
			}
		}
		if len(values) > 0 {
			data.Histories = append(data.Histories, o.Href()+"/history?"+values.Encode())
		}
	}
	return v.show(o.page(false), "rows", data)
}

type keyInput struct {
	plan.Field
	Value string
}

// event is a trace.Event with its values taken apart.
type event struct {
	trace.Event
	Ref     plan.Ref
	Members []member
}

type historyPage struct {
	heading
	Key                   []keyInput
	Asked                 bool
	Refusal, TraceRefusal string
	Versions              grid
	Most                  int
	Events                []event
	Gaps                  []string
}

func (v *visit) history() error {
	o, key, err := v.storeAndKey()
	if err != nil {
		return err
	}
	given := v.r.Form["key"]
	data := historyPage{heading: v.headingOf(o), Asked: len(given) == len(key) && len(key) > 0, Most: 200}
	for i, field := range key {
		if data.Key = append(data.Key, keyInput{Field: field}); i < len(given) {
			data.Key[i].Value = given[i]
		}
	}
	if data.Asked {
		data.Versions, err = v.versions(o, data.Key, data.Most)
		data.Refusal = textOf(err)
	}
	if data.Asked && err == nil && v.grant.Has(auth.Operate) {
		story, err := get[trace.Story](v, withQuery(path("v1", "stores", o.Name, "trace"), url.Values{"key": given}, []string{"limit", "25"}))
		data.TraceRefusal, data.Gaps = textOf(err), story.Gaps
		for _, e := range slices.Backward(story.Events) {
			data.Events = append(data.Events, event{e, plan.Ref{Kind: e.Kind, Name: e.Name}, membersOf(e.Values)})
		}
	}
	return v.show(o.page(false), "history", data)
}

// versions gives a key's rows, the newest first, with the values marked that differ from the version before.
func (v *visit) versions(store *object, key []keyInput, most int) (grid, error) {
	var conditions []string
	for _, k := range key {
		conditions = append(conditions, sqltext.Name(k.Name)+" = "+sqltext.String(k.Value))
	}
	sql := fmt.Sprintf("select * from history.%s where %s order by _from desc limit %d", sqltext.Name(store.Name), strings.Join(conditions, " and "), most)
	result, err := post[api.Result](v, "/v1/query", api.Query{SQL: sql})
	g := gridOf(result.Table)
	for r := 0; r+1 < len(g.Rows); r++ {
		for i, c := range g.Columns {
			g.Rows[r][i].Marked = c.Name != "_from" && c.Name != "_to" && g.Rows[r][i] != g.Rows[r+1][i]
		}
	}
	return g, err
}
