package conformance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/transfer"
	"freshet/test/model"
)

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if got != want {
		w.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (w *world) contains(what, got, want string) {
	w.Helper()
	if !strings.Contains(got, want) {
		w.Errorf("%s is %q, which lacks %q", what, got, want)
	}
}

func (w *world) query(sql string) api.Result {
	w.Helper()
	return post[api.Result](w, "/v1/query", api.Query{SQL: sql})
}

var lines, sorted, states = model.Lines, model.Sorted, model.States

// selected gives a query's rows, sorted as text.
func (w *world) selected(sql string) string {
	w.Helper()
	return sorted(lines(w.query(sql).Table))
}

func (w *world) wantQuery(sql, want string) {
	w.Helper()
	w.equal(sql, w.selected(sql), want)
}

func (w *world) wantRows(relation, want string) {
	w.Helper()
	w.wantQuery("select * from "+relation, want)
}

// wantLog compares the modes and some columns of a change log, with bars between the activations.
func (w *world) wantLog(relation, columns, want string) {
	w.Helper()
	var log, last string
	for _, line := range lines(w.query("select _seq, _mode, " + columns + " from changes." + relation + " order by _seq, _sign, 3").Table) {
		activation, change, _ := strings.Cut(line, " ")
		if activation == last {
			log += "; "
		} else if last != "" {
			log += " | "
		}
		log, last = log+change, activation
	}
	w.equal("the change log of "+relation, log, want)
}

func (w *world) entries(name string) []api.Entry {
	w.Helper()
	return get[[]api.Entry](w, errorsOf(name)+"?limit=100000")
}

// wantStack compares ids and states. A record's id is its place in the input, from 1.
func (w *world) wantStack(name, want string) {
	w.Helper()
	if entries := w.entries(name); states(entries) != want {
		detail, _ := json.Marshal(entries) // it was decoded from JSON
		w.Errorf("the stack of %s:\n got %s\nwant %s\n%.2000s", name, states(entries), want, detail)
	}
}

// wantFault compares the step at which a record failed, and parts of its reason.
func (w *world) wantFault(name string, id int64, step string, parts ...string) {
	w.Helper()
	entries := get[[]api.Entry](w, fmt.Sprint(errorsOf(name), "?ids=", id))
	if len(entries) != 1 {
		w.Fatalf("record %d is not on the stack of %s", id, name)
	}
	w.equal(fmt.Sprintf("the step of %q", entries[0].Reason), entries[0].Step, step)
	for _, part := range parts {
		w.contains("the reason", entries[0].Reason, part)
	}
}

func (w *world) status() daemon.Status {
	w.Helper()
	status, err := w.app.Daemon().Status(w.ctx)
	w.must(err)
	return status
}

func (w *world) transfer(name string) daemon.TransferStatus {
	w.Helper()
	all := w.status().Transfers
	return all[slices.IndexFunc(all, func(s daemon.TransferStatus) bool { return s.Name == name })]
}

type counts = transfer.Counts

func (w *world) wantCounts(name string, want counts) {
	w.Helper()
	w.equal("the counts of "+name, w.transfer(name).Counts, want)
}

func (w *world) request(id string) api.Request {
	w.Helper()
	return get[api.Request](w, "/v1/requests/"+id)
}
