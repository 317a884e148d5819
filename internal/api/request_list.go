package api

import (
	"context"
	"slices"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/staging"
	"freshet/internal/transfer"
)

type requestList struct {
	Name   string `query:"name" doc:"A source or a transfer; source/NAME and transfer/NAME tell the two apart"`
	Status string `query:"status" enum:"open,closed,waiting,green,red,undone"`
	Offset int    `query:"offset" minimum:"0" maximum:"100000" doc:"Leave out so many of the newest"`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"100000"`
}

// listRequests takes three queries, however many sources and transfers there are.
func (s *server) listRequests(ctx context.Context, in *requestList) ([]Request, error) {
	sources, transfers, err := s.ownersOf(in.Name)
	if err != nil {
		return nil, err
	}
	requests, most := []Request{}, in.Offset+in.Limit
	var undone []staging.RequestRef
	err = s.Transfers.Engine.Read(ctx, func(from control.Reader) error {
		theirs, err := transfer.Newest(ctx, from, transfers, transfer.Status(in.Status), most)
		for _, request := range theirs {
			requests = append(requests, s.ofTransfer(request))
		}
		if err == nil {
			undone, err = transfer.Withdrawn(ctx, from)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	staged, err := s.sourceRequests(ctx, sources, in.Status, undone, most)
	requests = append(staged, requests...)
	slices.SortStableFunc(requests, func(a, b Request) int { return b.OpenedAt.Compare(a.OpenedAt) })
	return requests[min(len(requests), in.Offset):min(len(requests), most)], err
}

func (s *server) sourceRequests(ctx context.Context, sources []string, status string, undone []staging.RequestRef, most int) ([]Request, error) {
	requests := []Request{}
	if len(sources) == 0 || !slices.Contains([]string{"", "open", "closed", string(transfer.Undone)}, status) {
		return requests, nil
	}
	chosen := staging.RequestChoice{Sources: sources, OnlyOpen: status == "open", OnlyClosed: status == "closed"}
	if status != "" {
		chosen.Listed, chosen.OnlyListed = undone, status == string(transfer.Undone)
	}
	staged, err := s.Transfers.Staging.NewestRequests(ctx, chosen, most)
	for _, one := range staged {
		request := ofSource(one)
		if slices.Contains(undone, staging.RequestRef{Source: one.Source, Number: one.Number}) {
			request.Status = string(transfer.Undone)
		}
		requests = append(requests, request)
	}
	return requests, err
}

// ownersOf finds the sources and transfers that a name stands for. A store's stands for the transfers into it.
func (s *server) ownersOf(wanted string) (sources []string, transfers []*plan.Transfer, _ error) {
	var known []string
	chosen := func(kind, name string) bool {
		known = append(known, name)
		return wanted == "" || wanted == name || wanted == kind+"/"+name
	}
	for _, source := range s.plan.Sources {
		if chosen(plan.SourceKind, source.Name) {
			sources = append(sources, source.Name)
		}
	}
	for _, t := range s.plan.Transfers {
		if chosen(plan.TransferKind, t.Name) || wanted == t.To.Name || wanted == plan.StoreKind+"/"+t.To.Name {
			transfers = append(transfers, t)
		}
	}
	if wanted != "" && len(sources)+len(transfers) == 0 {
		return nil, nil, problem.Unknown("source or transfer", wanted, slices.Compact(slices.Sorted(slices.Values(known))))
	}
	return sources, transfers, nil
}
