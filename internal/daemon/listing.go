package daemon

import (
	"context"
	"maps"
	"slices"

	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/problem"
)

// Listing is one daemon.
type Listing struct {
	Number  int      `json:"number"`
	Running bool     `json:"running"`
	Server  string   `json:"server,omitempty" doc:"That has it, where there can be several"`
	Sources []string `json:"sources"`
	Period  float64  `json:"period_seconds"`
	Recycle float64  `json:"recycle_seconds"`
}

// Daemons lists the daemons.
func (d *Daemon) Daemons() []Listing {
	all, daemons := d.roster.roll(), []Listing{}
	for _, number := range slices.Sorted(maps.Keys(all.daemons)) {
		settings := d.plan.Project.Daemon(number)
		daemons = append(daemons, Listing{
			number, all.daemons[number].On, d.member.NameOf(d.member.Owner(func() string { return cluster.Daemon(number) })),
			all.sourcesOf(d.plan, number), settings.Period.Seconds(), settings.Recycle.Seconds(),
		})
	}
	return daemons
}

// Turn starts or stops a daemon. Its sources stay on it, and their requests stay open.
func (d *Daemon) Turn(ctx context.Context, number int, on bool, by string) error {
	err := d.roster.edit(ctx, func(all roll) error {
		if was, known := all.daemons[number]; !known {
			return problem.New(problem.NotFound, "there is no daemon %d; see freshet daemon list", number)
		} else if was.On != on {
			all.daemons[number] = Switch{on, by, control.Now()}
		}
		return nil
	})
	for _, name := range d.roster.roll().sourcesOf(d.plan, number) {
		if err == nil && on {
			_, err = d.errands.hurry.Do(ctx, order{Name: name, Rush: true})
		} else if err == nil {
			_, err = d.errands.idle.Do(ctx, order{Name: name, Rush: true})
		}
	}
	return err
}
