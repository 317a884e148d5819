package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/project"
	"freshet/internal/transfer"
)

// These are the steps that move records. Their messages are kept, so they leave out the values of those.

func (d doing) startRealtime(ctx context.Context) (string, error) { return d.switchRealtime(ctx, true) }
func (d doing) stopRealtime(ctx context.Context) (string, error)  { return d.switchRealtime(ctx, false) }

func (d doing) switchRealtime(ctx context.Context, on bool) (string, error) {
	switched, err := ask[[]daemon.Switched](ctx, d.Client, api.RealtimePath(on), api.Sources{Sources: project.Values(d.Names)})
	var parts []string
	for _, one := range switched {
		parts = append(parts, one.Describe(on))
	}
	return strings.Join(parts, "; "), err
}

func (d doing) closeRequest(ctx context.Context) (string, error) {
	closed, err := ask[api.Closed](ctx, d.Client, "/v1/sources/"+d.Name()+"/close", struct{}{})
	if closed.Request == nil {
		return "no request was open", err
	}
	return "closed " + closed.Request.ID + ", with " + count(closed.Request.Records, "record"), nil
}

// since gives the requests of a kind that the attempt made before it was interrupted, the newest first.
func (d doing) since(ctx context.Context, object, kind string) ([]api.Request, error) {
	const none = "none"
	requests, err := ask[[]api.Request](ctx, d.Client, "/v1/requests?limit=100&name="+object, nil)
	if err != nil {
		return nil, err
	}
	requests = append(slices.DeleteFunc(requests, func(r api.Request) bool { return r.Kind != kind }), api.Request{ID: none})
	if d.Memo == "" {
		return nil, d.Remember(requests[0].ID)
	}
	return requests[:slices.IndexFunc(requests, func(r api.Request) bool { return r.ID == d.Memo || r.ID == none })], nil
}

func (d doing) load(ctx context.Context) (string, error) {
	before, err := d.since(ctx, "source/"+d.Name(), "source")
	if err != nil {
		return "", err
	}
	order := api.Load{Full: d.Full}
	if i := slices.IndexFunc(before, func(r api.Request) bool { return r.Full }); d.Full && i >= 0 {
		// It would be staged a second time. Loaded as a known file, it is only waited for.
		order, before = api.Load{Files: []string{before[i].File}}, before[i:i+1]
	}
	loaded, err := ask[api.Loaded](ctx, d.Client, "/v1/sources/"+d.Name()+"/load", order)
	files := int64(len(before) + len(slices.DeleteFunc(loaded.Files, func(f api.LoadedFile) bool { return f.Duplicate })))
	for _, request := range before {
		loaded.Records += request.Records
	}
	switch {
	case err != nil:
		return "", err
	case loaded.Error != "":
		return "", errors.New(loaded.Error)
	case loaded.Status == string(transfer.Red):
		return "", fmt.Errorf("a transfer of request %s is red; see freshet status", loaded.Request)
	case files == 0:
		return "there was no new file", nil
	default:
		return count(files, "file") + ", " + counted(loaded.Records, loaded.Failed, loaded.Held), nil
	}
}

func (d doing) spec() *project.Transfer {
	return d.Project.Transfers[slices.IndexFunc(d.Project.Transfers, func(t *project.Transfer) bool { return t.Name == d.Name() })]
}

func (d doing) transfer(ctx context.Context) (string, error) {
	if d.spec().Full { // it would deliver everything a second time
		before, err := d.since(ctx, "transfer/"+d.Name(), string(transfer.Standard))
		if err != nil {
			return "", err
		} else if len(before) > 0 && before[0].Status != string(transfer.Open) && (before[0].Status != string(transfer.Waiting) || before[0].Awaits != "") {
			return describe(before[:1], "")
		}
	}
	run, err := ask[api.Run](ctx, d.Client, "/v1/transfers/"+d.Name()+"/run", api.Order{Set: d.Set, Close: d.Close})
	if err != nil {
		return "", err
	}
	message, err := describe(run.Requests, "nothing was due")
	if run.LeftOpen != nil {
		message += "; request " + run.LeftOpen.ID + " is still open, and was not taken"
	}
	return message, err
}

func (d doing) activate(ctx context.Context) (string, error) {
	run, err := ask[api.Run](ctx, d.Client, "/v1/stores/"+d.Name()+"/activate", struct{}{})
	if err != nil {
		return "", err
	}
	message, err := describe(run.Requests, "no request was waiting")
	if i := slices.IndexFunc(run.Requests, func(r api.Request) bool { return r.Awaits != "" }); err == nil && i >= 0 {
		err = fmt.Errorf("request %s cannot be activated yet; next: %s", run.Requests[i].ID, run.Requests[i].Awaits)
	}
	return message, err
}

// describe fails if a request is red.
func describe(requests []api.Request, ifNone string) (string, error) {
	var records, failed, held int64
	for _, r := range requests {
		if records, failed, held = records+r.Records, failed+r.Failed, held+r.Held; r.Status == string(transfer.Red) {
			return "", fmt.Errorf("request %s is red: %s; see freshet request show %[1]s", r.ID, counted(r.Records, r.Failed, r.Held))
		}
	}
	if len(requests) == 0 {
		return ifNone, nil
	}
	last, which := requests[len(requests)-1], "request "
	if len(requests) > 1 {
		which = fmt.Sprintf("%d requests, of which ", len(requests))
	}
	return fmt.Sprintf("%s%s is %s: %s", which, last.ID, last.Status, counted(records, failed, held)), nil
}

func (d doing) retryErrors(ctx context.Context) (string, error) {
	retried, err := ask[api.Retried](ctx, d.Client, "/v1/transfers/"+d.Name()+"/errors/retry", struct{}{})
	if err == nil && retried.Status == string(transfer.Red) {
		err = fmt.Errorf("request %s is red; see freshet request show %[1]s", retried.Request)
	}
	return "tried " + counted(retried.Records, retried.Failed, retried.Held), err
}

// undoPrevious keeps the newest request, unless a later step is going to deliver a newer one.
func (d doing) undoPrevious(ctx context.Context) (string, error) {
	comes := func(kind project.StepKind, name string) bool {
		return slices.ContainsFunc(d.Project.Chain(d.Run.Chain).Steps, func(s *project.Step) bool {
			return s.Kind == kind && s.Name() == name && s.Follows(d.Step)
		})
	}
	spec, choice := d.spec(), api.Previous{All: comes(project.RunTransfer, d.Name())}
	fromSource := slices.ContainsFunc(d.Project.Sources, func(s *project.Source) bool { return s.Name == spec.From.Value })
	if choice.All && fromSource && !comes(project.LoadFiles, spec.From.Value) {
		objects, err := ask[[]api.Object](ctx, d.Client, "/v1/objects/"+d.Name()+"?kind=transfer", nil)
		if err != nil {
			return "", err
		}
		choice.All = objects[0].Transfer != nil && objects[0].Transfer.Due > 0
	}
	repaired, err := ask[api.Repaired](ctx, d.Client, "/v1/transfers/"+d.Name()+"/undo-previous", choice)
	return "undid " + count(int64(len(repaired.Undone)), "request"), err
}

func (d doing) delete(ctx context.Context) (string, error) {
	repaired, err := ask[api.Repaired](ctx, d.Client, "/v1/stores/"+d.Name()+"/delete", api.Rows{Where: d.SQL.Value})
	var rows int64
	for _, change := range repaired.Stores {
		rows += change.Deleted
	}
	return "deleted " + count(rows, "row"), err
}
