package api

import (
	"context"

	"freshet/internal/alert"
	"freshet/internal/chain"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/plan"
)

// Status is the state of a whole project.
type Status struct {
	daemon.Status
	Chains      []chain.Overview  `json:"chains"`
	Subscribers []feed.Subscriber `json:"subscribers"`
	Undelivered *alert.Backlog    `json:"undelivered_alerts,omitempty"`
	Edited      bool              `json:"edited" doc:"The project on disk differs from the one that runs"`
	Notes       []string          `json:"notes,omitempty" doc:"Tables that a mirror leaves out, and what a connection still holds in its database"`
	LeftOut     []plan.LeftOut    `json:"left_out" doc:"Objects that are not in the project, and still have data"`
}

func (s *server) status(ctx context.Context, _ *struct{}) (status Status, err error) {
	if status.Status, err = s.Daemon.Status(ctx); err != nil {
		return status, err
	}
	s.addObstacles(status.Sources)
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
	p.addObstacles(status.Sources)
	return p.Daemon.Troubles(ctx, status)
}

// addObstacles has the sources say which of their files are held up.
func (p Parts) addObstacles(sources []daemon.SourceStatus) {
	for i, source := range sources {
		if cause, remedy := p.Loaders[source.Name].Obstacle(); cause != "" {
			sources[i].Problem = &daemon.Stall{Cause: cause, Remedy: remedy}
		}
	}
}
