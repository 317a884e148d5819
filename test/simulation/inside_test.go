package simulation

import (
	"cmp"
	"slices"

	"freshet/internal/control"
	"freshet/test/model"
)

// These checks read Freshet's own tables. No route shows those, so the real binary is spared them.

// wantNoIntents waits until all is finished that takes several commits.
func (w *world) wantNoIntents() {
	s, inProcess := w.adversary.(*saboteur)
	if !inProcess {
		return
	}
	w.await("no intent is left", func() error {
		var left [3]int
		runner := s.app.Transfers()
		err := runner.Engine.Read(w.life, func(from control.Reader) error {
			const query = "select (select count(*) from freshet.scrubs), (select count(*) from freshet.drops where kind = 'source')"
			return control.Select(from, query).Into(w.life, &left[0], &left[1])
		})
		err = cmp.Or(err, control.Select(runner.Staging.Reader(), "select count(*) from open_drafts").Into(w.life, &left[2]))
		return cmp.Or(err, model.Differ("scrubs, drops and drafts", left, [3]int{}))
	})
}

// keepsRoster fails if other sources run than those that would after a restart.
func (w *world) keepsRoster() error {
	s, inProcess := w.adversary.(*saboteur)
	if !inProcess {
		return nil
	}
	const query = "select source from assignments join daemons on number = daemon where assigned and running"
	stored, err := control.Collect(w.life, control.Select(s.app.Transfers().Staging.Reader(), query), func(name *string) []any { return []any{name} })
	for _, source := range s.app.Transfers().Plan.Sources {
		err = cmp.Or(err, model.Differ("that real time runs for "+source.Name, s.app.Daemon().IsRunning(source.Name), slices.Contains(stored, source.Name)))
	}
	return err
}
