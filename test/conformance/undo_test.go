package conformance

import (
	"testing"

	"freshet/internal/api"
)

const followed = `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
  sums: {key: [id]}
  groups: {kind: aggregate, key: [odd]}
transfers:
  t: {from: src, to: dst}
  sums: {from: src, to: sums, rules: {v: {sum: v}}}
  groups: {from: dst, to: groups, rules: {odd: id % 2, total: {sum: v}, high: {max: v}}}
`

func (w *world) wantGroups() {
	w.Helper()
	w.wantQuery("select odd, total, high from groups", w.selected("select id % 2, sum(v), max(v) from dst group by 1"))
}

func TestUndoKeepsLaterLoads(t *testing.T) {
	each(t, followed, func(w *world) {
		w.requests("src", "id=1 v=10 | id=1 v=30; id=2 v=7 | id=1 v=45")
		w.wantRows("sums", "1 85; 2 7")
		preview := post[api.Repaired](w, "/v1/requests/s-src-2/undo", api.Preview{DryRun: true})
		w.equal("the preview", changes(preview), "dst +0 ~0 -1; sums +0 ~1 -1")
		w.equal("its changes", sorted(lines(preview.Stores[1].Changes.Table)), "after 1 55; before 1 85; reverse 2 7")
		w.wantRows("sums", "1 85; 2 7")

		w.equal("the undo", changes(w.undo("s-src-2")), changes(preview))
		w.wantRows("dst", "1 45")
		w.wantRows("sums", "1 55")
		w.wantGroups()
		w.undo("s-src-3")
		w.wantRows("dst", "1 10")
		w.wantRows("sums", "1 10")
		w.wantGroups()

		w.wantLog("dst", "id, v", "new 1 10 | before 1 10; after 1 30; new 2 7 | before 1 30; after 1 45 | reverse 2 7 | before 1 45; after 1 10")
		w.wantQuery("select distinct _request from changes.dst where _request like 'undo%'", "undo-s-src-2; undo-s-src-3")
		w.equal("the statuses", w.request("s-src-2").Status+" "+w.request("t-t-2").Status+" "+w.request("t-t-1").Status, "undone undone green")
		w.wantCounts("t", counts{Records: 4, Applied: 1, Undone: 3})
		w.wantRefusal("/v1/requests/s-src-2/undo", nil, "undone already")
	})
}

func TestUndoOfWhatChangedNothing(t *testing.T) {
	each(t, followed, func(w *world) {
		w.requests("src", "id=1 v=5 | id=1 v=5")
		w.equal("the first", changes(w.undo("s-src-1")), "dst +0 ~0 -0; sums +0 ~1 -0")
		w.wantRows("dst", "1 5")
		w.undo("s-src-2")
		w.wantRows("dst", "")
		w.wantRows("groups", "")
	})
}

func TestUndoLeavesADeletedRowDeleted(t *testing.T) {
	each(t, followed, func(w *world) {
		w.requests("src", "id=1 v=10; id=2 v=1 | id=1 v=30")
		w.equal("a preview", changes(post[api.Repaired](w, "/v1/stores/dst/delete", api.Rows{Where: "true", Preview: api.Preview{DryRun: true}})), "dst +0 ~0 -2")
		w.equal("the delete", changes(w.delete("dst", "v > 20")), "dst +0 ~0 -1")
		w.wantGroups()
		w.requests("src", "id=3 v=3")
		w.undo("s-src-2")
		w.wantRows("dst", "2 1; 3 3")
		w.rebuild("dst")
		w.wantRows("dst", "2 1; 3 3")
		w.undo("s-src-1")
		w.wantRows("dst", "3 3")
		w.wantRefusal("/v1/stores/groups/delete", api.Rows{Where: "true"}, `delete them in "dst"`)
		w.wantRefusal("/v1/stores/dst/delete", api.Rows{Where: "nothing = 1"}, "nothing")
	})
}

func TestUndoTakesStackEntriesAlongAndReleasesTheHeld(t *testing.T) {
	each(t, followed, func(w *world) {
		w.requests("src", "id=1 v=10 | id=1 v=bad; id=2 v=bad | id=1 v=40")
		w.wantStack("t", "2 failed; 3 failed; 4 held")
		w.equal("the entries of both stacks", w.undo("s-src-2").Unstacked, int64(4))
		w.wantStack("t", "")
		w.wantRows("dst", "1 40")
		w.wantRows("sums", "1 50")
	})
}

func TestUndoReplaysARetryAsItWasEdited(t *testing.T) {
	each(t, followed, func(w *world) {
		w.requests("src", "id=1 v=1 | id=1 v=bad; id=2 v=bad")
		w.edit("sums", 2, "v", "20")
		w.discard("sums", 3)
		w.retry("sums")
		w.reopen("v: integer", "v: bigint, note: text")
		w.undo("s-src-1")
		w.wantRows("sums", "1 20 null")

		w.undo("t-sums-3") // the retry
		w.wantRows("sums", "")
		w.wantStack("sums", "2 failed")
	})
}

func TestUndoOfTheOpenRequestAndOfOneThatIsDue(t *testing.T) {
	each(t, followed, func(w *world) {
		w.push("src", "id=1 v=1")
		w.undo("s-src-1")
		w.push("src", "id=2 v=2")
		w.wantRows("dst", "2 2")
		w.reopen("stores:", "stores:\n  late: {key: [id]}", "transfers:", "transfers:\n  late: {from: src, to: late}")
		w.wantRows("late", "2 2")
		w.wantCounts("late", counts{Records: 2, Applied: 1, Undone: 1})
	})
}

func TestUndoUsesTheRulesAndLookupsOfTheirTime(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
  feed: {push: {}, fields: {name: text, rate: integer}}
stores:
  plain: {key: [id]}
  looked: {key: [id]}
  rates: {key: [name]}
transfers:
  rates: {from: feed, to: rates}
  plain: {from: src, to: plain, rules: {w: v * 2}}
  looked:
    from: src
    to: looked
    lookups: {fx: {store: rates, key: {name: "'x'"}}}
    rules: {w: v * fx.rate, stamp: now(), chance: random()}
`, func(w *world) {
		w.push("feed", "name=x rate=10")
		w.requests("src", "id=1 v=1 | id=2 v=2")
		w.push("feed", "name=x rate=100")
		w.reopen("v * 2", "v * 3")
		w.requests("src", "id=3 v=3")
		stamps := w.selected("select * from looked where id > 1")
		w.equal("the undo", changes(w.undo("s-src-1")), "plain +0 ~0 -1; looked +0 ~0 -1")
		w.wantRows("plain", "2 2 4; 3 3 9")
		w.wantRows("looked", stamps)

		w.equal("the mark", w.status().Stores[0].Outdated, true)
		w.equal("the rebuild", changes(w.rebuild("plain")), "plain +0 ~1 -0")
		w.equal("the mark", w.status().Stores[0].Outdated, false)
		w.rebuild("looked")
		w.wantQuery("select id, w from looked", "2 200; 3 300")
		w.requests("src", "id=2 v=5")
		w.undo("s-src-3")
		w.undo("s-src-4")
		w.wantRows("plain", "2 2 6")
		w.wantQuery("select id, w from looked", "2 200")
	})
}

func TestUndoOfATransferRequestDeliversItAgain(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
  other: {push: {}, fields: {id: bigint, note: text}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst, type: standard, request_by_request: true, rules: {v: {sum: v * 1}}}
  other: {from: other, to: dst}
`, func(w *world) {
		w.requests("src", "id=1 v=1 | id=1 v=10; id=2 v=20 | id=1 v=100")
		w.wantRun("t", "t-t-1 green 1; t-t-2 green 2; t-t-3 green 1")
		w.push("other", "id=2 note=kept")
		undone := w.undo("t-t-2")
		w.equal("what is undone", sorted(undone.Undone), "t-t-2; t-t-3")
		w.equal("what is due", [2]int64{undone.DueAgain, w.transfer("t").Due}, [2]int64{3, 3})
		w.wantRows("dst", "1 1 null; 2 null kept")
		w.reopen("v * 1", "v * 2")
		w.wantRun("t", "t-t-4 green 2; t-t-5 green 1")
		w.wantRows("dst", "1 221 null; 2 40 kept")

		w.reopen("type: standard", "type: standard, once: true")
		w.undo("t-t-5")
		w.wantRun("t", "")
		w.wantRows("dst", "1 21 null; 2 40 kept")

		w.reopen("type: standard, once: true, request_by_request: true", "type: realtime")
		w.push("src", "id=3 v=3")
		w.undo("t-t-6")
		w.wantRows("dst", "1 21 null; 2 40 kept; 3 6 null")
	})
}

func TestUndoKeepsTheOrderBetweenTransfers(t *testing.T) {
	each(t, `
sources:
  a: {push: {}, fields: {id: bigint, v: integer}}
  b: {push: {}, fields: {id: bigint, v: integer, note: text}}
stores:
  dst: {key: [id]}
transfers:
  a: {from: a, to: dst}
  b: {from: b, to: dst}
`, func(w *world) {
		w.requests("a", "id=9 v=9")
		for _, push := range [][2]string{
			{"a", "id=1 v=1; id=2 v=1"}, {"b", "id=1 v=2 note=x; id=3 v=2 note=x"}, {"a", "id=3 v=3"}, {"b", "id=2 v=4; id=4 v=4 note=y"},
			{"a", "delete id=4; id=4 v=5"},
		} {
			w.push(push[0], push[1])
		}
		w.equal("the undo", changes(w.undo("s-a-1")), "dst +0 ~0 -1")
		w.wantRows("dst", "1 2 x; 2 4 null; 3 3 x; 4 5 null")
	})
}

func TestAppendStoresUndoARequestByItself(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {g: text, v: integer}}
stores:
  dst: {kind: append}
  batch: {kind: append}
  groups: {kind: aggregate, key: [g]}
transfers:
  t: {from: src, to: dst}
  batch: {from: src, to: batch, type: standard, request_by_request: true}
  groups: {from: dst, to: groups, rules: {n: {sum: "1"}, high: {max: v}}}
`, func(w *world) {
		w.requests("src", "g=a v=1 | g=a v=9; g=a v=1 | g=a v=5 | g=b v=2")
		w.wantRun("batch", "t-batch-1 green 1; t-batch-2 green 2; t-batch-3 green 1; t-batch-4 green 1")
		w.undo("t-batch-3")
		w.wantRows("batch", "a 1; a 1; a 9; b 2")
		w.wantRun("batch", "t-batch-5 green 1")
		w.wantRun("batch", "")
		w.undo("t-t-1")
		w.wantRows("dst", "a 1; a 1; a 5; a 9; b 2")

		w.undo("s-src-2")
		w.wantRows("dst", "a 1; a 5; b 2")
		w.wantRows("groups", "a 2 5; b 1 2")
		w.delete("dst", "g = 'b'")
		w.equal("a rebuild", changes(w.rebuild("dst")), "dst +0 ~0 -0")
		w.undo("s-src-3")
		w.wantRows("batch", "a 1; b 2")
		w.wantRows("groups", "a 1 1")
	})
}

func TestUndoInAnAggregateKeepsItsMembers(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {g: text, v: integer}}
stores:
  dst: {kind: aggregate, key: [g]}
transfers:
  t: {from: src, to: dst, rules: {v: {sum: v}}}
`, func(w *world) {
		w.requests("src", "g=a v=5 | g=a v=0; g=b v=1 | g=c v=1")
		w.undo("s-src-2")
		w.push("src", "reverse g=a v=5")
		w.wantRows("dst", "c 1")
	})
}

func TestRebuildStacksAndFreesByTodaysRules(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst, filter: id < 9, checks: {small: v < 10}}
`, func(w *world) {
		w.requests("src", "id=1 v=1; id=2 v=20; id=9 v=9 | id=1 v=3")
		w.reopen("v < 10", "10 / (v - 1) >= 0 and v > 1", "id < 9", "id < 10")
		w.equal("what is stacked", w.rebuild("dst").Stacked, int64(2))
		w.wantRows("dst", "2 20; 9 9")
		w.wantStack("t", "1 failed; 4 held")
		w.undo("s-src-1")
		w.wantRows("dst", "1 3")
	})
}

func TestUndoLeavesDeletedDaysDeleted(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, since: date, until: date, v: text}}
stores:
  dst: {key: [id], valid: [since, until]}
transfers:
  t: {from: src, to: dst}
`, func(w *world) {
		w.requests("src", "id=1 since=2020-01-01 v=A | id=1 since=2022-01-01 until=2022-12-31 v=B")
		w.delete("dst", "since >= date '2023-01-01'")
		w.undo("s-src-2")
		w.wantRows("dst", "1 2020-01-01 2022-12-31 A")
	})
}
