package conformance

import (
	"fmt"
	"strings"
	"testing"
)

// simple is the project that most tests start from. Its three arguments add settings to source, store and transfer.
func simple(source, store, transfer string) string {
	return fmt.Sprintf(`
sources:
  src: {push: {}, fields: {id: bigint, v: integer, s: text}, %s}
stores:
  dst: {key: [id], %s}
transfers:
  t: {from: src, to: dst, %s}
`, source, store, transfer)
}

func TestModesAndAggregations(t *testing.T) {
	// The columns are overwrite, sum, min and max.
	cases := []struct{ records, row, log string }{
		{"v=50 | v=70", "70 120 50 70", "new 50 50 | before 50 50; after 70 120"},
		{"v=10; v=20", "20 30 10 20", "new 20 30"},
		{"v=100 | before v=100; after v=120", "120 120 100 120", "new 100 100 | before 100 100; after 120 120"},
		{"v=100 | add v=20", "20 120 20 100", "new 100 100 | before 100 100; after 20 120"},
		{"new v=1 | new v=2", "2 3 1 2", "new 1 1 | before 1 1; after 2 3"},
		{"v=120 | delete", "", "new 120 120 | reverse 120 120"},
		{"v=120 | reverse v=1", "", "new 120 120 | reverse 120 120"},
		{"v=5; v=7; delete", "", ""},
		{"v=100 | delete; v=40", "40 40 40 40", "new 100 100 | before 100 100; after 40 40"},
		{"v=5 | before v=5; v=5", "5 5 5 5", "new 5 5"},
		{"v=5 | before v=900", "5 -895 5 5", "new 5 5 | before 5 5; after 5 -895"},
		{"delete | reverse v=1 | before v=1", "", ""},
		{"before v=1; v=2", "2 2 2 2", "new 2 2"},
		{"v=5 | v=null", "null 5 5 5", "new 5 5 | before 5 5; after null 5"},
		{"v=null | v=3", "3 3 3 3", "new null null | before null null; after 3 3"},
	}
	each(t, simple("", "", "rules: {total: {sum: v}, low: {min: v}, high: {max: v}}"), func(w *world) {
		for id, c := range cases {
			key := fmt.Sprint(" id=", id)
			w.push("src", strings.NewReplacer(";", key+";", "|", key+"|").Replace(c.records)+key)
			w.wantQuery(fmt.Sprint("select v, total, low, high from dst where id = ", id), c.row)
			w.wantLog(fmt.Sprint("dst where id = ", id), "v, total", c.log)
		}
	})
}

func TestOverwrite(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=1 v=5 | id=1 v=5 | before id=1 v=5 | before id=1 v=5; id=1 v=120 | delete id=1; id=1 v=120 | delete id=1")
		w.wantRows("dst", "")
		w.wantLog("dst", "v", "new 5 | before 5; after 120 | reverse 120")
		w.wantCounts("t", counts{Records: 8, Applied: 8})
	})
}

func TestModeLettersAndNegated(t *testing.T) {
	each(t, simple("mode_field: M, negated: [v]", "", "rules: {v: {sum: v}}"), func(w *world) {
		w.push("src", `M=N id=1 v=100 | M=X id=1 v=-100; M="" id=1 v=120`)
		w.wantLog("dst", "v", "new 100 | before 100; after 120")
		w.push("src", "M=A id=1 v=5; id=2 v=1; id=3 v=1 | M=D id=2; M=R id=3 v=-1; M=Q id=4 v=1")
		w.wantRows("dst", "1 125 null")
		w.wantFault("t", 9, "conversion", "mode letter")
	})
}

func TestTransfersFillDifferentColumns(t *testing.T) {
	each(t, `
sources:
  orders: {push: {}, fields: {id: bigint, qty: integer}}
  states: {push: {}, fields: {id: bigint, status: text}}
stores:
  dst: {key: [id]}
transfers:
  orders: {from: orders, to: dst}
  states: {from: states, to: dst}
`, func(w *world) {
		w.push("orders", "id=1 qty=5")
		w.push("states", "id=1 status=B")
		w.wantLog("dst", "qty, status", "new 5 null | before 5 null; after 5 B")
		w.push("orders", "id=1 qty=6")
		w.wantRows("dst", "1 6 B")
		w.push("orders", "delete id=1; id=1 qty=7")
		w.wantRows("dst", "1 7 null")
	})
}

func TestMoves(t *testing.T) {
	each(t, simple("key: [id]", "", ""), func(w *world) {
		w.push("src", "id=1 s=a; id=2 s=b")
		w.push("src", `id=3 s=b _old_key={"id":2}; id=2 s=a _old_key={"id":1}; delete id=3; id=3 s=c; id=4 s=d; delete id=4`)
		w.wantRows("dst", "2 null a; 3 null c")
		w.wantLog("dst", "id, s", "new 1 a; new 2 b | reverse 1 a; before 2 b; after 2 a; new 3 c")
		w.wantCounts("t", counts{Records: 8, Applied: 8})
	})
}

func TestKeysOfSeveralFields(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {a: text, b: text, v: integer}}
stores:
  dst: {key: [a, b]}
transfers:
  t: {from: src, to: dst}
`, func(w *world) {
		w.push("src", `a="4" b="56" v=1; a="45" b="6" v=2 | a="4" b="56" v=bad; a="45" b="6" v=3 | a="45" b="6" v=4; a="4" b="56" v=5`)
		w.wantRows("dst", "4 56 1; 45 6 4")
		w.wantStack("t", "3 failed; 6 held")

		long := strings.Repeat("é", 1000)
		w.push("src", "a="+long+` b="" v=1; a=`+long+" b=x v=2; a=x v=3")
		w.wantQuery("select v from dst where length(a) = 1000", "1")
		w.wantFault("t", 8, "store", "the key is too long")
		w.wantFault("t", 9, "store", `key field "b" is NULL`)
	})
}

func TestValid(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, first: date, last: date, s: text}}
stores:
  dst: {key: [id], valid: [first, last]}
transfers:
  t: {from: src, to: dst}
`, func(w *world) {
		const rows = "select first, last, s from dst"
		w.push("src", "id=1 first=2020-01-01 s=A | id=1 first=2022-01-01 last=2022-12-31 s=B")
		w.wantQuery(rows, "2020-01-01 2021-12-31 A; 2022-01-01 2022-12-31 B; 2023-01-01 null A")
		w.push("src", "id=1 first=2021-06-01 last=2022-06-30 s=C; delete id=1 first=2024-01-01 last=2024-12-31")
		w.wantQuery(rows, "2020-01-01 2021-05-31 A; 2021-06-01 2022-06-30 C; 2022-07-01 2022-12-31 B; "+
			"2023-01-01 2023-12-31 A; 2025-01-01 null A")
		w.push("src", "delete id=1; id=1 first=2020-01-01 last=9999-12-31 s=D")
		w.wantQuery(rows, "2020-01-01 9999-12-31 D")
		w.push("src", "id=1 first=2021-01-01 last=2020-01-01; id=1 first=2030-01-01 s=E; id=2 s=F")
		w.wantStack("t", "7 failed; 8 held; 9 failed")
		w.wantFault("t", 7, "store", "ends before it begins")
	})
}

func TestVersion(t *testing.T) {
	each(t, simple("", "version: v", ""), func(w *world) {
		w.push("src", "id=1 v=5 s=a; id=1 v=4 s=old | id=1 v=3 s=old | id=1 v=5 s=b | delete id=1 v=2; id=1 v=3 s=old")
		w.wantRows("dst", "1 5 b")
		w.wantCounts("t", counts{Records: 6, Applied: 2, Filtered: 4})
		w.push("src", "delete id=1; id=1 v=1 s=c; id=2 s=d")
		w.wantRows("dst", "1 1 c")
		w.wantFault("t", 9, "store", `version field "v" is NULL`)
	})
}

func TestAppend(t *testing.T) {
	each(t, strings.Replace(simple("", "", "filter: v <> 0"), "key: [id]", "kind: append", 1), func(w *world) {
		w.push("src", "id=1 v=1; id=1 v=1; id=1 v=bad; id=1 v=0 | id=1 v=2; v=3")
		w.wantRows("dst", "1 1 null; 1 1 null; 1 2 null; null 3 null")
		w.wantStack("t", "3 failed")
		w.edit("t", 3, "v", "9")
		w.retry("t")
		w.wantLog("dst", "v", "new 1; new 1 | new 2; new 3 | new 9")
	})
}

func TestSumsThatOverflow(t *testing.T) {
	each(t, simple("", "fields: {id: bigint, v: smallint}", "rules: {v: {sum: v}}"), func(w *world) {
		w.push("src", "id=1 v=30000; id=2 v=1 | id=1 v=2767; id=1 v=1; id=1 v=-5; id=2 v=-32768; id=2 v=-2; id=3 v=3")
		w.wantRows("dst", "1 32767; 2 -32767; 3 3")
		w.wantStack("t", "4 failed; 5 held; 7 failed")
		w.wantFault("t", 4, "store", "would not fit smallint")
		w.retry("t")
		w.wantStack("t", "4 failed; 5 held; 7 failed")
		w.reopen("v: smallint", "v: bigint")
		w.retry("t")
		w.wantRows("dst", "1 32763; 2 -32769; 3 3")
	})
}
