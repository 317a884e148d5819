package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/plan"
	"freshet/internal/repair"
	"freshet/internal/store"
)

// Preview asks for what a call would do.
type Preview struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Do it all, say what came of it, and roll it back"`
}

// Rows chooses rows of a store.
type Rows struct {
	Preview
	Where string `json:"where" doc:"A condition on the store's fields, in SQL"`
}

// Previous chooses a standard transfer's earlier requests.
type Previous struct {
	Preview
	All bool `json:"all,omitempty" doc:"The newest too, which is otherwise kept"`
}

// Repaired is the answer to an undo, a rebuild, a delete or an erasure.
type Repaired struct {
	DryRun    bool          `json:"dry_run"`
	Undone    []string      `json:"undone,omitempty" doc:"The requests"`
	Records   int64         `json:"records,omitempty" doc:"That are taken out"`
	Unstacked int64         `json:"unstacked,omitempty" doc:"Entries that leave error stacks with them"`
	DueAgain  int64         `json:"due_again,omitempty" doc:"Records that their transfer will deliver once more"`
	Stacked   int64         `json:"stacked,omitempty" doc:"Other records, which are on error stacks as a result"`
	Stores    []StoreChange `json:"stores"`
	Erased    *Erased       `json:"erased,omitempty"`
}

// Erased is what an erasure removes without trace.
type Erased struct {
	Stores     []repair.Purge `json:"stores"`
	Staged     int64          `json:"staged" doc:"Records"`
	Stacked    int64          `json:"stacked" doc:"Records"`
	NotReached []string       `json:"not_reached" doc:"Where the data may still be"`
}

// StoreChange is what has happened to one store's rows.
type StoreChange struct {
	Store    string `json:"store"`
	Inserted int64  `json:"inserted"`
	Updated  int64  `json:"updated"`
	Deleted  int64  `json:"deleted"`
	Changes  Stage  `json:"changes" doc:"The first entries of the change log"`
}

func (s *server) routeRepairs(api huma.API) {
	type undo struct {
		ID   string  `path:"id"`
		Body Preview `required:"false"`
	}
	route(api, http.MethodPost, "/v1/requests/{id}/undo", "Undo a request", func(ctx context.Context, in *undo) (Repaired, error) {
		ref, err := s.parseRequestID(in.ID)
		if err != nil {
			return Repaired{}, err
		}
		return s.repair(ctx, in.Body, func(r repair.Repair) (repair.Report, error) {
			if ref.source != nil {
				return r.Withdraw(ctx, ref.source, ref.number)
			}
			return r.Undo(ctx, ref.transfer, ref.number)
		})
	})
	route(api, http.MethodPost, "/v1/transfers/{name}/undo-previous", "Undo the earlier requests of a transfer with once: true",
		func(ctx context.Context, in *withBody[Previous]) (Repaired, error) {
			t, err := s.plan.Transfer(in.Name)
			if err != nil {
				return Repaired{}, err
			}
			return s.repair(ctx, in.Body.Preview, func(r repair.Repair) (repair.Report, error) { return r.UndoPrevious(ctx, t, !in.Body.All) })
		})
	route(api, http.MethodPost, "/v1/stores/{name}/rebuild", "Compute a store again under today's rules",
		func(ctx context.Context, in *withBody[Preview]) (Repaired, error) {
			return s.repairStore(ctx, in.Name, in.Body, func(r repair.Repair, target *store.Store) (repair.Report, error) {
				return r.Rebuild(ctx, target)
			})
		})
	route(api, http.MethodPost, "/v1/stores/{name}/delete", "Delete rows through the change log",
		func(ctx context.Context, in *withBody[Rows]) (Repaired, error) {
			return s.repairStore(ctx, in.Name, in.Body.Preview, func(r repair.Repair, target *store.Store) (repair.Report, error) {
				return r.Delete(ctx, target, in.Body.Where)
			})
		})
	route(api, http.MethodPost, "/v1/stores/{name}/erase", "Remove keys without trace",
		func(ctx context.Context, in *withBody[Rows]) (Repaired, error) {
			return s.repairStore(ctx, in.Name, in.Body.Preview, func(r repair.Repair, target *store.Store) (repair.Report, error) {
				return r.Erase(ctx, target, in.Body.Where)
			})
		})
}

func (s *server) repairStore(ctx context.Context, name string, preview Preview, do func(repair.Repair, *store.Store) (repair.Report, error)) (Repaired, error) {
	target, err := s.plan.Store(name)
	if err != nil {
		return Repaired{}, err
	}
	return s.repair(ctx, preview, func(r repair.Repair) (repair.Report, error) { return do(r, target) })
}

// repair answers once real time has delivered what is due again, and the stores downstream have followed.
func (s *server) repair(ctx context.Context, preview Preview, do func(repair.Repair) (repair.Report, error)) (Repaired, error) {
	report, err := do(repair.Repair{Runner: s.Transfers, Feeds: s.Feeds, DryRun: preview.DryRun, By: callerOf(ctx)})
	answer := Repaired{
		DryRun: preview.DryRun, Undone: report.Undone, Records: report.Records, Unstacked: report.Unstacked,
		DueAgain: report.DueAgain, Stacked: report.Stacked, Stores: []StoreChange{},
	}
	answer.Erased = (*Erased)(report.Erased)
	for _, change := range report.Changes {
		answer.Stores = append(answer.Stores, StoreChange{change.Store.Name, change.Inserted, change.Updated, change.Deleted, s.stage(*change.Sample)})
		if err == nil && !preview.DryRun {
			err = s.followUpAround(ctx, change.Store.Name, s.plan.Into(change.Store))
		}
	}
	return answer, err
}

func (s *server) followUpAround(ctx context.Context, name string, into []*plan.Transfer) error {
	for _, t := range into {
		if err := s.followUp(ctx, t.From.Name); err != nil {
			return err
		}
	}
	return s.followUp(ctx, name)
}
