package chain

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/internal/alert"
	"freshet/internal/control"
	"freshet/internal/project"
)

// Overview is how a chain stands.
type Overview struct {
	Name     string    `json:"name"`
	Enabled  bool      `json:"enabled"`
	Schedule string    `json:"schedule,omitempty" doc:"With its time zone"`
	Next     time.Time `json:"next_at,omitzero" doc:"When the schedule next starts it"`
	OnClose  []string  `json:"on_close,omitempty"`
	OnEvent  []string  `json:"on_event,omitempty"`
	Last     *Run      `json:"last,omitempty" doc:"The run that is running, or else the newest"`
	Late     bool      `json:"late" doc:"A run has missed its deadline, and has not ended"`
}

// Chains reports on every chain.
func (s *Scheduler) Chains(ctx context.Context) ([]Overview, error) {
	all := []Overview{}
	known, err := entries(ctx, s.db)
	if err != nil {
		return nil, err
	}
	unfinished, err := unfinishedRuns(ctx, s.db)
	for _, c := range s.project.Load().Chains {
		status := Overview{Name: c.Name, Enabled: known[c.Name].enabled, OnClose: project.Values(c.OnClose), OnEvent: project.Values(c.OnEvent)}
		if c.Schedule != nil {
			if status.Schedule = c.Schedule.String(); status.Enabled {
				status.Next = known[c.Name].next(c.Schedule, time.Now())
			}
		}
		runs := slices.DeleteFunc(slices.Clone(unfinished), func(r *Run) bool { return r.Chain != c.Name })
		status.Late = slices.ContainsFunc(runs, func(r *Run) bool { return isLate(c, r) })
		if runs = slices.DeleteFunc(runs, func(r *Run) bool { return r.Status != Running }); len(runs) == 0 && err == nil {
			runs, err = s.Runs(ctx, c.Name, 1)
		}
		if len(runs) > 0 {
			status.Last = runs[0]
		}
		all = append(all, status)
	}
	return all, err
}

// Runs lists a chain's newest runs, the newest first.
func (s *Scheduler) Runs(ctx context.Context, name string, limit int) ([]*Run, error) {
	runs, err := selectRuns(ctx, s.db, newestFirst, name, limit)
	if err == nil && len(runs) == 0 {
		_, err = s.chain(name)
	}
	return runs, err
}

func isLate(c *project.Chain, unfinished *Run) bool {
	return c.Deadline > 0 && time.Since(unfinished.QueuedAt) >= c.Deadline
}

// report tells of the chains that have failed or are late, and gives the next deadline.
func (s *Scheduler) report(ctx context.Context) (next time.Time, _ error) {
	if !s.alerts.IsOn() {
		return next, nil
	}
	err := s.alerts.Report(ctx, func(from control.Reader) (troubles []alert.Trouble, err error) {
		troubles, next, err = s.troubles(ctx, from)
		return troubles, err
	}, alert.ChainFailed, alert.ChainLate)
	return next, err
}

func (s *Scheduler) troubles(ctx context.Context, from control.Reader) (troubles []alert.Trouble, next time.Time, _ error) {
	for _, c := range s.project.Load().Chains {
		add := func(kind alert.Kind, run *Run, text string) {
			troubles = append(troubles, alert.Trouble{
				Kind: kind, Subject: "chain/" + c.Name, Text: "Chain " + c.Name + " " + text, Remedy: "see freshet chain show " + run.ID,
			})
		}
		decided, err := selectRuns(ctx, from, "where chain = $1 and outcome <> '' order by number desc limit 1", c.Name)
		if err != nil {
			return nil, next, err
		} else if len(decided) > 0 && decided[0].outcome == Red {
			add(alert.ChainFailed, decided[0], "has failed in run "+decided[0].ID)
		}
		oldest, err := selectRuns(ctx, from, "where chain = $1 and ended_at is null order by queued_at limit 1", c.Name)
		switch {
		case err != nil:
			return nil, next, err
		case len(oldest) == 0 || c.Deadline == 0:
		case isLate(c, oldest[0]):
			add(alert.ChainLate, oldest[0], fmt.Sprintf("has missed its deadline of %s in run %s", c.Deadline, oldest[0].ID))
		default:
			next = earliest(next, oldest[0].QueuedAt.Add(c.Deadline))
		}
	}
	return troubles, next, nil
}
