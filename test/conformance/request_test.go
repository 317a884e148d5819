package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/warehouse"
)

func TestErrorModeHold(t *testing.T) {
	each(t, simple("", "", "errors: {mode: hold}"), func(w *world) {
		w.pushTogether("src", "id=1 v=1", "id=2 v=2; id=3 v=bad; id=3 v=3", "id=4 v=4")
		w.wantRows("dst", "1 1 null")
		w.wantCounts("t", counts{Records: 4, Applied: 1, Failed: 1, Held: 1, Waiting: 1})
		w.reopen()
		w.equal("the state", w.transfer("t").State, "red")
		w.contains("the remedy", w.transfer("t").Problem.Remedy, "freshet request release t-t-1")
		w.release("t-t-1")
		w.wantRows("dst", "1 1 null; 2 2 null; 4 4 null")
		w.wantStack("t", "3 failed; 4 held")
		w.equal("the state", w.transfer("t").State, "current")
	})
}

func TestErrorModeStop(t *testing.T) {
	each(t, simple("", "", "errors: {mode: stop}"), func(w *world) {
		w.push("src", "id=1 v=1; id=2 v=bad; id=3 v=worse | id=1 v=4")
		w.contains("the cause", w.transfer("t").Problem.Cause, "stopped at record 2")
		w.edit("t", 2, "v", "2")
		_, err := w.app.Client().Post(w.ctx, "/v1/requests/t-t-1/release", nil)
		w.contains("the refusal", fmt.Sprint(err), "still has 1 failed records")
		w.wantRows("dst", "")
		w.contains("the cause", w.transfer("t").Problem.Cause, "stopped at record 3")
		w.discard("t", 3)
		w.release("t-t-1")
		w.wantRows("dst", "1 4 null; 2 2 null")
	})
}

func TestErrorsMax(t *testing.T) {
	each(t, simple("", "", "errors: {max: 2}"), func(w *world) {
		w.push("src", "id=1 v=bad; id=1 v=1; id=1 v=2 | id=2 v=bad; id=3 v=3")
		w.equal("the request", w.request("t-t-1").Status, "open")
		w.push("src", "id=4 v=bad; id=5 v=5 | id=6 v=6")
		w.equal("the request", w.request("t-t-1").Status, "red")
		w.equal("due", w.transfer("t").Due, int64(1))
		w.equal("a retry that mends nothing", w.retry("t").Status, "red")
		w.wantRows("dst", "3 3 null")
		w.release("t-t-1")
		w.wantRows("dst", "3 3 null; 5 5 null; 6 6 null")
	})
}

func TestRequestClosesAtMaxRecords(t *testing.T) {
	each(t, simple("request: {max_records: 3}", "", ""), func(w *world) {
		w.pushTogether("src", "id=1; id=2", "id=3; id=4", "id=5")
		var got []string
		for _, r := range get[[]api.Request](w, "/v1/requests") {
			got = append(got, strings.TrimSpace(fmt.Sprint(r.ID, " ", r.Status, " ", r.Records, " ", r.ClosedBy+r.SourceRequest)))
		}
		w.equal("requests", sorted(got), "s-src-1 closed 4 max_records; s-src-2 open 1; t-t-1 green 4 s-src-1; t-t-2 open 1 s-src-2")
		w.wantQuery("select _request, count(*) from changes.dst group by 1", "t-t-1 4; t-t-2 1")
		w.reopen()
		w.equal("after a restart", w.request("t-t-2").Status, "open")
	})
}

func TestRequestClosesAtMaxAge(t *testing.T) {
	each(t, simple("request: {max_age: 1s}", "", ""), func(w *world) {
		w.push("src", "id=1")
		// Nothing is announced meanwhile, so only the daemon's own alarm can close it.
		for tick := time.Tick(50 * time.Millisecond); w.request("t-t-1").Status == "open"; {
			<-tick
		}
		w.equal("closed by", w.request("s-src-1").ClosedBy, "max_age")
		w.equal("the transfer's request", w.request("t-t-1").Status, "green")
	})
}

const twoStores = `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
  behind: {key: [id]}
  other: {key: [id]}
transfers:
  t: {from: src, to: dst, errors: {mode: hold}}
  behind: {from: dst, to: behind}
  other: {from: src, to: other}
`

func TestFreshAsOf(t *testing.T) {
	each(t, twoStores, func(w *world) {
		fresh := func(store string) time.Time { return w.query("select * from " + store).FreshAsOf }
		w.push("src", "id=1 v=1")
		idle := fresh("behind")
		w.equal("advances while idle", fresh("behind").After(idle), true)
		w.push("src", "id=2 v=bad; id=3 v=3")
		pushed, stopped := time.Now(), fresh("behind")
		w.push("src", "id=4 v=4")
		w.equal("stands still while red", fresh("behind").Equal(stopped) && stopped.After(idle) && stopped.Before(pushed), true)
		w.equal("advances in the other store", fresh("other").After(pushed), true)
		w.release("t-t-1")
		w.equal("advances after the release", fresh("behind").After(pushed), true)
	})
}

func TestFailingTransferHoldsUpNoOther(t *testing.T) {
	each(t, twoStores, func(w *world) {
		broken, err := w.app.Transfers().Plan.Store("dst")
		w.must(err)
		rename := func(from, to string) {
			w.must(w.app.Transfers().Engine.Define(w.ctx, func(tx warehouse.Tx) error {
				_, err := tx.Exec(w.ctx, "alter table "+broken.Table()+" rename column "+from+" to "+to)
				return err
			}))
		}
		rename("_writers", "mislaid")
		for _, records := range []string{"id=1 v=1", "id=2 v=2"} {
			w.stage("src", records)
			w.settle()
		}
		w.wantRows("other", "1 1; 2 2")
		w.equal("the states", w.transfer("t").State+" "+w.transfer("other").State, "failing current")
		w.equal("due", w.transfer("t").Due, int64(2))
		rename("mislaid", "_writers")
		w.reopen()
		w.wantRows("behind", "1 1; 2 2")
	})
}

func TestRedRequestBetweenStores(t *testing.T) {
	each(t, strings.Replace(layered, "to: groups,", "to: groups, errors: {mode: hold}, checks: {positive: v > 0},", 1), func(w *world) {
		const totals = "select g, total, high from groups"
		w.push("src", "id=1 g=a v=1 | id=1 g=a v=-1; id=2 g=b v=2 | id=3 g=b v=3")
		w.wantQuery(totals, "a 1 1")
		w.wantCounts("groups", counts{Records: 4, Applied: 1, Failed: 1, Held: 1, Waiting: 1})
		w.discard("groups", 3)
		w.release("t-groups-1")
		w.wantQuery(totals, "b 5 3")
		w.wantStack("groups", "")
	})
}
