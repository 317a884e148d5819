package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"freshet/internal/chain"
)

func momentIfAny(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return moment(at)
}

func took(started, ended time.Time) string {
	if started.IsZero() {
		return ""
	}
	return seconds(cmp.Or(ended, time.Now()).Sub(started).Seconds())
}

func chainTable(chains []chain.Overview) *table {
	t := newTable("CHAIN", "STARTED BY", "NEXT", "LAST RUN", "STATUS")
	for _, c := range chains {
		var triggers []string
		for _, trigger := range [][2]string{{"", c.Schedule}, {"closing ", strings.Join(c.OnClose, ", ")}, {"event ", strings.Join(c.OnEvent, ", ")}} {
			if trigger[1] != "" {
				triggers = append(triggers, trigger[0]+trigger[1])
			}
		}
		next, last := momentIfAny(c.Next), cmp.Or(c.Last, &chain.Run{})
		if !c.Enabled {
			next = "disabled"
		}
		t.add(c.Name, cmp.Or(strings.Join(triggers, "; "), "command"), next, last.ID, string(last.Status))
	}
	return t
}

func runTable(runs []*chain.Run) *table {
	t := newTable("RUN", "STATUS", "STARTED", ">TOOK", "STARTED BY")
	for _, r := range runs {
		t.add(r.ID, string(r.Status), momentIfAny(r.StartedAt), took(r.StartedAt, r.EndedAt), r.StartedBy)
	}
	return t
}

func describeRun(run *chain.Run) string {
	steps := newTable(">#", "STEP", "STATUS", ">TOOK", "MESSAGE")
	for i, step := range run.Steps {
		lines := strings.Split(step.Message, "\n")
		if step.Attempts > 1 && step.Status.IsOver() {
			lines[0] = fmt.Sprintf("attempt %d: %s", step.Attempts, lines[0])
		}
		steps.add(strconv.Itoa(i+1), step.ID, string(step.Status), took(step.StartedAt, step.EndedAt), lines[0])
		for _, line := range lines[1:] {
			steps.add("", "", "", "", line)
		}
	}
	text := runTable([]*chain.Run{run}).String() + "\n" + steps.String()
	if run.Status == chain.Red {
		text += "\nNext: " + runRemedy(run) + "\n"
	}
	return text
}

func runRemedy(red *chain.Run) string {
	return fmt.Sprintf("mend the cause, then: freshet chain resume %s; or go on without the step: freshet chain skip %[1]s %s",
		red.ID, harmless(shellWord(red.Failed()[0].ID)))
}
