package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/chain"
	"freshet/internal/daemon"
	"freshet/internal/transfer"
)

var actions = map[string]action{
	"start":        {"Start real time", auth.Operate, nil, switchRealtime(true)},
	"stop":         {"Stop real time…", auth.Operate, confirm("Stop real time for %s?", "Stop", stopping+" The open requests are closed."), switchRealtime(false)},
	"start-daemon": {"Start daemon", auth.Operate, nil, plainly("daemons", "start", "Daemon %s is running.")},
	"stop-daemon":  {"Stop daemon…", auth.Operate, confirm("Stop daemon %s?", "Stop", stopping+" It keeps its sources."), plainly("daemons", "stop", "Daemon %s is stopped.")},

	"close":    {"Close request", auth.Operate, nil, (*visit).closeRequest},
	"load":     {"Load now", auth.Operate, nil, load(false)},
	"reload":   {"Load in full…", auth.Operate, confirm("Load all of %s again?", "Load in full", reloading), load(true)},
	"transfer": {"Run transfer", auth.Operate, (*visit).askVariables, runs("transfers", "run", "Transferred")},
	"activate": {"Activate", auth.Operate, nil, runs("stores", "activate", "Activated")},
	"release":  {"Release…", auth.Operate, confirm("Release %s?", "Release", releasing), (*visit).release},

	"retry":    {"Retry", auth.Operate, nil, (*visit).retry},
	"edit":     {"Save", auth.Operate, nil, (*visit).edit},
	"edit-all": {"Edit…", auth.Operate, (*visit).askEdit, (*visit).edit},
	"discard":  {"Discard…", auth.Operate, (*visit).askDiscard, (*visit).discard},

	"undo":    repairing("Undo", "requests", "undo"),
	"rebuild": repairing("Rebuild", "stores", "rebuild"),
	"apply":   {"Apply…", auth.Admin, (*visit).askApply, (*visit).apply},

	"unsubscribe": {"Remove subscriber…", auth.Operate, confirm("Remove this subscriber of %s?", "Remove", unsubscribing), (*visit).unsubscribe},

	"run":     {"Run now", auth.Operate, nil, (*visit).runChain},
	"enable":  {"Enable", auth.Operate, nil, plainly("chains", "enable", "Chain %s starts by itself again.")},
	"disable": {"Disable", auth.Operate, nil, plainly("chains", "disable", "Chain %s no longer starts by itself.")},
	"resume":  {"Resume", auth.Operate, nil, plainly("runs", "resume", "Run %s goes on.")},
	"cancel":  {"Cancel run…", auth.Operate, confirm("Cancel run %s?", "Cancel the run", cancelling), plainly("runs", "cancel", "Run %s is being cancelled.")},
	"skip":    {"Skip…", auth.Operate, (*visit).askSkip, (*visit).skip},
}

const (
	stopping      = "The stores stand still until it is started again. What arrives meanwhile is kept."
	reloading     = "All rows are read again. Rows that the source no longer has leave the stores; their history stays."
	releasing     = "Its valid records go on to the store. Those that have failed stay on the error stack."
	unsubscribing = "Its position is lost. If it reads again, it starts with all the current rows."
	cancelling    = "The running steps are ended. Those with when: always still run."
)

func confirm(title, label, text string) func(*visit, string) (question, error) {
	return func(_ *visit, name string) (question, error) {
		return question{Title: fmt.Sprintf(title, name), Confirm: label, Text: text}, nil
	}
}

// plainly is an action whose answer has nothing to tell.
func plainly(collection, verb, done string) func(*visit, string) (notice, error) {
	return func(v *visit, name string) (notice, error) {
		_, err := v.client.Post(v.ctx, path("v1", collection, name, verb), struct{}{})
		return notice{Text: fmt.Sprintf(done, name), Tone: good}, err
	}
}

func switchRealtime(on bool) func(*visit, string) (notice, error) {
	return func(v *visit, source string) (notice, error) {
		var chosen api.Sources
		if source != everySource {
			chosen.Sources = []string{source}
		}
		switched, err := post[[]daemon.Switched](v, api.RealtimePath(on), chosen)
		if len(switched) == 1 {
			return notice{Text: "Source " + switched[0].Describe(on) + ".", Tone: good}, err
		}
		state := map[bool]string{true: "running", false: "stopped"}[on]
		return notice{Text: "Real time is " + state + " for " + count(int64(len(switched)), "source") + ".", Tone: good}, err
	}
}

// everySource cannot be the name of one.
const everySource = "all sources"

func (v *visit) closeRequest(source string) (notice, error) {
	closed, err := post[api.Closed](v, path("v1", "sources", source, "close"), struct{}{})
	if closed.Request == nil {
		return notice{Text: "No request was open."}, err
	}
	return notice{Text: "Closed with " + count(closed.Request.Records, "record") + ".", Tone: good, Request: closed.Request.ID}, err
}

func load(full bool) func(*visit, string) (notice, error) {
	return func(v *visit, source string) (notice, error) {
		loaded, err := post[api.Loaded](v, path("v1", "sources", source, "load"), api.Load{Full: full, Again: full})
		if loaded.Request == "" && loaded.Error == "" {
			return notice{Text: "There was nothing new to load."}, err
		}
		done := noticeOf("Loaded", loaded.Request, loaded.Status, transfer.Counts{Records: loaded.Records, Failed: loaded.Failed, Held: loaded.Held})
		done.Text = strings.TrimSpace(done.Text + " " + sentence(loaded.Error))
		return done, err
	}
}

// noticeOf says what has become of a request's records.
func noticeOf(verb, request, status string, c transfer.Counts) notice {
	done := notice{Text: verb + " " + count(c.Records, "record"), Tone: toneOf(status), Request: request}
	var parts []string
	for i, records := range []int64{c.Applied, c.Filtered, c.Superseded, c.Waiting, c.Failed, c.Held} {
		if records > 0 {
			parts = append(parts, number(records)+" "+[]string{"applied", "filtered", "superseded", "waiting", "failed", "held"}[i])
		}
	}
	if len(parts) > 0 {
		done.Text += ": " + strings.Join(parts, ", ")
	}
	if done.Text += "."; c.Failed+c.Held > 0 {
		done.Tone = max(done.Tone, warn)
	}
	return done
}

func (v *visit) askVariables(name string) (question, error) {
	t, err := v.lookFor(transferKind, name)
	if err != nil || len(t.Variables) == 0 {
		return question{}, err
	}
	return question{Title: "Run transfer " + name, Confirm: "Run", Variables: t.Variables, Text: "A variable that is left empty is computed as the project says."}, nil
}

func runs(collection, verb, done string) func(*visit, string) (notice, error) {
	return func(v *visit, name string) (notice, error) {
		run, err := post[api.Run](v, path("v1", collection, name, verb), api.Order{Set: v.variables()})
		outcome := noticeOf(done, run.Request, run.Status, run.Counts)
		if run.Request == "" {
			outcome = notice{Text: "Nothing was due."}
		}
		if run.LeftOpen != nil {
			outcome.Text += " Request " + run.LeftOpen.ID + " is still open, and is taken once it is closed."
		}
		return outcome, err
	}
}

func (v *visit) release(id string) (notice, error) {
	request, err := post[api.Request](v, path("v1", "requests", id, "release"), struct{}{})
	counts := *cmp.Or(request.Counts, &transfer.Counts{})
	counts.Records = request.Records
	return noticeOf("Released", request.ID, request.Status, counts), err
}

func (v *visit) unsubscribe(store string) (notice, error) {
	_, err := post[json.RawMessage](v, path("v1", "stores", store, "subscribers", v.param("subscriber"), "remove"), struct{}{})
	return notice{Text: "Subscriber " + v.param("subscriber") + " is removed.", Tone: good}, err
}

func (v *visit) runChain(name string) (notice, error) {
	run, err := post[chain.Run](v, path("v1", "chains", name, "run"), struct{}{})
	return notice{goTo: path("runs", run.ID)}, err
}

func (v *visit) askSkip(run string) (question, error) {
	return question{
		Title: "Skip step " + v.param("step") + "?", Confirm: "Skip the step",
		Text: "It counts as a success without running, and run " + run + " goes on after it.",
	}, nil
}

func (v *visit) skip(run string) (notice, error) {
	_, err := post[chain.Run](v, path("v1", "runs", run, "skip"), api.Skip{Step: v.param("step")})
	return notice{Text: "Run " + run + " goes on without step " + v.param("step") + ".", Tone: good}, err
}
