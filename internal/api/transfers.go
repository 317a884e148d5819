package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/plan"
	"freshet/internal/transfer"
)

// Order says how to run a standard transfer.
type Order struct {
	Set         map[string]string `json:"set,omitempty" doc:"Values for its variables, as text"`
	Close       bool              `json:"close,omitempty" doc:"Close the source's open request first"`
	MarkFetched bool              `json:"mark_fetched,omitempty" doc:"Move the position, and transfer nothing"`
	AcceptGap   bool              `json:"accept_gap,omitempty" doc:"Go on although the input has been partly pruned"`
}

// Run is the answer to running a transfer or activating a store. Its counts are those of all its requests.
type Run struct {
	Request string `json:"request" doc:"The last of the requests; empty if nothing was due"`
	Status  string `json:"status" enum:"green,waiting,red,open,undone"`
	transfer.Counts
	Requests []Request `json:"requests"`
	LeftOpen *Request  `json:"left_open,omitempty" doc:"The source's open request, which a standard transfer does not take"`
}

func (s *server) routeTransfers(api huma.API) {
	route(api, http.MethodPost, "/v1/transfers/{name}/run", "Run a standard transfer", s.runTransfer)
	route(api, http.MethodPost, "/v1/stores/{name}/activate", "Activate the requests that wait for a store", s.activate)
}

func (s *server) runTransfer(ctx context.Context, in *withBody[Order]) (Run, error) {
	t, err := s.plan.Transfer(in.Name)
	if err == nil && in.Body.AcceptGap {
		if err = s.Transfers.AcceptGap(ctx, t); err == nil && t.IsRealtime() {
			return s.summarize(nil), s.followUp(ctx, t.From.Name)
		}
	}
	if err == nil && in.Body.Close && t.From.Source != nil && !t.IsRealtime() {
		_, err = s.Transfers.Staging.CloseRequest(ctx, t.From.Source.Source)
	}
	if err != nil {
		return Run{}, err
	}
	requests, err := s.Transfers.Run(ctx, t, transfer.Order{Set: in.Body.Set, MarkFetched: in.Body.MarkFetched})
	if err != nil {
		return Run{}, err
	}
	run := s.summarize(requests)
	if run.LeftOpen, err = s.leftOpen(ctx, t); err != nil {
		return run, err
	}
	return run, s.followUp(ctx, t.To.Name)
}

func (s *server) leftOpen(ctx context.Context, t *plan.Transfer) (*Request, error) {
	if t.From.Source == nil {
		return nil, nil
	}
	newest, err := s.Transfers.Staging.NewestRequest(ctx, t.From.Name)
	if !newest.IsOpen() {
		return nil, err
	}
	return new(ofSource(newest)), nil
}

func (s *server) activate(ctx context.Context, in *named) (Run, error) {
	target, err := s.plan.Store(in.Name)
	if err != nil {
		return Run{}, err
	}
	requests, err := s.Transfers.Activate(ctx, target)
	if err != nil {
		return Run{}, err
	}
	return s.summarize(requests), s.followUp(ctx, target.Name)
}

// summarize gives a run the status of the request that is furthest from green.
func (s *server) summarize(requests []transfer.Request) Run {
	run := Run{Status: string(transfer.Green), Requests: []Request{}}
	for _, request := range requests {
		run.Request, run.Requests = request.ID, append(run.Requests, s.ofTransfer(request))
		if run.Add(request.Counts); request.Status != transfer.Green && run.Status != string(transfer.Red) {
			run.Status = string(request.Status)
		}
	}
	return run
}
