package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/query"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// Status is the state of a whole project.
type Status struct {
	Sources   []SourceStatus   `json:"sources"`
	Transfers []TransferStatus `json:"transfers"`
	Stores    []StoreStatus    `json:"stores"`
	Daemons   []Listing        `json:"daemons"`

	unheard bool // see report
}

// SourceStatus is what a source has staged.
type SourceStatus struct {
	Name        string               `json:"name"`
	Records     int64                `json:"records"`
	Invalid     int64                `json:"invalid"`
	OpenRequest string               `json:"open_request,omitempty"`
	Undeclared  []staging.Undeclared `json:"undeclared_fields"`
	Pulling     *Pulling             `json:"database,omitempty"`
	Problem     *Stall               `json:"problem,omitempty"`
}

// TransferStatus is how far a transfer has come. Its counts are those of all its records so far.
type TransferStatus struct {
	Name  string  `json:"name"`
	From  string  `json:"from"`
	To    string  `json:"to"`
	State string  `json:"state" enum:"current,behind,due,open,waiting,stopped,red,failing,copying,paused" doc:"A standard transfer is due, never behind; open is running or interrupted"`
	Due   int64   `json:"due"`
	Lag   float64 `json:"lag_seconds"`
	transfer.Counts
	Problem *Stall `json:"problem,omitempty"`
}

// StoreStatus is what a store holds.
type StoreStatus struct {
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	Rows      int64     `json:"rows"`
	FreshAsOf time.Time `json:"fresh_as_of"`
	Outdated  bool      `json:"outdated" doc:"Its rules have changed since some of its rows were computed"`
}

// Status reports on every object.
func (d *Daemon) Status(ctx context.Context) (Status, error) {
	if err := d.roster.reload(ctx); err != nil {
		return Status{}, err
	}
	status := Status{[]SourceStatus{}, []TransferStatus{}, []StoreStatus{}, d.Daemons(), false}
	reported, err := d.gather(ctx, inputsOf(d.plan))
	if status.unheard = reported.unheard; err != nil {
		return status, err
	}
	err = d.queries.Read(ctx, func(from control.Reader, positions map[int]transfer.Position, fresh query.Freshness) error {
		totals, err := transfer.Totals(ctx, from)
		if err != nil {
			return err
		}
		for _, t := range d.plan.Transfers {
			one, err := d.transferStatus(ctx, from, t, positions[t.ID], totals[t.ID], (*Stall)(reported.Transfers[t.Name]))
			if err != nil {
				return err
			}
			status.Transfers = append(status.Transfers, one)
		}
		states, err := store.States(ctx, from)
		if err != nil {
			return err
		}
		for _, s := range d.plan.Stores {
			asOf, err := fresh.Of(ctx, s)
			if err != nil {
				return err
			}
			status.Stores = append(status.Stores, StoreStatus{s.Name, string(s.Kind), states[s.ID].Rows, asOf, states[s.ID].Outdated != ""})
		}
		return nil
	})
	for _, source := range d.plan.Sources {
		if err == nil {
			var one SourceStatus
			one, err = d.sourceStatus(ctx, source, reported.Sources[source.Name])
			status.Sources = append(status.Sources, one)
		}
	}
	status.showCopies()
	return status, err
}

// showCopies has the transfers say that their stores lag behind the rest of their database.
func (s Status) showCopies() {
	states := map[string]string{}
	for _, source := range s.Sources {
		if p := source.Pulling; p != nil && (p.State == Copying || p.State == Paused) {
			states[source.Name] = p.State
		}
	}
	for i, t := range s.Transfers {
		if t.State == "current" {
			s.Transfers[i].State = cmp.Or(states[t.From], t.State)
		}
	}
}

func (d *Daemon) sourceStatus(ctx context.Context, source *plan.Source, reported sourceReport) (status SourceStatus, err error) {
	log := d.transfers.Staging
	status.Pulling, status.Problem = d.pulling(ctx, source, reported)
	status.Name, status.Problem = source.Name, cmp.Or(status.Problem, (*Stall)(reported.Problem))
	if status.Records, status.Invalid, err = log.Totals(ctx, source.Name); err != nil {
		return status, err
	}
	newest, err := log.NewestRequest(ctx, source.Name)
	if err != nil {
		return status, err
	}
	if newest.IsOpen() {
		status.OpenRequest = newest.ID()
	}
	status.Undeclared, err = log.Undeclared(ctx, source.Name)
	status.Undeclared = slices.DeleteFunc(status.Undeclared, func(u staging.Undeclared) bool { return source.Declares(u.Name) })
	return status, err
}

func (d *Daemon) transferStatus(ctx context.Context, from control.Reader, t *plan.Transfer, position transfer.Position,
	totals transfer.Counts, stall *Stall,
) (TransferStatus, error) {
	status := TransferStatus{Name: t.Name, From: t.From.Name, To: t.To.Name, State: "current", Counts: totals}
	oldest, err := d.transfers.Oldest(ctx, from, t, position)
	if err != nil {
		return status, err
	}
	if !oldest.InInput.IsZero() {
		if status.State = "due"; t.IsRealtime() {
			status.State, status.Lag = "behind", time.Since(oldest.InInput).Round(time.Millisecond).Seconds()
		}
		if status.Due, err = d.transfers.Due(ctx, from, t, position); err != nil {
			return status, err
		}
	}
	if status.Problem = stall; position.RedRequest > 0 {
		request, err := transfer.FindRequest(ctx, from, t, position.RedRequest)
		if err != nil {
			return status, err
		}
		status.Problem = stallOf(request)
	} else if status.Problem == nil && !t.IsRealtime() {
		pending, err := transfer.Pending(ctx, from, t)
		if err != nil {
			return status, err
		}
		for i := range pending {
			if i == 0 || pending[i].Status == transfer.Red {
				status.Problem = stallOf(&pending[i])
			}
		}
	}
	if status.Problem != nil {
		status.State = status.Problem.State
	} else if position.Stacked > 0 {
		status.Problem = &Stall{
			Cause:  fmt.Sprintf("%d failed and %d held records are on the error stack", totals.Failed, totals.Held),
			Remedy: fmt.Sprintf("see freshet errors list %s, then edit and retry them, or discard them", t.Name),
		}
	}
	return status, nil
}
