package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/staging"
	"freshet/internal/transfer"
)

// Request is a request of a source or of a transfer. A source's has only the counts records and invalid.
type Request struct {
	ID            string     `json:"id"`
	Kind          string     `json:"kind" enum:"source,realtime,retry"`
	Name          string     `json:"name" doc:"Of its source or transfer"`
	Status        string     `json:"status" enum:"open,closed,green,red"`
	OpenedAt      time.Time  `json:"opened_at"`
	ClosedAt      *time.Time `json:"closed_at"`
	ClosedBy      string     `json:"closed_by,omitempty" enum:"max_records,max_age,command,load"`
	File          string     `json:"file,omitempty" doc:"From which a source's request was loaded"`
	Full          bool       `json:"full,omitempty" doc:"It has all that the source holds"`
	SourceRequest string     `json:"source_request,omitempty"`
	RulesVersion  int        `json:"rules_version,omitempty"`
	Records       int64      `json:"records"`
	Invalid       *int64     `json:"invalid,omitempty"`
	*transfer.Counts
	Messages []transfer.Message `json:"messages,omitempty"`
}

// RequestDetail is a request with what belongs to it.
type RequestDetail struct {
	Request
	Transfers []Request      `json:"transfer_requests,omitempty" doc:"Those that took a source's request"`
	Staged    []StagedRecord `json:"staged,omitempty"`
}

type requestList struct {
	Name  string `query:"name" doc:"A source or a transfer; source/NAME and transfer/NAME tell the two apart"`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"100000"`
}

type requestQuery struct {
	ID      string `path:"id"`
	Records string `query:"records" default:"invalid" enum:"invalid,all" doc:"Which staged records to list"`
	After   int64  `query:"after" doc:"List the records after the one with this id"`
	Limit   int    `query:"limit" default:"100" minimum:"1" maximum:"100000"`
}

type named struct {
	Name string `path:"name"`
}

type identified struct {
	ID string `path:"id"`
}

func (s *server) routeRequests(api huma.API) {
	route(api, http.MethodGet, "/v1/requests", "List requests, the newest first", s.listRequests)
	route(api, http.MethodGet, "/v1/requests/{id}", "Show a request", s.showRequest)
	route(api, http.MethodPost, "/v1/requests/{id}/release", "Let a red request's valid records through", s.releaseRequest)
	route(api, http.MethodPost, "/v1/sources/{name}/close", "Close a source's open request, and its transfers'", s.closeRequest)
}

func optional(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}

func ofSource(r staging.Request) Request {
	status := "closed"
	if r.IsOpen() {
		status = "open"
	}
	return Request{
		ID: r.ID(), Kind: "source", Name: r.Source, Status: status, OpenedAt: r.OpenedAt, ClosedAt: optional(r.ClosedAt),
		ClosedBy: r.ClosedBy, Records: r.Records, Invalid: &r.Invalid, File: r.File, Full: r.Full,
	}
}

func ofTransfer(t *plan.Transfer, r transfer.Request) Request {
	return Request{
		ID: r.ID, Kind: r.Kind, Name: t.Name, Status: string(r.Status), OpenedAt: r.OpenedAt, ClosedAt: optional(r.ClosedAt),
		SourceRequest: r.SourceRequest, RulesVersion: r.RulesVersion, Records: r.Records, Counts: &r.Counts, Messages: r.Messages,
	}
}

func (s *server) listRequests(ctx context.Context, in *requestList) ([]Request, error) {
	requests, known, found := []Request{}, []string{}, in.Name == ""
	chosen := func(kind, name string) bool {
		matches := in.Name == "" || in.Name == name || in.Name == kind+"/"+name
		known, found = append(known, name), found || matches
		return matches
	}
	for _, source := range s.plan.Sources {
		if chosen("source", source.Name) {
			own, err := s.Transfers.Staging.Requests(ctx, source.Name, in.Limit)
			if err != nil {
				return nil, err
			}
			for _, request := range own {
				requests = append(requests, ofSource(request))
			}
		}
	}
	transfers := slices.DeleteFunc(slices.Clone(s.plan.Transfers), func(t *plan.Transfer) bool {
		return !chosen("transfer", t.Name) && in.Name != t.To.Name
	})
	if !found && len(transfers) == 0 {
		return nil, problem.Unknown("source or transfer", in.Name, slices.Compact(slices.Sorted(slices.Values(known))))
	}
	theirs, err := s.transferRequests(ctx, transfers, 0, in.Limit)
	requests = append(requests, theirs...)
	slices.SortStableFunc(requests, func(a, b Request) int { return b.OpenedAt.Compare(a.OpenedAt) })
	return requests[:min(len(requests), in.Limit)], err
}

func (s *server) transferRequests(ctx context.Context, transfers []*plan.Transfer, sourceRequest int64, limit int) (all []Request, _ error) {
	for _, t := range transfers {
		own, err := s.Transfers.Requests(ctx, t, sourceRequest, limit)
		if err != nil {
			return nil, err
		}
		for _, request := range own {
			all = append(all, ofTransfer(t, request))
		}
	}
	return all, nil
}

// reference is a request's id, taken apart. It has either a source or a transfer.
type reference struct {
	source   *plan.Source
	transfer *plan.Transfer
	number   int64
}

var requestID = regexp.MustCompile(`^(` + staging.RequestPrefix + `|` + transfer.RequestPrefix + `)(.+)-(\d{1,18})$`)

func (s *server) parseRequestID(id string) (ref reference, err error) {
	parts := requestID.FindStringSubmatch(id)
	if parts == nil {
		return ref, problem.New(problem.NotFound, "there is no request %q; ids look like s-web-1 and t-web-1, see freshet request list", id)
	}
	ref.number, _ = strconv.ParseInt(parts[3], 10, 64) // 18 digits always fit
	if parts[1] == staging.RequestPrefix {
		ref.source, err = s.plan.Source(parts[2])
	} else {
		ref.transfer, err = s.plan.Transfer(parts[2])
	}
	return ref, err
}

func (s *server) showRequest(ctx context.Context, in *requestQuery) (detail RequestDetail, err error) {
	ref, err := s.parseRequestID(in.ID)
	if err != nil {
		return detail, err
	}
	if ref.transfer != nil {
		detail.Request, err = s.transferRequest(ctx, ref)
		return detail, err
	}
	request, err := s.Transfers.Staging.Request(ctx, ref.source.Name, ref.number)
	if err != nil {
		return detail, err
	}
	detail.Request = ofSource(request)
	if detail.Transfers, err = s.transferRequests(ctx, s.plan.From(ref.source.Name), ref.number, in.Limit); err != nil {
		return detail, err
	}
	detail.Staged, err = s.stagedRecords(ctx, ref.source, request, in)
	return detail, err
}

func (s *server) transferRequest(ctx context.Context, ref reference) (Request, error) {
	request, err := s.Transfers.Request(ctx, ref.transfer, ref.number)
	if err != nil {
		return Request{}, err
	}
	return ofTransfer(ref.transfer, *request), nil
}

// Closed is the answer to closing a source's request.
type Closed struct {
	Request *Request `json:"closed" doc:"Null if no request was open"`
}

func (s *server) closeRequest(ctx context.Context, in *named) (Closed, error) {
	source, err := s.plan.Source(in.Name)
	if err != nil {
		return Closed{}, err
	}
	closed, err := s.Transfers.Staging.CloseRequest(ctx, source.Source)
	if err != nil || closed.Number == 0 {
		return Closed{}, err
	}
	request := ofSource(closed)
	return Closed{&request}, s.followUp(ctx, source.Stream)
}

func (s *server) releaseRequest(ctx context.Context, in *identified) (Request, error) {
	ref, err := s.parseRequestID(in.ID)
	if err == nil && ref.transfer == nil {
		err = problem.New(problem.Invalid, "%s is a source's request; only a transfer's can be red, see freshet status", in.ID)
	}
	if err != nil {
		return Request{}, err
	}
	err = s.Transfers.Release(ctx, ref.transfer, ref.number)
	if err := cmp.Or(err, s.followUp(ctx, ref.transfer.From.Name)); err != nil {
		return Request{}, err
	}
	return s.transferRequest(ctx, ref)
}

// followUp waits until the transfers of a source or store have dealt with what a command did. One that is not moving is
// no failure of the command.
func (s *server) followUp(ctx context.Context, name string) error {
	s.Daemon.Announce(name)
	err := s.Daemon.Await(ctx, name)
	if _, stalled := errors.AsType[*daemon.Stall](err); stalled {
		return nil
	}
	return err
}
