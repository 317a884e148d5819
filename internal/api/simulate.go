package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// Trial chooses what to simulate.
type Trial struct {
	Request string            `json:"request,omitempty" doc:"Of the source or the transfer. By default what is due, or else the newest"`
	Where   string            `json:"where,omitempty" doc:"A condition on the records' fields, in SQL"`
	Until   string            `json:"until,omitempty" doc:"The last step: extract, filter, rules, checks or activate"`
	Limit   int               `json:"limit,omitempty" minimum:"1" maximum:"100000" doc:"The rows to show of each step; by default 20"`
	Set     map[string]string `json:"set,omitempty" doc:"Values for the transfer's variables, as text"`
}

// Stage is the rows after one step.
type Stage struct {
	Step  string `json:"step"`
	Count int64  `json:"count" doc:"All the rows, of which the first are shown"`
	Table
}

// Simulation is what a transfer would do. The rows of the step activate are the entries of the change log.
type Simulation struct {
	Steps   []Stage `json:"steps"`
	Stacked *Stage  `json:"error_stack,omitempty"`
	Status  string  `json:"status" enum:"green,red"`
	transfer.Counts
}

func (s *server) routeSimulation(api huma.API) {
	route(api, http.MethodPost, "/v1/transfers/{name}/simulate", "Run a transfer's steps without writing", s.simulate)
}

func (s *server) simulate(ctx context.Context, in *withBody[Trial]) (Simulation, error) {
	t, _, err := s.choose(ctx, in.Name, Choice{Where: in.Body.Where})
	if err != nil {
		return Simulation{}, err
	}
	trial := transfer.Trial{Where: in.Body.Where, Until: cmp.Or(in.Body.Until, "activate"), Rows: cmp.Or(in.Body.Limit, 20), Set: in.Body.Set}
	if in.Body.Request != "" {
		if trial.Span, err = s.spanOf(ctx, t, in.Body.Request); err != nil {
			return Simulation{}, err
		}
	}
	outcome, err := s.Transfers.Simulate(ctx, t, trial)
	if err != nil {
		return Simulation{}, err
	}
	simulation := Simulation{Status: string(transfer.Green), Counts: outcome.Counts}
	if outcome.Red {
		simulation.Status = string(transfer.Red)
	}
	for _, step := range outcome.Stages {
		simulation.Steps = append(simulation.Steps, s.stage(step))
	}
	if outcome.Stacked != nil {
		simulation.Stacked = new(s.stage(*outcome.Stacked))
	}
	return simulation, nil
}

func (s *server) stage(from transfer.Stage) Stage {
	return Stage{from.Step, from.Count, newTable(from.Columns, from.Rows, s.plan.Project.Timezone)}
}

// spanOf gives the part of a transfer's input that a request stands for.
func (s *server) spanOf(ctx context.Context, t *plan.Transfer, id string) (span store.Range, _ error) {
	ref, err := s.parseRequestID(id)
	switch {
	case err != nil:
	case ref.source != nil && ref.source == t.From.Source:
		request, err := s.Transfers.Staging.Request(ctx, ref.source.Name, ref.number)
		return store.Range{After: request.FirstPackage - 1, UpTo: request.LastPackage}, err
	case ref.transfer == t:
		var request *transfer.Request
		if request, err = s.Transfers.Request(ctx, t, ref.number); err == nil {
			span = request.Span
		}
	}
	if err == nil && span.UpTo == 0 {
		err = problem.New(problem.Invalid, "%s is not a request of %q, nor one in which transfer %q took records from it", id, t.From.Name, t.Name)
	}
	return span, err
}
