package conformance

import (
	"testing"

	"freshet/internal/api"
)

func TestReplace(t *testing.T) {
	bySize(t, "extract: full, replace: true", func(w *world) {
		w.push("live", "id=9 v=9")
		w.requests("src", "id=8 v=8 | id=1 v=1; id=2 v=2; id=3 v=3")
		w.wantRun("t", "t-t-1 green 3")
		w.requests("src", "id=1 v=1; id=2 v=bad; id=4 v=4")
		w.wantRun("t", "t-t-2 green 3")
		w.wantLog("dst", "id", "new 9 | new 1; new 2; new 3 | reverse 3; new 4")

		w.requests("src", "id=bad v=1; id=5 v=5")
		w.contains("the message", w.wantRun("t", "t-t-3 green 2").Requests[0].Messages[0].Text, "no row was deleted")
		w.wantRows("dst", "1 1; 2 2; 4 4; 5 5; 9 9")
		w.wantStack("t", "8 failed")

		w.requests("src", "id=1 v=1; id=2 v=2; id=3 v=3")
		w.wantRun("t", "t-t-4 green 3")
		w.wantRun("t", "t-t-5 green 3")
		w.wantRows("dst", "1 1; 2 2; 3 3; 9 9")
		w.wantStack("t", "")

		w.undo("s-src-5")
		w.wantRows("dst", "1 1; 2 2; 4 4; 5 5; 9 9")
		w.wantStack("t", "8 failed")
		w.undo("s-src-4")
		w.wantStack("t", "6 failed")
		w.undo("s-src-2")
		w.wantRows("dst", "1 1; 4 4; 9 9")
	})
}

func TestFailedReplaceDeletesNothing(t *testing.T) {
	bySize(t, "extract: full, replace: true, once: true, errors: {mode: stop}", func(w *world) {
		w.requests("src", "id=1 v=1; id=2 v=2")
		w.wantRun("t", "t-t-1 green 2")
		w.wantRun("t", "")
		w.requests("src", "id=1 v=5; id=3 v=3; id=4 v=bad")
		w.wantRun("t", "t-t-2 red 3")
		w.wantRows("dst", "1 1; 2 2")
		w.undo("s-src-2")
		w.requests("src", "id=2 v=7")
		w.wantRun("t", "t-t-3 green 1")
		w.wantRows("dst", "2 7")
	})
}

func TestFullReadsEverythingAgain(t *testing.T) {
	bySize(t, "extract: full, rules: {w: v * 1}", func(w *world) {
		w.requests("src", "id=1 v=1; id=2 v=bad | id=2 v=2; id=3 v=3")
		w.wantRun("t", "t-t-1 green 4")
		w.reopen("v * 1", "v * 2")
		w.wantRun("t", "t-t-2 green 4")
		w.wantStack("t", "6 failed; 7 held")
		w.undo("s-src-1")
		w.wantRows("dst", "2 2 4; 3 3 6")
		w.wantStack("t", "")
	})
}

func TestReplaceStartsSumsFromNothing(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {g: text, v: integer, first: date}}
stores:
  sums: {key: [g]}
  groups: {kind: aggregate, key: [g]}
  rows: {kind: append}
  dated: {key: [g], valid: [first, last]}
transfers:
  sums: &full {from: src, to: sums, type: standard, extract: full, replace: true, rules: {v: {sum: v}, first: null}}
  groups: {<<: *full, to: groups}
  rows: {<<: *full, to: rows, rules: {first: null}}
  dated: {<<: *full, to: dated, rules: {last: cast(null as date)}}
`, func(w *world) {
		for _, records := range []string{
			"g=a v=1 first=2020-01-01; g=a v=2 first=2021-01-01; g=b v=5 first=2020-01-01; g=c v=1 first=2020-01-01",
			"g=a v=3 first=2021-01-01; g=b v=4 first=2020-01-01",
		} {
			w.requests("src", records)
			for _, name := range []string{"sums", "groups", "rows", "dated"} {
				w.runWith(name, api.Order{})
			}
		}
		const log = "new a 3; new b 5; new c 1 | before b 5; reverse c 1; after b 4"
		w.wantLog("sums", "g, v", log)
		w.wantLog("groups", "g, v", log)
		w.wantRows("rows", "a 3; b 4")
		w.wantRows("dated", "a 3 2021-01-01 null; b 4 2020-01-01 null")
		w.undo("s-src-2")
		w.wantRows("groups", "a 3; b 5; c 1")
		w.wantRows("rows", "a 1; a 2; b 5; c 1")
	})
}

func TestStandardTransfersFromStoresAndViews(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, g: text, v: integer}}
stores:
  dst: {key: [id]}
  groups: {kind: aggregate, key: [g]}
  snapshots: {kind: append}
  top: {key: [g]}
views:
  highest: {sql: "select g, max(v) as v from dst group by g"}
transfers:
  t: {from: src, to: dst}
  groups: {from: dst, to: groups, type: standard, package_size: 1, rules: {total: {sum: v}, high: {max: v}}}
  snapshots: {from: dst, to: snapshots, type: standard, extract: full, variables: {day: "1"}, rules: {day: $day, g: null}}
  top: {from: highest, to: top, type: standard, extract: full, replace: true, package_size: 1, checks: {small: v < 100}}
`, func(w *world) {
		w.push("src", "id=1 g=a v=1; id=2 g=a v=7; id=3 g=b v=3")
		w.wantRun("groups", "t-groups-1 green 3")
		w.wantRun("snapshots", "t-snapshots-1 green 3")
		w.wantRun("top", "t-top-1 green 2")
		w.push("src", "id=2 g=a v=0; delete id=3; id=4 g=c v=100")
		w.wantRows("groups", "a 8 7; b 3 3")
		w.wantRun("groups", "t-groups-2 green 4")
		w.wantRun("groups", "")
		w.wantRows("groups", "a 1 1; c 100 100")
		w.runWith("snapshots", api.Order{Set: map[string]string{"day": "2"}})
		w.wantRun("top", "t-top-2 green 2")
		w.wantRows("top", "a 1")

		w.undo("t-groups-2")
		w.wantRows("groups", "a 8 7; b 3 3")
		w.reopen("{sum: v}", "{sum: v * 2}")
		w.wantRows("groups", "a 16 7; b 6 3")
		w.runWith("groups", api.Order{})
		w.wantRows("groups", "a 2 1; c 200 100")
		w.undo("t-snapshots-1")
		w.equal("a rebuild", changes(w.rebuild("snapshots")), "snapshots +0 ~0 -0")
		w.wantRows("snapshots", "1 1 2; 2 0 2; 4 100 2")
		w.equal("a rebuild", changes(w.rebuild("top")), "top +0 ~0 -0")
		w.undo("t-top-2")
		w.wantRows("top", "a 7; b 3")
	})
}
