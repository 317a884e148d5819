package conformance

import (
	"fmt"
	"strings"
	"testing"
)

func TestExpressionsThatRaiseErrors(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ transfer, step, cause string }{
		"rule":     {"rules: {v: cast(s as integer)}", "rule", `rule "v"`},
		"subquery": {"rules: {v: (select cast(s as integer) + count(*) from other)}", "rule", `rule "v"`},
		"filter":   {"filter: cast(s as integer) > 0", "filter", "filter"},
		"check":    {"checks: {number: cast(s as integer) > 0}", "check", `check "number"`},
		"sql":      {`sql: "select _record, id, cast(s as integer) as v from package"`, "rule", "sql"},
		"lookup":   {"lookups: {o: {store: other, key: {n: cast(s as integer)}, missing: ignore}}", "lookup", `lookup "o"`},
	} {
		t.Run(name, func(t *testing.T) {
			project := simple("", "fields: {id: bigint, v: bigint}}\n  other: {key: [n], fields: {n: integer}", c.transfer)
			each(t, project, func(w *world) {
				w.push("src", `id=1 v=1 s="1"; id=2 s=oops; id=3 v=3 s="3"; id=2 v=4 s="4" | id=5 s=all; id=6 s=bad | delete id=3`)
				w.wantRows("dst", "1 1")
				w.wantStack("t", "2 failed; 4 held; 5 failed; 6 failed")
				w.wantFault("t", 2, c.step, c.cause+" raises an error", `s = "oops"`)
				w.edit("t", 2, "s", "2")
				w.retry("t")
				w.wantRows("dst", "1 1; 2 4")
				w.wantStack("t", "5 failed; 6 failed")
			})
		})
	}
}

func TestExpressionsSpareFilteredRecords(t *testing.T) {
	const transfer = "filter: id < 5, rules: {v: cast(s as integer), n: (select cast(s as integer) + count(*) from other)}"
	each(t, simple("", "}\n  other: {key: [n], fields: {n: integer}", transfer), func(w *world) {
		w.push("src", `id=1 s="1"; id=5 s=oops; id=2 s="2"; delete id=2 s=oops; id=3 s=oops`)
		w.wantRows("dst", "1 1 1 1")
		w.wantCounts("t", counts{Records: 5, Applied: 3, Filtered: 1, Failed: 1})
	})
}

func TestManyRecordsThatRaiseErrors(t *testing.T) {
	each(t, simple("", "", "rules: {v: cast(s as integer)}, checks: {small: v < 5000}"), func(w *world) {
		records := make([]string, 2200)
		for i := range records {
			records[i] = fmt.Sprintf(`id=%d s="%[1]d%s"`, i, strings.Repeat("x", i%2))
		}
		w.push("src", strings.Join(records, ";"))
		w.wantQuery("select count(*), sum(v) from dst", "1100 1208900")
		w.wantCounts("t", counts{Records: 2200, Applied: 1100, Failed: 1100})
		w.wantFault("t", 2200, "rule", `rule "v" raises an error`, "2199x")
	})
}

func TestRuleThatRaisesAnErrorWhateverTheRecord(t *testing.T) {
	each(t, simple("", "", `rules: {v: "v + cast(repeat('x', 2) as integer)"}`), func(w *world) {
		w.stage("src", "id=1 v=1; id=2 v=2")
		w.settle()
		if w.site.URL == "" {
			w.wantStack("t", "1 failed; 2 failed")
		} else { // PostgreSQL works out constants while it plans, so no record is to blame
			w.equal("the state", w.transfer("t").State, "failing")
			w.contains("the remedy", w.transfer("t").Problem.Remedy, "mend its SQL")
		}
		w.reopen("'x'", "'1'")
		w.retry("t")
		w.wantRows("dst", "1 12 null; 2 13 null")
	})
}

func TestChecksAndWarnings(t *testing.T) {
	each(t, simple("", "", "rules: {v: v * 2}, checks: {positive: v >= 0, plausible: {warn: v < 100}}"), func(w *world) {
		w.push("src", "id=1 v=49; id=2 v=50; id=3 v=-1; id=4; id=3 v=60 | delete id=1")
		w.wantRows("dst", "2 100 null; 4 null null")
		w.wantFault("t", 3, "check", `check "positive" fails`, "v = -2")
		w.wantCounts("t", counts{Records: 6, Applied: 4, Failed: 1, Held: 1, Warnings: 1})
		w.equal("the messages", fmt.Sprint(w.request("t-t-1").Messages), `[{check "plausible" warns 1}]`)
	})
}

func TestFanOut(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, a: integer, b: integer, c: integer}}
stores:
  dst: {key: [id, n]}
transfers:
  t:
    from: src
    to: dst
    sql: select _record, id, n, case n when 1 then a when 2 then b else c end as v from package, (values (1), (2), (3)) parts(n)
    checks: {positive: v > 0}
`, func(w *world) {
		w.push("src", "id=1 a=1 b=2 c=3; id=2 a=1 b=-2 c=3; id=2 a=4 b=5 c=6")
		w.wantRows("dst", "1 1 1; 1 2 2; 1 3 3")
		w.wantCounts("t", counts{Records: 3, Applied: 1, Failed: 1, Held: 1})
		w.push("src", "delete id=1")
		w.discard("t", 2)
		w.wantRows("dst", "2 1 4; 2 2 5; 2 3 6")
	})
}

func TestSQLThatLeavesRecordsOut(t *testing.T) {
	each(t, simple("key: [id]", "", `sql: "select _record, id, v from package where v > 0"`), func(w *world) {
		w.push("src", `id=1 v=1; id=2 v=2; id=3 v=3 | id=1 v=0; delete id=2; id=4 v=3 _old_key={"id":3}`)
		w.wantRows("dst", "4 3")
	})
}
