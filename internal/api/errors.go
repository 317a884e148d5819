package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/format"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/transfer"
)

// Entry is a record on an error stack.
type Entry struct {
	ID        int64           `json:"id"`
	State     string          `json:"state" enum:"failed,held"`
	Reason    string          `json:"reason"`
	Step      string          `json:"step,omitempty" enum:"conversion,fill,filter,lookup,rule,check,store"`
	Field     string          `json:"field,omitempty"`
	Value     string          `json:"value,omitempty"`
	Request   string          `json:"request"`
	StackedAt time.Time       `json:"stacked_at"`
	Record    json.RawMessage `json:"record"`
}

// Choice chooses records on an error stack. All that is given has to hold.
type Choice struct {
	IDs    []int64 `json:"ids,omitempty" query:"ids"`
	State  string  `json:"state,omitempty" query:"state" enum:"failed,held"`
	Reason string  `json:"reason,omitempty" query:"reason" doc:"A part of the reason"`
	Cause  string  `json:"cause,omitempty" query:"cause" doc:"Exactly one of the causes"`
	UpTo   int64   `json:"up_to,omitempty" query:"up_to" doc:"The highest id"`
	Where  string  `json:"where,omitempty" query:"where" doc:"A condition on the record's fields, in SQL"`
	All    bool    `json:"all,omitempty" doc:"Edit and discard need this, if nothing else is given"`
}

// IsEmpty reports whether the choice leaves out nothing.
func (c Choice) IsEmpty() bool {
	return len(c.IDs) == 0 && c.UpTo == 0 && c.State+c.Reason+c.Cause+c.Where == ""
}

// Edit changes fields of the chosen records.
type Edit struct {
	Choice
	Set map[string]string `json:"set" minProperties:"1" doc:"Each field's new value, as text; null stands for NULL"`
}

// Mended is the answer to an edit or a discard.
type Mended struct {
	Records int64 `json:"records"`
}

// Retried is the answer to a retry.
type Retried struct {
	Request string `json:"request" doc:"Empty if there was nothing to retry"`
	Status  string `json:"status" enum:"green,waiting,red"`
	transfer.Counts
}

type entryCount struct {
	Name string `path:"name"`
	Choice
}

type entryList struct {
	Name string `path:"name"`
	Choice
	After int64 `query:"after" doc:"List the records after the one with this id"`
	Limit int   `query:"limit" default:"1000" minimum:"1" maximum:"100000"`
}

type withBody[T any] struct {
	Name string `path:"name"`
	Body T      `required:"false"`
}

func (s *server) routeErrors(api huma.API) {
	const stack = "/v1/transfers/{name}/errors"
	route(api, http.MethodGet, stack, "List stacked records, in the order of arrival", s.listEntries)
	route(api, http.MethodGet, stack+"/count", "Count stacked records", s.countEntries)
	route(api, http.MethodPost, stack+"/retry", "Try stacked records again, each with its group", s.retry)
	route(api, http.MethodPost, stack+"/edit", "Change stacked records", func(ctx context.Context, in *withBody[Edit]) (Mended, error) {
		return s.mend(ctx, in.Name, in.Body.Choice, func(t *plan.Transfer, chosen errorstack.Selection) (int64, error) {
			return s.Transfers.Edit(ctx, t, chosen, in.Body.Set, callerOf(ctx))
		})
	})
	route(api, http.MethodPost, stack+"/discard", "Give up stacked records", func(ctx context.Context, in *withBody[Choice]) (Mended, error) {
		return s.mend(ctx, in.Name, in.Body, func(t *plan.Transfer, chosen errorstack.Selection) (int64, error) {
			return s.Transfers.Discard(ctx, t, chosen, callerOf(ctx))
		})
	})
	route(api, http.MethodGet, stack+"/causes", "Count failed records by cause", fromStack(s, errorstack.Stack.Causes))
	route(api, http.MethodGet, stack+"/log", "List the newest edits and discards", fromStack(s, errorstack.Stack.Actions))
}

func fromStack[T any](s *server, read func(errorstack.Stack, context.Context, control.Reader) (T, error)) func(context.Context, *named) (T, error) {
	return func(ctx context.Context, in *named) (out T, _ error) {
		t, err := s.plan.Transfer(in.Name)
		if err != nil {
			return out, err
		}
		err = s.Transfers.Engine.Read(ctx, func(from control.Reader) error {
			out, err = read(t.Stack(), ctx, from)
			return err
		})
		return out, err
	}
}

func (s *server) choose(ctx context.Context, name string, choice Choice) (*plan.Transfer, errorstack.Selection, error) {
	selection := errorstack.Selection{
		IDs: choice.IDs, UpTo: choice.UpTo, State: errorstack.State(choice.State), Reason: choice.Reason, Cause: choice.Cause, Where: choice.Where,
	}
	t, err := s.plan.Transfer(name)
	if err == nil {
		err = s.plan.VetCondition(ctx, s.Transfers.Engine, t.From.Schema.Fields, choice.Where)
	}
	return t, selection, err
}

func (s *server) listEntries(ctx context.Context, in *entryList) ([]Entry, error) {
	t, selection, err := s.choose(ctx, in.Name, in.Choice)
	if err != nil {
		return nil, err
	}
	selection.After = in.After
	stacked, err := s.Transfers.Entries(ctx, t, selection, in.Limit)
	entries := make([]Entry, len(stacked))
	for i, e := range stacked {
		entries[i] = Entry{
			ID: e.ID, State: string(e.State), Reason: cmp.Or(e.Reason, errorstack.HeldReason), Step: string(e.Step),
			Field: e.Field, Value: e.Value, Request: transfer.RequestID(t, e.Request), StackedAt: e.StackedAt,
			Record: format.RenderJSON(t.From.Schema, e.Row),
		}
	}
	return entries, err
}

func (s *server) countEntries(ctx context.Context, in *entryCount) (extent errorstack.Extent, _ error) {
	t, selection, err := s.choose(ctx, in.Name, in.Choice)
	if err != nil {
		return extent, err
	}
	err = s.Transfers.Engine.Read(ctx, func(from control.Reader) error {
		extent, err = t.Stack().Measure(ctx, from, selection)
		return err
	})
	return extent, transfer.OperatorError(s.Transfers.Engine.Blame(err))
}

func (s *server) retry(ctx context.Context, in *withBody[Choice]) (Retried, error) {
	t, selection, err := s.choose(ctx, in.Name, in.Body)
	if err != nil {
		return Retried{}, err
	}
	chosen := &selection
	if in.Body.IsEmpty() {
		chosen = nil
	}
	request, err := s.Transfers.Retry(ctx, t, chosen)
	if err != nil {
		return Retried{}, err
	}
	return Retried{request.ID, string(cmp.Or(request.Status, transfer.Green)), request.Counts}, s.followUpAround(ctx, t.To.Name, []*plan.Transfer{t})
}

func (s *server) mend(ctx context.Context, name string, choice Choice, work func(*plan.Transfer, errorstack.Selection) (int64, error)) (Mended, error) {
	t, selection, err := s.choose(ctx, name, choice)
	if err == nil && choice.IsEmpty() && !choice.All {
		err = problem.New(problem.Invalid, "say which records: by id, reason, state or condition, or all")
	}
	if err != nil {
		return Mended{}, err
	}
	count, err := work(t, selection)
	if err != nil {
		return Mended{}, err
	}
	return Mended{count}, s.followUpAround(ctx, t.To.Name, []*plan.Transfer{t})
}
