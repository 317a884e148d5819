package conformance

import (
	"testing"

	"freshet/internal/api"
)

// reloaded is a project whose source is loaded in full now and then.
func reloaded(stores, transfers string) string {
	return `
sources:
  src: {files: {path: "in/*"}, key: [id], fields: {id: bigint, v: integer}}
stores: {` + stores + `}
transfers: {` + transfers + `}
`
}

// deliver loads records as one request.
func (w *world) deliver(records string, full bool) {
	w.Helper()
	w.file("delivery.ndjson", records)
	w.loadWith("src", api.Load{Files: []string{"delivery.ndjson"}, Full: full, Again: true})
}

func TestFullLoadsAreDeliveredAgainInTheirPlace(t *testing.T) {
	each(t, reloaded("dst: {key: [id]}, log: {kind: append}", "t: {from: src, to: dst}, log: {from: src, to: log, type: standard}"), func(w *world) {
		w.deliver("id=1 v=1", false)
		w.deliver("id=2 v=2", true)
		w.deliver("id=3 v=3", false)
		w.wantRun("log", "t-log-1 green 1; t-log-2 green 1; t-log-3 green 1")
		w.equal("what is due again", w.undo("t-log-1").DueAgain, int64(3))
		w.wantRun("log", "t-log-4 green 1; t-log-5 green 1; t-log-6 green 1")
		w.wantRows("log", "2 2; 3 3")

		w.undo("s-src-3")
		w.undo("t-t-1")
		w.wantRows("dst", "2 2")

		w.erase("dst", "id = 2")
		w.equal("a rebuild after all of a full load is erased", changes(w.rebuild("dst")), "dst +0 ~0 -0")
	})
}

func TestSiblingCatchesUpAcrossAFullLoad(t *testing.T) {
	each(t, reloaded("dst: {key: [id]}", "low: {from: src, to: dst, filter: v < 10}, high: {from: src, to: dst, filter: v >= 10}"), func(w *world) {
		w.deliver("id=1 v=1; id=2 v=20; id=3 v=3; id=5 v=5", false)
		w.deliver("id=1 v=10; id=3 v=4", true)
		w.deliver("id=3 v=30; id=4 v=7", false)
		for _, request := range []string{"t-low-1", "t-high-2"} {
			w.undo(request)
			w.wantRows("dst", "1 10; 3 30; 4 7")
		}
		w.undo("s-src-2")
		w.wantRows("dst", "1 1; 2 20; 3 30; 4 7; 5 5")
	})
}

func TestRedFullLoadReplacesOnceItIsReleased(t *testing.T) {
	each(t, reloaded("dst: {key: [id]}", "t: {from: src, to: dst, errors: {mode: hold}}"), func(w *world) {
		w.deliver("id=1 v=1; id=2 v=2", false)
		w.file("full.ndjson", "id=3 v=3; id=2 v=bad")
		w.equal("the load", w.loadWith("src", api.Load{Files: []string{"full.ndjson"}, Full: true}).Status, "red")
		w.retry("t")
		w.pruneIn(8 * oneDay)
		w.wantRows("dst", "1 1; 2 2")
		w.release("t-t-2")
		w.wantRows("dst", "2 2; 3 3")
	})
}

func TestRebuildGoesBackBeyondTheLastReplace(t *testing.T) {
	each(t, reloaded("dst: {key: [id]}", "t: {from: src, to: dst, type: standard, extract: full, replace: true, rules: {v: v}}"), func(w *world) {
		for _, records := range []string{"id=1 v=1; id=2 v=2", "id=1 v=3; id=2 v=bad"} {
			w.deliver(records, false)
			w.runWith("t", api.Order{})
		}
		w.reopen("v: v}", "v: v * 10}")
		w.rebuild("dst")
		w.wantRows("dst", "1 30; 2 20")
		w.undo("s-src-2")
		w.wantRows("dst", "1 10; 2 20")

		w.pruneIn(8 * oneDay)
		w.wantRefusal("/v1/stores/dst/rebuild", nil, "pruned")
		w.deliver("id=2 v=4", false)
		w.runWith("t", api.Order{})
		w.rebuild("dst")
		w.wantRows("dst", "2 40")
	})
}
