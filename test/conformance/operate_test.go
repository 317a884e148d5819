package conformance

import (
	"fmt"
	"strings"

	"freshet/internal/api"
	"freshet/internal/transfer"
)

// closeRequest gives the id of the request that was open.
// unpaced is for running a transfer without its worker.
var unpaced = transfer.Pace{UpTo: func() int64 { return 0 }, GoOn: func() bool { return true }}

func (w *world) closeRequest(source string) string {
	w.Helper()
	return operate[api.Closed](w, "/v1/sources/"+source+"/close", nil).Request.ID
}

// requests pushes records, of which a bar ends a closed request.
func (w *world) requests(source, records string) {
	w.Helper()
	for request := range strings.SplitSeq(records, "|") {
		w.push(source, request)
		w.closeRequest(source)
	}
}

func (w *world) runWith(transfer string, order api.Order) api.Run {
	w.Helper()
	return operate[api.Run](w, "/v1/transfers/"+transfer+"/run", order)
}

// wantRun runs a standard transfer, and compares its requests' ids, statuses and numbers of records.
func (w *world) wantRun(transfer, want string) api.Run {
	w.Helper()
	run := w.runWith(transfer, api.Order{})
	w.equal("the run of "+transfer, outline(run), want)
	return run
}

func outline(run api.Run) string {
	var requests []string
	for _, request := range run.Requests {
		requests = append(requests, fmt.Sprint(request.ID, " ", request.Status, " ", request.Records))
	}
	return strings.Join(requests, "; ")
}

func (w *world) activate(store string) string {
	w.Helper()
	return outline(operate[api.Run](w, "/v1/stores/"+store+"/activate", nil))
}

func (w *world) undo(request string) api.Repaired {
	w.Helper()
	return operate[api.Repaired](w, "/v1/requests/"+request+"/undo", nil)
}

func (w *world) rebuild(store string) api.Repaired {
	w.Helper()
	return operate[api.Repaired](w, "/v1/stores/"+store+"/rebuild", nil)
}

func (w *world) delete(store, where string) api.Repaired {
	w.Helper()
	return operate[api.Repaired](w, "/v1/stores/"+store+"/delete", api.Rows{Where: where})
}

// changes gives the rows that were inserted, updated and deleted in each store.
func changes(repaired api.Repaired) string {
	var stores []string
	for _, s := range repaired.Stores {
		stores = append(stores, fmt.Sprintf("%s +%d ~%d -%d", s.Store, s.Inserted, s.Updated, s.Deleted))
	}
	return strings.Join(stores, "; ")
}

// wantRefusal makes a call that has to fail, with all the given words.
func (w *world) wantRefusal(path string, body any, parts ...string) {
	w.Helper()
	answer, err := w.call(path, body)
	if err == nil {
		w.Fatalf("%s is not refused: %s", path, answer)
	}
	for _, part := range parts {
		w.contains("the refusal", err.Error(), part)
	}
}
