package api

import (
	"context"
	"path/filepath"

	"freshet/internal/plan"
	"freshet/internal/project"
)

// Outline is the shape of a project. It changes only with an apply.
type Outline struct {
	Name     string         `json:"name" doc:"Of its folder"`
	Timezone string         `json:"timezone"`
	LagLimit float64        `json:"lag_limit_seconds" doc:"The setting alerts.lag"`
	Nodes    []plan.Node    `json:"nodes"`
	Chains   []ChainOutline `json:"chains"`
}

// ChainOutline is the graph of a chain's steps.
type ChainOutline struct {
	Name        string        `json:"name"`
	Description string        `json:"description,omitempty"`
	Steps       []StepOutline `json:"steps"`
}

// StepOutline is a step's place in its chain.
type StepOutline struct {
	ID      string   `json:"id"`
	Kind    string   `json:"kind"`
	Objects []string `json:"objects,omitempty" doc:"That it works on"`
	When    string   `json:"when" enum:"success,failure,always"`
	After   []string `json:"after,omitempty"`
}

func (s *server) outline(context.Context, *struct{}) (Outline, error) {
	spec := s.plan.Project
	outline := Outline{filepath.Base(spec.Dir), spec.Timezone.String(), spec.Alerts.Lag.Seconds(), s.plan.Outline(), []ChainOutline{}}
	for _, c := range spec.Chains {
		one := ChainOutline{Name: c.Name, Description: c.Description}
		for _, step := range c.Steps {
			own := StepOutline{ID: step.ID, Kind: string(step.Kind), Objects: project.Values(step.Names), When: string(step.When)}
			for _, before := range step.After {
				own.After = append(own.After, before.ID)
			}
			one.Steps = append(one.Steps, own)
		}
		outline.Chains = append(outline.Chains, one)
	}
	return outline, nil
}
