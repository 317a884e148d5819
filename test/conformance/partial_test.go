package conformance

import (
	"strings"
	"testing"
)

const partial = "key: [id], partial: true"

func TestPartialRecordsKeepWhatTheyLeaveOut(t *testing.T) {
	each(t, simple(partial, "", ""), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=1 v=2; id=2 v=1 s=b; id=3 v=1 s=c | id=1 s=null; id=2; delete id=3; id=3 v=3")
		w.wantRows("dst", "1 2 null; 2 1 b; 3 3 null")
		w.push("src", `id=4 v=4 _old_key={"id":2}; id=5 _old_key={"id":4}`)
		w.wantRows("dst", "1 2 null; 3 3 null; 5 4 b")
	})
}

func TestPartialRecordsAreFilledForRulesAndFilters(t *testing.T) {
	each(t, simple(partial, "", "filter: s <> 'out', rules: {label: s || cast(v as text)}"), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=1 v=2; id=2 v=1 s=b | id=1 s=c; id=2 s=out; id=3 v=3; id=3 v=4 s=d")
		w.wantRows("dst", "1 2 c c2")
		w.wantStack("t", "6 failed; 7 held")
		w.wantFault("t", 6, "fill", `field "s" is left out`, "send it with the record")
		w.edit("t", 6, "s", "e")
		w.retry("t")
		w.wantRows("dst", "1 2 c c2; 3 4 d d4")
	})
}

func TestPartialRecordsAddNothingToSums(t *testing.T) {
	each(t, simple("partial: true", "", "rules: {v: {sum: v}}"), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=1 s=b | id=1 v=2 | id=1 s=c")
		w.wantRows("dst", "1 3 c")
		w.reopen("rules:", "checks: {positive: v > 0}, rules:")
		w.push("src", "id=1 v=4; id=1 s=d | id=1 s=e")
		w.wantRows("dst", "1 7 e")
	})
}

func TestPartialRecordBehindAFailedOne(t *testing.T) {
	each(t, simple(partial, "", "checks: {positive: v > 0}"), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=2 v=1 s=a | id=1 v=-1; id=1 s=b; id=2 v=-1 | id=2 s=b")
		w.wantStack("t", "3 failed; 4 held; 5 failed; 6 held")
		w.discard("t", 3, 5)
		w.wantRows("dst", "1 1 b; 2 1 b")
		w.wantStack("t", "")
	})
}

func TestPartialRecordsAreFilledWithWhatTheStoreLacks(t *testing.T) {
	each(t, simple(partial, "", "filter: s <> 'out', rules: {v: null, twice: v * 2}"), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=2 v=2 s=out | id=1 s=b; id=2 v=3 | id=2 s=c")
		w.wantRows("dst", "1 b 2; 2 c 6")
		w.wantStack("t", "")

		// What was kept must not come back after a time in which it was not kept up.
		w.reopen("filter: s <> 'out', ", "", "twice: v * 2", "twice: '0'")
		w.push("src", "id=1 v=50")
		w.reopen("twice: '0'", "twice: v * 2")
		w.push("src", "id=1 s=d")
		w.wantFault("t", 7, "fill", `field "v" is left out`)
	})
}

func TestEveryTypeIsRecalled(t *testing.T) {
	project := strings.NewReplacer("push: {}", "push: {}\n    key: [id]\n    partial: true", "checks: {allowed: id > 0}", "filter: c < 0").Replace(everyType)
	each(t, project, func(w *world) {
		w.push("src", "id=1"+strings.Replace(everyField, "c=-32768", "c=1", 1)+" | id=1 c=-32768")
		w.wantRows("dst", "1"+everyValue)
	})
}

func TestPartialRecordKeepsWhatAnotherTransferWrote(t *testing.T) {
	const project = `
sources:
  src: {push: {}, key: [id], partial: true, fields: {id: bigint, v: bigint, s: text}}
  other: {push: {}, fields: {id: bigint, s: text}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst, filter: v > 0}
  u: {from: other, to: dst}
`
	each(t, project, func(w *world) {
		w.push("src", "id=1 v=1 s=a")
		w.push("other", "id=1 s=b")
		w.push("src", "id=1 v=2")
		w.wantRows("dst", "1 2 b")
	})
}
