package conformance

import "testing"

func TestNewWiderAndRetiredFields(t *testing.T) {
	each(t, simple("", "}\n  copy: {key: [id]", "}\n  copy: {from: dst, to: copy"), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b")
		w.reopen("v: integer", "v: bigint, extra: date")
		w.push("src", "id=1 v=1 s=a; id=3 v=5000000000 extra=2020-01-01")
		w.wantQuery("select id, v, extra from copy", "1 1 null; 2 2 null; 3 5000000000 2020-01-01")
		w.wantLog("dst", "id", "new 1; new 2 | new 3")

		w.reopen(", s: text", "")
		w.push("src", "id=1 v=7")
		w.reopen("extra: date", "extra: date, s: text")
		w.wantQuery("select id, v, s from copy", "1 7 a; 2 2 b; 3 5000000000 null")
	})
}

func TestUndeclaredFieldIsUsableOnceDeclared(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=1 v=1 tier=4; id=2 v=bad tier=5")
		w.equal("the undeclared field", w.status().Sources[0].Undeclared[0].Name, "tier")
		w.reopen("s: text", "tier: integer", "stores:", "stores:\n  later: {key: [id]}", "transfers:", "transfers:\n  later: {from: src, to: later}")
		w.equal("undeclared fields", len(w.status().Sources[0].Undeclared), 0)
		w.wantRows("later", "1 1 4")
		w.edit("t", 2, "v", "2")
		w.retry("t")
		w.wantRows("dst", "1 1 null; 2 2 5")
	})
}

func TestRenamedTransferAddsNothingTwice(t *testing.T) {
	each(t, simple("", "", "rules: {v: {sum: v}}"), func(w *world) {
		w.push("src", "id=1 v=5; id=2 v=bad")
		w.reopen("  t:", "  renamed:")
		w.push("src", "id=1 v=1")
		w.wantRows("dst", "1 6 null")
		w.wantStack("renamed", "2 failed")
	})
}

func TestSourceTypeChangesWithRecordsOnTheStack(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=1 v=2.5; id=1 v=3; id=2 v=2.55; id=3 v=1")
		w.reopen("v: integer", `v: "decimal(12,1)"`)
		w.push("src", "id=2 v=4")
		w.retry("t")
		w.wantRows("dst", "1 3.0 null; 3 1.0 null")
		w.wantStack("t", "3 failed; 5 held")
		w.wantFault("t", 3, "conversion", "2.55")
	})
}
