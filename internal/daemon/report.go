package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"freshet/internal/plan"
	"freshet/internal/source"
)

// report is what only the server that runs some workers knows about them.
type report struct {
	Transfers map[string]*told // by name; nil for one that is moving
	Sources   map[string]sourceReport

	unheard bool // a worker has no owner, or that has not answered
}

type sourceReport struct {
	Problem *told
	Pulled  source.State
	Failure *told // of its stream
	Since   time.Time
}

func newReport() report {
	return report{Transfers: map[string]*told{}, Sources: map[string]sourceReport{}}
}

// reportOn reports on some sources and stores, with the transfers that read them.
func (d *Daemon) reportOn(ctx context.Context, names []string) (_ report, err error) {
	r := newReport()
	for _, name := range names {
		w := d.workers[name]
		if w == nil {
			continue
		}
		for _, t := range w.readers(name) {
			r.Transfers[t.Name] = (*told)(w.stall(t))
		}
		if len(w.sources) == 0 {
			continue
		}
		one := sourceReport{Problem: (*told)(w.sourceStall(name))}
		if cause, remedy := d.Obstacle(name); cause != "" {
			one.Problem = &told{Cause: cause, Remedy: remedy}
		}
		if p := d.pullers[w.name]; p != nil {
			if one.Pulled, err = p.State(ctx, name); err != nil {
				return r, err
			}
			one.Failure, one.Since = p.stall(name)
		}
		r.Sources[name] = one
	}
	return r, nil
}

// gather asks the owners of some sources and stores side by side. One that is frozen must not hold up a status.
func (d *Daemon) gather(ctx context.Context, names []string) (report, error) {
	const patience = 2 * time.Second
	all, err := d.reportOn(ctx, names)
	elsewhere := map[string][]string{}
	for _, name := range names {
		if owner := d.member.Owner(func() string { return d.DutyOf(name) }); owner != d.member.ID && err == nil {
			elsewhere[owner] = append(elsewhere[owner], name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var mutex sync.Mutex
	var asking sync.WaitGroup
	for owner, names := range elsewhere {
		asking.Go(func() {
			theirs, heard := d.hear(ctx, owner, names)
			mutex.Lock()
			defer mutex.Unlock()
			all.unheard = all.unheard || !heard
			for name, stall := range theirs.Transfers {
				all.Transfers[name] = stall
			}
			for name, one := range theirs.Sources {
				all.Sources[name] = one
			}
		})
	}
	asking.Wait()
	return all, err
}

// hear makes up a report if it gets none.
func (d *Daemon) hear(ctx context.Context, owner string, names []string) (_ report, heard bool) {
	cause, remedy := "no server runs it just now", "any server that has the project as it was applied takes it over by itself"
	if owner != "" {
		if theirs, err := d.errands.report.At(ctx, owner, names); err == nil {
			return theirs, true
		}
		cause, remedy = "its server "+d.member.NameOf(owner)+" does not answer", "another takes over within ten seconds"
	}
	r, roll := newReport(), d.roster.roll()
	for _, t := range d.newest.Load().plan.Transfers {
		if t.IsRealtime() && slices.Contains(names, t.From.Name) && roll.stopped(t) == nil && (owner != "" || d.member.Refusal() != nil) {
			r.Transfers[t.Name] = &told{t.Name, Failing, cause, remedy}
		}
	}
	return r, false
}

// inputsOf lists the sources of a plan, and whatever else its transfers read.
func inputsOf(p *plan.Plan) (names []string) {
	for _, s := range p.Sources {
		names = append(names, s.Name)
	}
	for _, t := range p.Transfers {
		names = append(names, t.From.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
