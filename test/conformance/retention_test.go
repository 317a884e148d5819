package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/retention"
)

// pruneIn does what retention would do after some time.
func (w *world) pruneIn(while time.Duration) retention.Pruned {
	w.Helper()
	pruned, err := retention.New(w.app.Transfers(), w.app.Feeds()).Pass(w.ctx, time.Now().Add(while))
	w.must(err)
	return pruned
}

const oneDay = 24 * time.Hour

func TestStagingGoesOnceEveryTransferHasIt(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
  unread: {push: {}, fields: {id: bigint}}
stores:
  dst: {key: [id]}
  batch: {key: [id]}
  log: {kind: append}
transfers:
  t: {from: src, to: dst}
  log: {from: src, to: log}
  batch: {from: src, to: batch, type: standard, activate: manual}
`, func(w *world) {
		w.push("unread", "id=1")
		w.requests("src", "id=1 v=1; id=2 v=bad | id=1 v=2")
		w.equal("before one has run", w.pruneIn(8*oneDay).Staged, int64(0))
		w.wantRun("batch", "t-batch-1 waiting 3")
		w.equal("while it waits", w.pruneIn(8*oneDay).Staged, int64(0))
		w.activate("batch")
		w.requests("src", "id=1 v=3")
		w.equal("too early", w.pruneIn(6*oneDay).Staged, int64(0))
		w.equal("in time", w.pruneIn(8*oneDay).Staged, int64(3))

		w.edit("t", 2, "v", "7")
		w.retry("t")
		w.undo("s-src-3")
		w.wantRows("dst", "1 2; 2 7")
		w.wantRefusal("/v1/requests/s-src-1/undo", nil, `store "dst"`, "pruned")
		w.wantRefusal("/v1/requests/t-batch-1/undo", nil, "pruned")
		w.wantRefusal("/v1/stores/dst/rebuild", nil, "pruned", "load --full")
		w.wantRows("log", "1 1; 1 2")

		w.push("src", "id=4 v=4")
		w.reopen("stores:", "stores:\n  new: {key: [id]}", "transfers:", "transfers:\n  new: {from: src, to: new}")
		w.contains("the cause", w.transfer("new").Problem.Cause, "freshet transfer new --accept-gap")
		w.runWith("new", api.Order{AcceptGap: true})
		w.wantRows("new", "4 4")
	})
}

func TestHistoryGoesOnceEveryFollowerHasIt(t *testing.T) {
	each(t, `
retention: {staging: 1h, history: 1d}
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
  sums: {kind: aggregate, key: [odd]}
transfers:
  t: {from: src, to: dst, rules: {at: now()}}
  sums: {from: dst, to: sums, type: standard, rules: {odd: id % 2, v: {sum: v}}}
`, func(w *world) {
		w.requests("src", "id=1 v=1; id=2 v=2 | id=1 v=3")
		early := time.Now().Format(time.RFC3339Nano)
		w.runWith("sums", api.Order{})
		w.requests("src", "id=1 v=5 | delete id=2; id=4 v=4")
		w.equal("too early", w.pruneIn(2*time.Hour).Versions, int64(0))
		w.equal("as far as it has them", w.pruneIn(2*oneDay).Versions, int64(1))
		w.equal("as of then", sorted(lines(post[api.Result](w, "/v1/query", api.Query{SQL: "select v from dst", AsOf: early}).Table)), "2; 3")
		w.runWith("sums", api.Order{})
		w.wantQuery("select odd, v from sums", "0 4; 1 5")
		w.equal("the rest", w.pruneIn(2*oneDay).Versions, int64(4))
		w.wantRefusal("/v1/query", api.Query{SQL: "select v from dst", AsOf: early}, "goes back only to")
		w.wantQuery("select _request, id, v from changes.dst", "t-t-3 1 5; t-t-4 4 4")

		w.requests("src", "id=1 v=6 | id=6 v=6")
		w.undo("s-src-5")
		w.reopen("{sum: v}", "{sum: v * 2}", "stores:", "stores:\n  copy: {key: [id]}", "transfers:", "transfers:\n  copy: {from: dst, to: copy}")
		w.runWith("sums", api.Order{})
		w.wantQuery("select odd, v from sums", "0 20; 1 10")
		w.wantQuery("select id, v from copy", "1 5; 4 4; 6 6")
		w.equal("a rebuild", changes(w.rebuild("copy")), "copy +0 ~0 -0")
	})
}

func TestMovingVersionsAsideChangesNothing(t *testing.T) {
	each(t, followed, func(w *world) {
		const keys = 11_000
		for round := range 3 {
			var records []string
			for id := range keys {
				records = append(records, fmt.Sprintf(`{"id":%d,"v":%d}`, id, round+1))
			}
			w.requests("src", strings.Join(records, ";"))
		}
		const log = "select _mode, count(*), sum(v) from changes.dst group by 1"
		before := w.selected(log)
		w.equal("the versions of two stores", w.pruneIn(0).Moved, int64(4*keys))
		w.equal("a second pass", w.pruneIn(0).Moved, int64(0))
		w.wantQuery(log, before)
		w.reopen("v: integer", "v: bigint, note: text")
		w.undo("s-src-3")
		w.undo("s-src-2")
		w.wantQuery("select count(*), sum(v) from sums", fmt.Sprint(keys, " ", keys))
		w.wantGroups()
	})
}
