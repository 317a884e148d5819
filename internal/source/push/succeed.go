package push

import (
	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/staging"
)

// A receiver outlasts changes to its source. A push takes the definition that holds once its body has arrived, so a
// slow sender does not hold up a change, and a change refuses no push.

// Adopt gives the receiver its source's new definition. It returns once all pushes under the old one are on disk.
func (r *Receiver) Adopt(source staging.Source, layout *format.Layout) {
	r.definition.Lock()
	defer r.definition.Unlock()
	r.source, r.layout = source, layout
}

// Retire refuses further pushes, and returns once the others are on disk.
func (r *Receiver) Retire() {
	r.definition.Lock()
	defer r.definition.Unlock()
	r.retired = problem.New(problem.NotFound, "source %q takes no pushes any more, since the project has been changed", r.source.Name)
}
