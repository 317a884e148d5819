package api

import (
	"context"
	"slices"

	"freshet/internal/alert"
	"freshet/internal/chain"
	"freshet/internal/cluster"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/plan"
)

// Status is the state of a whole project.
type Status struct {
	daemon.Status
	Servers     []cluster.Server  `json:"servers" doc:"The processes that share the warehouse; none for an embedded project"`
	Chains      []chain.Overview  `json:"chains"`
	Subscribers []feed.Subscriber `json:"subscribers"`
	Undelivered *alert.Backlog    `json:"undelivered_alerts,omitempty"`
	Edited      bool              `json:"edited" doc:"The project on disk differs from the one that runs"`
	Notes       []string          `json:"notes,omitempty" doc:"Tables that a mirror leaves out, and what a connection still holds in its database"`
	LeftOut     []plan.LeftOut    `json:"left_out" doc:"Objects that are not in the project, and still have data"`
}

func (s *server) status(ctx context.Context, _ *struct{}) (status Status, err error) {
	if status.Servers, err = s.Changer.Servers(ctx); err != nil {
		return status, err
	}
	differs := slices.ContainsFunc(status.Servers, func(s cluster.Server) bool { return s.This && s.Differs != "" })
	if status.Status, err = s.Daemon.Status(ctx); err != nil && differs { // its objects may have been dropped
		return Status{Servers: status.Servers}, nil
	} else if err != nil {
		return status, err
	}
	if status.Chains, err = s.Chains.Chains(ctx); err != nil {
		return status, err
	}
	if status.Subscribers, err = s.Feeds.Subscribers(ctx, s.plan); err != nil {
		return status, err
	}
	status.Edited, status.LeftOut = s.Changer.Edited(), s.plan.LeftOut()
	if status.Notes, err = s.Databases.IdleSlots(ctx); err != nil {
		return status, err
	}
	for _, note := range s.plan.Project.Notes {
		status.Notes = append(status.Notes, note.Message)
	}
	status.Undelivered, err = s.Alerts.Undelivered(ctx)
	return status, err
}

// Troubles is the alert.Probe of these parts.
func (p Parts) Troubles(ctx context.Context) ([]alert.Trouble, error) {
	status, err := p.Daemon.Status(ctx)
	if err != nil {
		return nil, err
	}
	return p.Daemon.Troubles(ctx, status)
}
