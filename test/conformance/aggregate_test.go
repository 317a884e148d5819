package conformance

import "testing"

const layered = `
sources:
  src: {push: {}, key: [id], fields: {id: bigint, g: text, v: integer, x: double}}
stores:
  dst: {key: [id]}
  middle: {key: [id]}
  groups: {kind: aggregate, key: [g]}
  sizes: {kind: aggregate, key: [n]}
transfers:
  t: {from: src, to: dst}
  middle: {from: dst, to: middle, filter: id < 100}
  groups: {from: middle, to: groups, rules: {n: {sum: "1"}, total: {sum: v}, low: {min: v}, high: {max: v}, x: {sum: x}}}
  sizes: {from: groups, to: sizes, rules: {often: {sum: "1"}}}
`

func TestAggregateEqualsItsGroupBy(t *testing.T) {
	each(t, layered, func(w *world) {
		for _, c := range []struct{ records, groups, sizes string }{
			{
				"id=1 g=a v=1 x=1e20; id=2 g=a v=5 x=1; id=3 v=7; id=4 g=b; id=100 g=a v=9",
				"a 2 6 1 5 100000000000000000000; b 1 null null null null; null 1 7 7 7 null", "1 2; 2 1",
			},
			{"delete id=1; id=4 g=b v=0", "a 1 5 5 5 1; b 1 0 0 0 null; null 1 7 7 7 null", "1 3"},
			{"id=2 v=9; id=4 g=b", "b 1 null null null null; null 2 16 7 9 null", "1 1; 2 1"},
			{`id=101 v=9 _old_key={"id":2}; delete id=4`, "null 1 7 7 7 null", "1 1"},
			{"delete id=3", "", ""},
		} {
			w.push("src", c.records)
			w.wantQuery("select g, n, total, low, high, cast(x as decimal(30,0)) from groups", c.groups)
			w.wantRows("sizes", c.sizes)
		}
	})
}

func TestAggregateIsRebuiltWhenItsRulesChange(t *testing.T) {
	each(t, layered, func(w *world) {
		w.push("src", "id=1 g=a v=1; id=2 g=a v=2 | id=2 g=a v=3; id=3 g=b v=4")
		w.reopen("total: {sum: v}", "total: {sum: v * 10}, top: {max: id}")
		w.wantQuery("select g, n, total, top from groups", "a 2 40 2; b 1 40 3")
		w.push("src", "delete id=2")
		w.wantQuery("select g, n, total, high, top from groups", "a 1 10 1 1; b 1 40 4 3")
		w.wantRows("sizes", "1 2")
	})
}

func TestAggregateFromASource(t *testing.T) {
	each(t, simple("", "kind: aggregate", "rules: {v: {sum: v}}"), func(w *world) {
		w.push("src", "id=1 v=5; id=1 v=7; id=2 v=1; v=2 | reverse id=1 v=5; before id=2 v=1; id=3 v=1; v=3; delete id=3")
		w.wantQuery("select id, v from dst", "1 7; 3 1; null 5")
		w.wantFault("t", 9, "store", "a delete cannot be subtracted")
		w.push("src", "reverse id=1 v=7")
		w.wantQuery("select id, v from dst", "3 1; null 5")
	})
}

func TestExtremeFromASourceOutlastsItsRecords(t *testing.T) {
	each(t, simple("", "kind: aggregate", "rules: {v: {sum: v}, high: {max: v}}"), func(w *world) {
		w.push("src", "id=1 v=5 | reverse id=1 v=5")
		w.wantRows("dst", "1 null 5")
	})
}

func TestBeforeImageIsHeldWithItsAfterImage(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, g: text, v: integer}}
stores:
  dst: {key: [id]}
  groups: {kind: aggregate, key: [g]}
transfers:
  t: {from: src, to: dst}
  groups: {from: dst, to: groups, rules: {total: {sum: v}}, checks: {positive: v > 0}}
`, func(w *world) {
		w.push("src", "id=1 g=a v=1 | id=1 g=b v=-1 | id=2 g=c v=2")
		w.wantRows("groups", "a 1; c 2")
		w.wantStack("groups", "2 held; 3 failed")
		w.retry("groups", 2)
		w.wantRows("groups", "a 1; c 2")
		w.reopen("v > 0", "v > -5")
		w.retry("groups")
		w.wantRows("groups", "b -1; c 2")
	})
}

func TestBeforeImageOfASenderIsHeldWithItsAfterImage(t *testing.T) {
	each(t, simple("", "", "rules: {v: {sum: v}}"), func(w *world) {
		w.push("src", "id=1 v=100 | before id=1 v=100; id=1 v=bad")
		w.wantRows("dst", "1 100 null")
		w.wantStack("t", "2 held; 3 failed")
		w.edit("t", 3, "v", "120")
		w.retry("t", 3)
		w.wantLog("dst", "v", "new 100 | before 100; after 120")
	})
}

func TestAggregatesOfAppendAndTimeDependentStores(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, first: date, last: date, v: bigint}}
stores:
  journal: {kind: append}
  dated: {key: [id], valid: [first, last]}
  of_journal: {kind: aggregate, key: [id]}
  of_dated: {kind: aggregate, key: [id]}
transfers:
  journal: {from: src, to: journal}
  dated: {from: src, to: dated}
  of_journal: {from: journal, to: of_journal, rules: {v: {sum: v}, high: {max: v}}}
  of_dated: {from: dated, to: of_dated, rules: {v: {sum: v}, high: {max: v}}}
`, func(w *world) {
		w.push("src", "id=1 first=2020-01-01 v=9007199254740993 | id=1 first=2021-01-01 last=2021-12-31 v=9")
		w.wantRows("of_dated", "1 18014398509481995 9007199254740993")
		w.push("src", "id=1 first=2019-01-01 v=1")
		w.wantRows("of_dated", "1 1 1")
		w.wantRows("of_journal", "1 9007199254741003 9007199254740993")
	})
}
