package conformance

import (
	"fmt"
	"net/url"
	"testing"

	"freshet/internal/api"
	"freshet/internal/errorstack"
)

func TestStackKeepsEachKeyInOrder(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=1 v=10; id=1 v=bad; id=1 v=30; id=2 v=5")
		operate[api.Closed](w, "/v1/sources/src/close", nil)
		w.push("src", "id=1 v=40; id=2 v=6")
		for range 2 {
			w.wantRows("dst", "1 10 null; 2 6 null")
			w.wantStack("t", "2 failed; 3 held; 5 held")
			w.equal("the retry", w.retry("t").Counts, counts{Records: 3, Failed: 1, Held: 2})
		}
		entry := w.entries("t")[0]
		w.equal("the entry", [3]string{entry.Request, entry.Field, entry.Value}, [3]string{"t-t-1", "v", "bad"})
		w.edit("t", 2, "v", "20")
		w.equal("the retry", w.retry("t").Counts, counts{Records: 3, Applied: 3})
		w.wantRows("dst", "1 40 null; 2 6 null")
		w.wantStack("t", "")
		w.wantCounts("t", counts{Records: 6, Applied: 3, Retried: 3})
		w.equal("the first request", w.request("t-t-1").Status, "green")
	})
}

func TestChoosingEntries(t *testing.T) {
	each(t, simple("", "", "checks: {positive: v > 0}"), func(w *world) {
		w.push("src", "id=1 v=bad; id=2 v=-1 s=x; id=3 v=-2; id=2 v=2; id=1 v=-3; id=1 v=4")
		for query, want := range map[string]string{
			"ids=1,4":                             "1 failed; 4 held",
			"reason=POSITIVE":                     "2 failed; 3 failed; 5 failed",
			"state=held":                          "4 held; 6 held",
			"where=" + url.QueryEscape("s = 'x'"): "2 failed",
			"after=3&limit=2":                     "4 held; 5 failed",
		} {
			w.equal(query, states(get[[]api.Entry](w, errorsOf("t")+"?"+query)), want)
		}
		edit := api.Edit{Choice: api.Choice{Reason: "positive"}, Set: map[string]string{"v": "7"}}
		w.equal("edited", operate[api.Mended](w, errorsOf("t")+"/edit", edit).Records, int64(3))
		operate[api.Retried](w, errorsOf("t")+"/retry", api.Choice{Where: "s = 'x' or id = 1"})
		w.wantRows("dst", "2 2 null")
		w.wantStack("t", "1 failed; 3 failed; 5 held; 6 held")
		operate[api.Mended](w, errorsOf("t")+"/discard", api.Choice{Where: "v is null"})
		w.wantRows("dst", "1 4 null; 2 2 null")
		w.wantCounts("t", counts{Records: 6, Failed: 1, Discarded: 1, Retried: 4})
		actions := get[[]errorstack.Action](w, errorsOf("t")+"/log")
		w.equal("actions", len(actions), 4)
		w.equal("the last action", actions[0].Action, "discard")
		w.equal("has who and when", actions[0].By != "" && !actions[0].At.IsZero(), true)
	})
}

func TestEditedKeyWaitsBehindItsNewGroup(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=1 v=bad; id=oops v=2; id=2 v=bad; id=2 v=4")
		w.edit("t", 2, "id", "1")
		w.edit("t", 3, "id", "1")
		w.edit("t", 3, "v", "3")
		w.retry("t", 2, 3)
		w.wantStack("t", "1 failed; 2 held; 3 held")
		w.discard("t", 1)
		w.wantRows("dst", "1 3 null; 2 4 null")
	})
}

func TestGroupBy(t *testing.T) {
	each(t, simple("", "", "group_by: [s]"), func(w *world) {
		w.push("src", "id=1 s=a v=bad; id=2 s=a; id=3 s=b")
		w.wantRows("dst", "3 null b")
		w.wantStack("t", "1 failed; 2 held")
		w.reopen("group_by: [s]", "")
		w.wantRows("dst", "2 null a; 3 null b")
		w.push("src", "id=1 s=c")
		w.wantStack("t", "1 failed; 4 held")
	})
}

func TestSupersede(t *testing.T) {
	each(t, simple(partial, "", "errors: {supersede: true}"), func(w *world) {
		w.push("src", "id=1 v=bad s=a; id=2 v=bad s=a; id=3 v=bad s=a; id=3 v=3 s=c | id=1 v=1; id=2 v=2")
		w.wantStack("t", "1 failed; 2 failed; 5 held; 6 held")
		w.push("src", "id=1 v=5 s=e; delete id=2")
		w.wantRows("dst", "1 5 e; 3 3 c")
		w.wantCounts("t", counts{Records: 8, Applied: 3, Superseded: 5})
	})
}

func TestRetryWhileRealTimeRuns(t *testing.T) {
	each(t, simple("", "", "rules: {total: {sum: v}}"), func(w *world) {
		w.push("src", "id=1 v=bad")
		w.edit("t", 1, "v", "100")
		retried := make(chan error)
		for v := range 20 {
			if w.stage("src", fmt.Sprint("id=1 v=", v)); v == 5 {
				go func() {
					_, err := w.app.Client().Post(w.ctx, errorsOf("t")+"/retry", api.Choice{})
					retried <- err
				}()
			}
		}
		w.must(<-retried)
		w.settle()
		w.wantRows("dst", "1 19 null 290")
		w.wantStack("t", "")
	})
}
