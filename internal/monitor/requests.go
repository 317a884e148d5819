package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/internal/api"
	"freshet/internal/plan"
)

type requestsPage struct {
	Requests      []api.Request
	Name, Refusal string
	Status        string
	Statuses      []tab
	Pager         pager
}

func (v *visit) requests() error {
	if _, err := v.look(); err != nil {
		return err
	}
	const size = 50
	data, from := requestsPage{Name: strings.TrimSpace(v.param("name")), Status: v.param("status")}, int(v.number("from"))
	listed, err := get[[]api.Request](v, link("/v1/requests", "name", data.Name, "status", data.Status, "offset", fmt.Sprint(from), "limit", fmt.Sprint(size+1)))
	data.Requests, data.Pager, data.Refusal = listed[:min(len(listed), size)], v.pagerAt(from, size, len(listed) > size), textOf(err)
	for _, status := range []string{"", "red", "waiting", "open", "green", "closed", "undone"} {
		data.Statuses = append(data.Statuses, tab{Label: cmp.Or(status, "all"), Href: v.here("status", status, "from", ""), Current: status == data.Status})
	}
	return v.show(page{"Requests", "/requests", true}, "requests", data)
}

// lasted is how long a request was open, or has been.
func lasted(r api.Request) string { return took(r.OpenedAt, *cmp.Or(r.ClosedAt, &time.Time{})) }

// requestStep is what one step has done with a request's records.
type requestStep struct {
	Name    string
	Records int64 // that came out of it
	Tone    tone
	Notes   []string
}

type requestPage struct {
	api.RequestDetail
	Owner   plan.Ref
	Steps   []requestStep
	Next    []button
	Stacked int64
}

func (v *visit) request() error {
	if _, err := v.look(); err != nil {
		return err
	}
	// No record comes after this one, which spares the reading of packages.
	detail, err := get[api.RequestDetail](v, link(path("v1", "requests", v.r.PathValue("id")), "after", fmt.Sprint(int64(1)<<62)))
	if err != nil {
		return err
	}
	data := requestPage{RequestDetail: detail, Owner: plan.Ref{Kind: sourceKind, Name: detail.Name}}
	if detail.Kind != "source" && detail.Counts != nil {
		data.Owner.Kind, data.Steps, data.Stacked = transferKind, stepsOf(detail.Request), detail.Failed+detail.Held
		if data.Next = where(remediesIn(detail.Awaits), func(b button) bool { return b.Href == "" }); len(data.Next) == 0 && detail.Status == "red" {
			data.Next = []button{buttonFor("release", detail.ID)}
		}
	}
	return v.show(page{detail.ID, "/requests", true}, "request", data)
}

// stepsOf follows the counts, which add up, through the steps.
func stepsOf(r api.Request) (steps []requestStep) {
	type loss struct {
		records int64
		words   string
		tone    tone
	}
	left := r.Records
	add := func(name string, losses ...loss) {
		step := requestStep{Name: name, Tone: good}
		for _, l := range where(losses, func(l loss) bool { return l.records > 0 }) {
			left, step.Tone, step.Notes = left-l.records, max(step.Tone, l.tone), append(step.Notes, number(l.records)+" "+l.words)
		}
		step.Records = left
		steps = append(steps, step)
	}
	add("Extract", loss{r.Fetched, "marked as fetched", quiet})
	add("Filter", loss{r.Filtered, "filtered", quiet})
	add("Rules and checks", loss{r.Failed, "failed", bad}, loss{r.Held, "held", warn},
		loss{r.Retried, "retried later", quiet}, loss{r.Superseded, "superseded", quiet}, loss{r.Discarded, "discarded", quiet})
	if checks := &steps[2]; r.Warnings > 0 {
		checks.Tone, checks.Notes = max(checks.Tone, warn), append(checks.Notes, count(r.Warnings, "warning"))
	}
	if add("Activate", loss{r.Waiting, "waiting", warn}, loss{r.Undone, "undone", quiet}); r.Status == "undone" {
		steps[3].Tone = quiet
	}
	return steps
}

type stagedPage struct {
	heading
	Requests []api.Request
	Chosen   api.RequestDetail
	Invalid  bool
	Grid     grid
	Pager    pager
}

func (v *visit) stagedRecords() error {
	o, err := v.lookAt(sourceKind)
	if err != nil {
		return err
	}
	data := stagedPage{heading: v.headingOf(o), Invalid: v.param("records") == "invalid"}
	if data.Requests, err = get[[]api.Request](v, link("/v1/requests", "name", o.String(), "limit", "100")); err != nil {
		return err
	} else if len(data.Requests) == 0 {
		return v.show(o.page(false), "staged", data)
	}
	details, err := v.describe(o)
	if err != nil {
		return err
	}
	data.Chosen, err = get[api.RequestDetail](v, link(path("v1", "requests", cmp.Or(v.param("request"), data.Requests[0].ID)),
		"records", cmp.Or(v.param("records"), "all"), "after", fmt.Sprint(v.number("after")), "limit", fmt.Sprint(rowsOnPage+1)))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(data.Requests, func(r api.Request) bool { return r.ID == data.Chosen.ID }) {
		data.Requests = append(data.Requests, data.Chosen.Request)
	}
	data.Chosen.Staged, data.Pager = pageAfter(v, data.Chosen.Staged, rowsOnPage, func(r api.StagedRecord) int64 { return r.ID })
	data.Grid = gridOfRecords(details.Fields, data.Chosen.Staged, func(r api.StagedRecord) json.RawMessage { return r.Record })
	return v.show(o.page(false), "staged", data)
}
