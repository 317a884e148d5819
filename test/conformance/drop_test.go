package conformance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/api"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/staging"
	"freshet/internal/warehouse/enginetest"
)

func lossesText(dropped api.Dropped) string {
	lines := make([]string, len(dropped.Objects))
	for i, loss := range dropped.Objects {
		lines[i] = fmt.Sprint(loss.Ref, " ", loss.Contents)
	}
	return strings.Join(lines, "; ")
}

// drop gives each object's rows, versions, staged records, stacked records and requests.
func (w *world) drop(names ...string) string {
	w.Helper()
	preview := lossesText(post[api.Dropped](w, "/v1/drop", api.Drop{Names: names, Manner: api.Manner{DryRun: true}}))
	w.equal("what was dropped", lossesText(operate[api.Dropped](w, "/v1/drop", api.Drop{Names: names})), preview)
	return preview
}

func (w *world) refusesDrop(name string, words ...string) {
	w.Helper()
	_ = w.refused("/v1/drop", api.Drop{Names: []string{name}}, words...)
}

func (w *world) leftOut() string {
	w.Helper()
	var commands []string
	for _, object := range get[api.Status](w, "/v1/status").LeftOut {
		commands = append(commands, object.Command)
	}
	return strings.Join(commands, "; ")
}

func (w *world) tables() int {
	w.Helper()
	return w.count("information_schema.tables where table_schema = 'freshet'")
}

var withoutFar = []string{"  far: {push", "  #far: {push", "  far: {from", "  #far: {from", "  apart:", "  #apart:"}

func TestDroppedObjectsLeaveNothingBehind(t *testing.T) {
	each(t, strings.NewReplacer(withoutFar...).Replace(twoFlows), func(w *world) {
		w.push("src", "id=1 g=a v=1")
		tables, activations := w.tables(), w.count("freshet.activations")
		w.apply("  #", "  ")
		w.push("far", "id=1 w=1 | id=1 w=2; id=2 w=bad")
		w.discard("far", 3)
		w.push("far", "id=3 w=bad")
		w.refusesDrop("far", `source "far" is in the project`)
		w.refusesDrop("large", "is a view")
		w.refusesDrop("aprt", `did you mean "apart"`)
		w.apply(withoutFar...)
		w.equal("left out", w.leftOut(), "freshet drop source/far; freshet drop store/apart; freshet drop transfer/far")
		shown := get[[]api.Object](w, "/v1/objects/apart")[0]
		w.equal("what is shown", fmt.Sprint(shown.Standing, *shown.Contents, shown.Fields[0], " ", shown.Upstream[1].Ref),
			"left out{1 2 0 0 0} {id bigint true []} source/far")

		w.rewrite("v: integer", "v: not a type") // which plays no part
		w.equal("the store", w.drop("apart"), "store/apart {1 2 0 0 0}; transfer/far {0 0 0 1 1}")
		w.equal("the source", w.drop("far"), "source/far {0 0 4 0 1}")
		w.refusesDrop("source/far", "not a type")
		w.rewrite("v: not a type", "v: integer")
		w.refusesDrop("source/far", `nothing named "source/far" has data`)
		w.equal("left out", w.leftOut(), "")
		w.equal("tables, activations, positions, requests, edits", fmt.Sprint(w.tables(), w.count("freshet.activations"),
			w.count("freshet.positions"), w.count("freshet.requests"), w.count("freshet.stack_log")), fmt.Sprint(tables, activations, 2, 2, 0))
		w.equal("what is shown", get[[]api.Object](w, "/v1/objects/apart")[0].Standing, "dropped")

		w.apply("  #", "  ", "w: integer", "other: text, w: bigint")
		w.push("far", "id=1 w=7")
		w.reopen()
		w.wantRows("apart", "1 null 7")
		w.wantRows("sums", "a 1")
	})
}

func TestDroppedStoreIsLoadedAgainUnderItsNewKey(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("src", "id=1 g=a v=1; id=2 g=a v=2 | id=1 g=b v=4; id=3 g=b v=bad")
		w.rewrite("dst: {key: [id]}", "dst: {key: [id, g]}")
		w.define("create table taken (id integer)")
		w.rewrite("views:", "views:\n  taken: {sql: select 1 as one}")
		w.refusesDrop("dst", "making the data fit the project") // at its last step
		w.settle()
		w.wantRows("sums", "a 2; b 4")
		w.define("drop table taken")
		w.contains("the loss", w.drop("dst"), "store/dst {2 3 0 0 0}; transfer/t {0 0 0 1 1}; transfer/sums {")
		w.wantRows("dst", "1 a 1; 1 b 4; 2 a 2")
		w.wantRows("sums", "a 3; b 4")
		w.wantRows("large", "1; 2")
		w.wantStack("t", "4 failed")
		w.reopen()
		w.push("src", "id=1 g=a v=10")
		w.wantRows("sums", "a 12; b 4")
	})
}

func TestFollowersOfADroppedStoreHaveToBeNamed(t *testing.T) {
	followed := strings.NewReplacer("stores:", "stores:\n  log: {kind: append}\n  copy: {key: [id]}",
		"transfers:", "transfers:\n  log: {from: src, to: log}\n  copy: {from: dst, to: copy}").Replace(twoFlows)
	each(t, followed, func(w *world) {
		w.push("src", "id=1 g=a v=1")
		w.rewrite("dst: {key: [id]}", "dst: {key: [id, g]}")
		w.refusesDrop("dst", `store "copy" has what it loaded from "dst"`, "freshet drop dst copy")
		w.wantRows("copy", "1 a 1")
		w.drop("dst", "copy")
		w.wantRows("copy", "1 a 1")

		w.apply("  log: {from", "  #log: {from", "log: {kind: append}", "log: {kind: append, fields: {id: bigint}}")
		w.refusesDrop("log", "write store/log or transfer/log")
		w.drop("transfer/log")
		w.rewrite("  #log", "  renamed")
		_ = w.refused("/v1/apply", api.Manner{}, "counted twice", "freshet drop log")
		w.drop("log")
		w.wantRows("log", "1")
	})
}

func TestDroppedTransferAddsNothingTwice(t *testing.T) {
	each(t, strings.Replace(twoFlows, "key: [g]}", "key: [g], fields: {g: text, total: bigint}}", 1), func(w *world) {
		w.push("src", "id=1 g=a v=1")
		w.rewrite("  sums: {from", "  #sums: {from")
		w.drop("transfer/sums")
		w.push("src", "id=2 g=a v=2")
		w.wantRows("sums", "a 1")
		w.apply("  #", "  ")
		w.wantRows("sums", "a 3")
	})
}

func TestNameIsNotSharedWithLeftOutData(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.apply(withoutFar...)
		w.rewrite("sources:", "sources:\n  apart: {push: {}}")
		_ = w.refused("/v1/apply", api.Manner{}, "a store of that name still has data", "freshet drop store/apart")
		w.drop("store/apart")
		w.contains("the changes", w.apply(), "source/apart added")
	})
}

// The process ends between the commit in the warehouse and the one in staging.
func TestDropOfASourceIsFinishedAtTheNextStart(t *testing.T) {
	each(t, strings.Replace(twoFlows, "apart: {key: [id]}", "apart: {key: [id], fields: {id: bigint, w: bigint}}", 1), func(w *world) {
		w.push("far", "id=1 w=1 | id=1 w=2")
		w.apply(withoutFar[:4]...)
		runner := w.app.Transfers()
		w.close()
		data := enginetest.Site{Dir: filepath.Join(w.site.Dir, project.DataFolder), URL: w.site.URL}
		db, engine := data.Control(w), data.Engine(w)
		catalog, err := plan.LoadCatalog(w.ctx, db, staging.New(db), engine)
		w.must(err)
		_, err = catalog.Drop(runner.Plan.Project, []string{"far"})
		w.must(err)
		bound, err := plan.Bind(w.ctx, runner.Plan.Project, engine, catalog)
		w.must(err)
		w.must(bound.Install(w.ctx, staging.New(db), engine, runner))
		w.must(engine.Close())

		w.reopen("  #", "  ")
		w.equal("staged", w.status().Sources[1].Records, int64(0))
		w.push("far", "id=1 w=4")
		w.wantRows("apart", "1 7")
	})
}

func TestDroppedFilesSourceLoadsItsFilesAgain(t *testing.T) {
	each(t, inboxProject, func(w *world) {
		w.wantLoad(w.load("inbox", "in/a.ndjson", "id=1 v=1; id=2 v=2"), "green; in/a.ndjson s-inbox-1 2")
		w.write("")
		w.contains("the loss", w.drop("inbox", "kept"), "source/inbox {0 0 2 0 1}")
		w.write(inboxProject)
		w.apply()
		w.wantLoad(w.loadWith("inbox", api.Load{}), "green; in/a.ndjson s-inbox-1 2")
		w.wantRows("kept", "1 1; 2 2")
	})
}

func TestSnapshotsOutlastTheDropOfTheirInput(t *testing.T) {
	archived := strings.NewReplacer("stores:", "stores:\n  archive: {kind: append}",
		"transfers:", "transfers:\n  snapshot: {from: dst, to: archive, type: standard, extract: full}").Replace(twoFlows)
	each(t, archived, func(w *world) {
		run := func() { operate[struct{}](w, "/v1/transfers/snapshot/run", struct{}{}) }
		w.push("src", "id=1 g=a v=1")
		run()
		w.drop("dst")
		w.push("src", "id=1 g=a v=2")
		run()
		w.wantRows("archive", "1 a 1; 1 a 2")
		w.undo("t-snapshot-1") // the dropped transfer had a request of this name too
		w.wantRows("archive", "1 a 1")
	})
}

func TestUndoAfterASourcesNameIsUsedAgain(t *testing.T) {
	each(t, strings.Replace(twoFlows, "apart: {key: [id]}", "apart: {key: [id], fields: {id: bigint, w: bigint}}", 1), func(w *world) {
		w.requests("far", "id=1 w=1; id=2 w=2")
		w.rewrite(withoutFar[:4]...)
		w.drop("far")
		w.apply("  #", "  ")
		w.requests("far", "id=1 w=10 | id=1 w=100")
		w.undo("s-far-1")
		w.wantRows("apart", "1 101; 2 2")
	})
}
