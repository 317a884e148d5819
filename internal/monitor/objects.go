package monitor

import (
	"maps"
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/feed"
	"freshet/internal/problem"
	"freshet/internal/sqltext"
	"freshet/internal/transfer"
)

// heading is the top of each of an object's pages.
type heading struct {
	*object
	Tabs     []tab
	Troubles troubles
}

// Heading hands it to its template, from the page that embeds it.
func (h heading) Heading() heading { return h }

// Query is SQL for the rows of a store or view.
func (h heading) Query() string { return "select * from " + sqltext.Name(h.Name) + " limit 100" }

func (v *visit) headingOf(o *object) heading {
	h := heading{object: o, Troubles: v.troublesOf(where(v.project.Problems, func(p api.Problem) bool {
		return p.Ref == o.Ref || o.Kind == sourceKind && slices.Contains(p.Others, o.Name)
	}))}
	add := func(label, suffix string, badge int64) {
		h.Tabs = append(h.Tabs, tab{Label: label, Href: o.Href() + suffix, Current: v.r.URL.EscapedPath() == o.Href()+suffix, Badge: badge})
	}
	switch add("Summary", "", 0); {
	case o.Store != nil:
		if add("Rows", "/rows", 0); o.Type != "append" {
			add("History by key", "/history", 0)
		}
	case !v.grant.Has(auth.Operate):
	case o.Source != nil:
		add("Staged records", "/records", 0)
	case o.Transfer != nil:
		add("Error stack", "/errors", o.Stacked())
		add("Simulation", "/simulation", 0)
	}
	return h
}

func (o *object) page(live bool) page {
	if o.Kind == viewKind {
		return page{o.Name, "/stores", live}
	}
	return page{o.Name, "/" + o.Kind + "s", live}
}

// describe gives an object's fields and definitions.
func (v *visit) describe(o *object) (api.Object, error) {
	found, err := get[[]api.Object](v, link(path("v1", "objects", o.Name), "kind", o.Kind))
	if err != nil {
		return api.Object{}, err
	} else if len(found) == 0 {
		return api.Object{}, problem.Unknown(o.Kind, o.Name, nil)
	}
	return found[0], nil
}

type objectPage struct {
	heading
	Details     api.Object
	Flow        flow
	Plots       *plots
	Requests    []api.Request
	Subscribers []feed.Subscriber
}

func objectOf(kind string) func(*visit) error {
	return func(v *visit) error {
		o, err := v.lookAt(kind)
		if err != nil {
			return err
		}
		data := objectPage{heading: v.headingOf(o), Flow: lineageOf(o)}
		if data.Details, err = v.describe(o); err != nil {
			return err
		}
		subjects := []*object{o}
		switch {
		case o.Source != nil:
			subjects = append(subjects, o.Out...)
		case o.Transfer != nil:
			subjects = append(subjects, o.In...)
		case o.Store != nil:
			subjects = o.In
			data.Subscribers = where(v.project.Status.Subscribers, func(s feed.Subscriber) bool { return s.Store == o.Name })
		default:
			subjects = nil
		}
		if len(subjects) > 0 {
			data.Plots = new(v.plotsOf(subjects))
			if data.Requests, err = get[[]api.Request](v, link("/v1/requests", "name", o.String(), "limit", "8")); err != nil {
				return err
			}
		}
		return v.show(o.page(true), "object", data)
	}
}

type simulationPage struct {
	heading
	Request string
	Steps   []string
}

func (v *visit) simulationForm() error {
	o, err := v.lookAt(transferKind)
	if err != nil {
		return err
	}
	return v.show(o.page(false), "simulation", simulationPage{v.headingOf(o), v.param("request"), transfer.Steps})
}

// stage is some rows of a greater number.
type stage struct {
	Step  string
	Count int64
	Grid  grid
}

func stageOf(s api.Stage) stage { return stage{s.Step, s.Count, gridOf(s.Table)} }

func (v *visit) simulate() error {
	trial := api.Trial{Request: strings.TrimSpace(v.param("request")), Where: v.param("where"), Until: v.param("until"), Limit: 10, Set: v.variables()}
	outcome, err := post[api.Simulation](v, path("v1", "transfers", v.r.PathValue("name"), "simulate"), trial)
	if err != nil {
		return err
	}
	data := struct {
		api.Simulation
		Stages []stage
	}{Simulation: outcome}
	for _, s := range outcome.Steps {
		data.Stages = append(data.Stages, stageOf(s))
	}
	if outcome.Stacked != nil && outcome.Stacked.Count > 0 {
		data.Stages = append(data.Stages, stage{"error stack", outcome.Stacked.Count, gridOf(outcome.Stacked.Table)})
	}
	return v.fragment("simulated", data)
}

// variables gives those of a transfer that the visitor has filled in.
func (v *visit) variables() map[string]string {
	set := v.prefixed("set.")
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	return set
}
