package chain

import (
	"slices"
	"time"

	"freshet/internal/project"
)

// This file has the rules by which a run moves on. They read and write nothing but the run.

// flow is what reaches a step from those before it. A failure reaches all that follows it, at any distance.
type flow int

const (
	undecided flow = iota
	sound
	failed
)

// graph is a run with its chain as that is defined today.
type graph struct {
	*Run
	steps []*project.Step
}

// graphOf matches a run's steps to a chain's by id. The chain is nil if it has left the project.
func graphOf(run *Run, chain *project.Chain) graph {
	g := graph{Run: run}
	if chain == nil {
		run.cancels = cancelAll
	} else {
		g.steps = chain.Steps
	}
	var matched []*StepRun
	for _, step := range g.steps {
		own := run.step(step.ID)
		if own == nil {
			own = &StepRun{ID: step.ID, Status: Pending}
			if slices.ContainsFunc(g.steps, func(later *project.Step) bool { return g.hasBegun(later) && later.Follows(step) }) {
				own.Status, own.Message = Skipped, "it was added when the run had gone past it"
			}
		}
		own.Kind, matched = step.Kind, append(matched, own)
	}
	for _, gone := range run.Steps {
		if !slices.Contains(matched, gone) && gone.Status != Pending {
			matched = append(matched, gone)
		}
	}
	run.Steps = append([]*StepRun{}, matched...)
	return g
}

func (g graph) hasBegun(step *project.Step) bool {
	own := g.step(step.ID)
	return own != nil && own.Attempts > 0 && step.When == project.OnSuccess
}

func (g graph) definition(id string) *project.Step {
	if i := slices.IndexFunc(g.steps, func(s *project.Step) bool { return s.ID == id }); i >= 0 {
		return g.steps[i]
	}
	return nil
}

// into gives what reaches a step. It notes what it has found in known.
func (g graph) into(step *project.Step, known map[*project.Step]flow) (result flow) {
	if result, found := known[step]; found {
		return result
	}
	defer func() { known[step] = result }()
	arrived := map[flow]bool{}
	for _, before := range step.After {
		switch status := g.step(before.ID).Status; {
		case !status.IsOver():
			arrived[undecided] = true
		case status == Red || status == Cancelled:
			arrived[failed] = true
		default:
			arrived[g.into(before, known)] = true
		}
	}
	switch {
	case step.JoinFirst && step.When != project.OnFailure && arrived[sound]:
		return sound
	case step.JoinFirst && step.When != project.OnSuccess && arrived[failed]:
		return failed
	case arrived[undecided]:
		return undecided
	case arrived[failed]:
		return failed
	default:
		return sound
	}
}

// cancelAll is the number of cancels at which the steps with when: always are cancelled too.
const cancelAll = 2

// calledOff says how a step that must not run, or not go on, ends. Otherwise the status is empty.
func (g graph) calledOff(own *StepRun) (_ Status, why string) {
	switch step := g.definition(own.ID); {
	case own.SkippedBy != "":
		return Skipped, own.SkippedBy + " has skipped it"
	case g.cancels >= cancelAll || g.cancels > 0 && (step == nil || step.When != project.Always):
		return Cancelled, ""
	case step == nil:
		return Skipped, "it has left the project"
	default:
		return "", ""
	}
}

// advance starts and skips the steps whose turn has come, and ends a run that has none left. It reports whether it has
// changed anything.
func (g graph) advance(now time.Time) (changed bool) {
	for g.decideOne(now) {
		changed = true
	}
	if slices.ContainsFunc(g.Steps, func(s *StepRun) bool { return !s.Status.IsOver() }) {
		return changed
	}
	has := func(status Status) bool {
		return slices.ContainsFunc(g.Steps, func(s *StepRun) bool { return s.Status == status })
	}
	switch g.EndedAt = now; {
	case has(Red):
		g.Status, g.outcome = Red, Red
	case has(Cancelled) || g.steps == nil:
		g.Status = Cancelled
	default:
		g.Status, g.outcome = Green, Green
	}
	return true
}

func (g graph) decideOne(now time.Time) bool {
	known := map[*project.Step]flow{}
	for _, step := range g.steps {
		own := g.step(step.ID)
		if own.Status != Pending || g.into(step, known) == undecided {
			continue
		}
		switch status, why := g.calledOff(own); {
		case status != "":
			own.Status, own.Message = status, why
		case step.When == project.OnSuccess && known[step] == failed:
			own.Status, own.Message, own.Unmet = Skipped, "a step before it has failed", true
		case step.When == project.OnFailure && known[step] == sound:
			own.Status, own.Message, own.Unmet = Skipped, "no step before it has failed", true
		default:
			own.Status, own.StartedAt, own.Attempts = Running, now, 1
		}
		return true
	}
	return false
}

// reopen queues a run that has ended, so that what has not succeeded is tried again. Of the finished steps only
// start_realtime runs again, and only after one that does: that may be the one which stops real time.
func (g graph) reopen(now time.Time) {
	isOpen := func(own *StepRun) bool { return own.Status == Red || own.Status == Cancelled || own.Unmet }
	var reset []*StepRun
	for _, own := range g.Steps {
		step := g.definition(own.ID)
		stopsAgain := func(other *project.Step) bool {
			return other.Kind != project.StartRealtime && isOpen(g.step(other.ID)) && step.Follows(other)
		}
		if isOpen(own) || step != nil && step.Kind == project.StartRealtime && own.Status == Green && slices.ContainsFunc(g.steps, stopsAgain) {
			reset = append(reset, own)
		}
	}
	for _, own := range reset {
		*own = StepRun{ID: own.ID, Kind: own.Kind, Status: Pending, SkippedBy: own.SkippedBy, Child: own.Child}
	}
	g.Status, g.QueuedAt, g.EndedAt, g.cancels, g.owner = Queued, now, time.Time{}, 0, ""
}
