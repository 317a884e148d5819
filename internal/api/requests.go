package api

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/staging"
	"freshet/internal/transfer"
)

// Request is a request of a source or of a transfer. A source's has only the counts records and invalid.
type Request struct {
	ID            string     `json:"id"`
	Kind          string     `json:"kind" enum:"source,realtime,standard,fetched,retry,replay"`
	Name          string     `json:"name" doc:"Of its source or transfer"`
	Status        string     `json:"status" enum:"open,closed,waiting,green,red,undone"`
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
	Variables transfer.Values    `json:"variables,omitempty"`
	Messages  []transfer.Message `json:"messages,omitempty"`
	Awaits    string             `json:"awaits,omitempty" doc:"The command that a request needs to be activated"`
}

// RequestDetail is a request with what belongs to it.
type RequestDetail struct {
	Request
	Transfers []Request      `json:"transfer_requests,omitempty" doc:"Those that took a source's request"`
	Sources   []Request      `json:"source_requests,omitempty" doc:"Those that a transfer's request took"`
	Staged    []StagedRecord `json:"staged,omitempty"`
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
	route(api, http.MethodPost, "/v1/requests/{id}/release", "Let the valid records of a red or waiting request through", s.releaseRequest)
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

func (s *server) ofTransfer(r transfer.Request) Request {
	request := Request{
		ID: r.ID, Kind: string(r.Kind), Name: r.Transfer.Name, Status: string(r.Status), OpenedAt: r.OpenedAt, ClosedAt: optional(r.ClosedAt),
		SourceRequest: r.SourceRequest, RulesVersion: r.RulesVersion, Records: r.Records, Counts: &r.Counts, Messages: r.Messages,
		Variables: transfer.Values{},
	}
	for name, value := range r.Variables {
		if value != nil {
			value = new(s.plan.Project.Conceal(*value))
		}
		request.Variables[name] = value
	}
	if r.IsPending() {
		request.Awaits = r.Awaits()
	}
	return request
}

// ofSources is ofSource that knows which of a source's requests have been undone.
func (s *server) ofSources(ctx context.Context, source string, staged ...staging.Request) (requests []Request, err error) {
	err = s.Transfers.Engine.Read(ctx, func(from control.Reader) error {
		withdrawals, err := transfer.Withdrawals(ctx, from, source)
		for _, one := range staged {
			request := ofSource(one)
			if _, undone := withdrawals[one.Number]; undone {
				request.Status = string(transfer.Undone)
			}
			requests = append(requests, request)
		}
		return err
	})
	return requests, err
}

func (s *server) transferRequests(ctx context.Context, transfers []*plan.Transfer, sourceRequest int64, limit int) (all []Request, _ error) {
	for _, t := range transfers {
		own, err := s.Transfers.Requests(ctx, t, sourceRequest, limit)
		if err != nil {
			return nil, err
		}
		for _, request := range own {
			all = append(all, s.ofTransfer(request))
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

// IsRequestID reports whether a text has the form of a request's id.
func IsRequestID(text string) bool { return requestID.MatchString(text) }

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
		return s.showTransferRequest(ctx, ref, in.Limit)
	}
	request, err := s.Transfers.Staging.Request(ctx, ref.source.Name, ref.number)
	if err != nil {
		return detail, err
	}
	own, err := s.ofSources(ctx, ref.source.Name, request)
	if err != nil {
		return detail, err
	}
	detail.Request = own[0]
	if detail.Transfers, err = s.transferRequests(ctx, s.plan.From(ref.source.Name), ref.number, in.Limit); err != nil {
		return detail, err
	}
	detail.Staged, err = s.stagedRecords(ctx, ref.source, request, in)
	return detail, err
}

func (s *server) showTransferRequest(ctx context.Context, ref reference, limit int) (detail RequestDetail, _ error) {
	request, err := s.Transfers.Request(ctx, ref.transfer, ref.number)
	if err != nil {
		return detail, err
	}
	source := ref.transfer.From.Source
	if detail.Request = s.ofTransfer(*request); source == nil || !request.Takes() {
		return detail, nil
	}
	taken, err := s.Transfers.Staging.RequestsWithin(ctx, source.Name, request.Span.After, request.Span.UpTo, limit)
	if err == nil {
		detail.Sources, err = s.ofSources(ctx, source.Name, taken...)
	}
	return detail, err
}

func (s *server) transferRequest(ctx context.Context, ref reference) (Request, error) {
	request, err := s.Transfers.Request(ctx, ref.transfer, ref.number)
	if err != nil {
		return Request{}, err
	}
	return s.ofTransfer(*request), nil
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
	if err != nil {
		return Closed{}, err
	} else if closed.Number == 0 { // what a threshold or an interrupted call has closed may not have arrived yet
		return Closed{}, s.followUp(ctx, source.Name)
	}
	request := ofSource(closed)
	return Closed{&request}, s.followUp(ctx, source.Name)
}

func (s *server) releaseRequest(ctx context.Context, in *identified) (Request, error) {
	ref, err := s.parseRequestID(in.ID)
	if err == nil && ref.transfer == nil {
		err = problem.New(problem.Invalid, "%s is a source's request; only a transfer's can wait for a release, see freshet status", in.ID)
	}
	if err != nil {
		return Request{}, err
	}
	err = s.Transfers.Release(ctx, ref.transfer, ref.number)
	if err := cmp.Or(err, s.followUpAround(ctx, ref.transfer.To.Name, []*plan.Transfer{ref.transfer})); err != nil {
		return Request{}, err
	}
	return s.transferRequest(ctx, ref)
}

// followUp waits until the transfers of a source or store have dealt with what a command did. One that is not moving is
// no failure of the command.
func (s *server) followUp(ctx context.Context, name string) error {
	if err := s.Daemon.Rush(ctx, name); !daemon.IsStall(err) {
		return err
	}
	return nil
}
