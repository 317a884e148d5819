package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"freshet/internal/chain"
	"freshet/internal/cluster"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

// Gravity orders problems.
type Gravity int

// The gravities.
const (
	Notice    Gravity = iota // all data moves
	Attention                // some waits for an operator
	Failure                  // some has stopped by itself
)

// Problem is something in a status that an operator should know of.
type Problem struct {
	plan.Ref      // of the kind project if it is about no one object
	Gravity       Gravity
	State         string
	Cause, Remedy string
	Others        []string // the other sources of the connection, which fail for the same cause
}

// Problems lists what is amiss, the gravest first.
func (s Status) Problems() []Problem {
	var all []Problem
	add := func(p Problem) { all = append(all, p) }
	for _, server := range s.Servers {
		serverProblem(server, add)
	}
	s.sourceProblems(add)
	for _, t := range s.Transfers {
		transferProblem(t, add)
	}
	for _, c := range s.Chains {
		chainProblem(c, add)
	}
	for _, store := range s.Stores {
		if store.Outdated {
			add(Problem{
				Ref: plan.Ref{Kind: plan.StoreKind, Name: store.Name}, State: "outdated",
				Cause: "some of its rows were computed under earlier rules", Remedy: "to compute them again: freshet rebuild " + store.Name,
			})
		}
	}
	for _, subscriber := range s.Subscribers {
		subscriberProblems(subscriber, add)
	}
	s.projectProblems(add)
	slices.SortStableFunc(all, func(a, b Problem) int { return cmp.Compare(b.Gravity, a.Gravity) })
	return all
}

func counted(n int64, thing string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), thing, "")
}

func (s Status) sourceProblems(add func(Problem)) {
	var stalls []Problem
	told := map[[2]string]int{} // the tables of a connection mostly fail together
	for _, source := range s.Sources {
		ref, pulling := plan.Ref{Kind: plan.SourceKind, Name: source.Name}, cmp.Or(source.Pulling, &daemon.Pulling{})
		if stall := source.Problem; stall != nil {
			key := [2]string{cmp.Or(pulling.Connection, ref.String()), stall.Cause}
			if first, known := told[key]; known {
				stalls[first].Others = append(stalls[first].Others, source.Name)
			} else {
				told[key], stalls = len(stalls), append(stalls, Problem{Ref: ref, Gravity: Failure, State: "held up", Cause: stall.Cause, Remedy: stall.Remedy})
			}
		}
		if pulling.Copy != nil && pulling.Copy.Waiting != "" {
			add(Problem{Ref: ref, Gravity: Attention, State: daemon.Copying, Cause: "its copy waits for " + pulling.Copy.Waiting})
		}
		for _, note := range pulling.Notes {
			add(Problem{Ref: ref, State: "note", Cause: note})
		}
		var fields []string
		for _, field := range source.Undeclared[:min(len(source.Undeclared), 10)] {
			fields = append(fields, fmt.Sprintf("%s (%s)", problem.Excerpt(field.Name), counted(field.Records, "record")))
		}
		if len(fields) > 0 {
			add(Problem{
				Ref: ref, State: "note", Cause: "records have fields that it does not declare: " + strings.Join(fields, ", "),
				Remedy: "they are kept in staging; declare them to use them",
			})
		}
	}
	for _, stall := range stalls {
		add(stall)
	}
}

// ServerKind is that of a problem with one of the servers that share a warehouse.
const ServerKind = "server"

func serverProblem(s cluster.Server, add func(Problem)) {
	p := Problem{Ref: plan.Ref{Kind: ServerKind, Name: s.Name}, Gravity: Attention, State: s.State}
	if p.Cause, p.Remedy = troubleOf(s); p.Cause != "" {
		add(p)
	}
}

func troubleOf(s cluster.Server) (cause, remedy string) {
	switch s.State {
	case cluster.Differs:
		return "its project differs from the one that has been applied (" + s.Differs + "), so it does no work",
			"give it the same files and variables, and it follows by itself"
	case cluster.Silent:
		return "it does not answer", "the others take over its work within ten seconds"
	case cluster.Lost:
		return "it has been silent for " + (time.Duration(s.Silence) * time.Second).String() + ", and its work has been taken over",
			"if it still runs, it joins again by itself; otherwise start it"
	default:
		return "", ""
	}
}

func transferProblem(t daemon.TransferStatus, add func(Problem)) {
	if t.Problem == nil {
		return
	}
	p := Problem{Ref: plan.Ref{Kind: plan.TransferKind, Name: t.Name}, Gravity: Attention, State: t.State, Cause: t.Problem.Cause, Remedy: t.Problem.Remedy}
	switch t.State {
	case daemon.Red, daemon.Failing:
		p.Gravity = Failure
	case "current", "behind", "due", daemon.Copying, daemon.Paused:
		p.State, p.Cause = "errors", "the error stack has "+humanize.Comma(t.Failed)+" failed and "+counted(t.Held, "held record")
	}
	add(p)
}

func chainProblem(c chain.Overview, add func(Problem)) {
	ref := plan.Ref{Kind: plan.ChainKind, Name: c.Name}
	switch run := c.Last; {
	case run == nil:
	case run.Status == chain.Red && len(run.Failed()) > 0:
		step := run.Failed()[0]
		cause, _, _ := strings.Cut(step.Message, "\n")
		add(Problem{
			Ref: ref, Gravity: Failure, State: "red", Cause: fmt.Sprintf("run %s has failed at step %s: %s", run.ID, step.ID, cause),
			Remedy: fmt.Sprintf("see freshet chain show %s; mend the cause, then: freshet chain resume %[1]s; or skip the step", run.ID),
		})
	case c.Late:
		add(Problem{
			Ref: ref, Gravity: Attention, State: "late", Cause: "run " + run.ID + " has missed its deadline",
			Remedy: fmt.Sprintf("see freshet chain show %s; to end it: freshet chain cancel %[1]s", run.ID),
		})
	}
}

func subscriberProblems(one feed.Subscriber, add func(Problem)) {
	tell := func(cause, remedy string) {
		add(Problem{Ref: plan.Ref{Kind: plan.StoreKind, Name: one.Store}, State: "feed", Cause: "subscriber " + one.Name + ": " + cause, Remedy: remedy})
	}
	remove := "have it read on, or: freshet feed remove " + one.Store + " " + one.Name
	if one.HoldsHistory {
		tell("history is kept for it beyond retention.history", remove)
	}
	if one.HoldsErased {
		tell("erased keys are kept until it has confirmed their deletes", remove)
	}
	if one.Failure != "" && !one.Notified {
		tell("it is not notified: "+one.Failure, "to set it again: freshet feed notify "+one.Store+" "+one.Name+" URL")
	} else if one.Failure != "" {
		tell("it cannot be notified: "+one.Failure, "that is tried again; to change the URL: freshet feed notify "+one.Store+" "+one.Name+" URL")
	}
}

func (s Status) projectProblems(add func(Problem)) {
	whole := plan.Ref{Kind: "project"}
	if backlog := s.Undelivered; backlog != nil {
		add(Problem{
			Ref: whole, Gravity: Attention, State: "alerts", Cause: counted(backlog.Messages, "message") + " cannot be delivered: " + backlog.Cause,
			Remedy: "they are kept, and tried again; check alerts.webhook",
		})
	}
	if s.Edited {
		add(Problem{Ref: whole, State: "edited", Cause: "the project on disk differs from the one that the server runs", Remedy: "see freshet apply --dry-run, then: freshet apply"})
	}
	for _, note := range s.Notes {
		add(Problem{Ref: whole, State: "note", Cause: note})
	}
	for _, object := range s.LeftOut {
		add(Problem{
			Ref: whole, State: "left out", Cause: object.Kind + " " + object.Name + " is left out of the project, and still has data",
			Remedy: "to remove that: " + object.Command,
		})
	}
}
