package conformance

import (
	"context"
	"errors"
	"testing"

	"freshet/internal/api"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

func standard(settings string) string {
	return `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
  live: {push: {}, fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
transfers:
  live: {from: live, to: dst}
  t: {from: src, to: dst, type: standard, ` + settings + `}
`
}

// bySize runs a test with requests of one package, and of many.
func bySize(t *testing.T, settings string, test func(w *world)) {
	t.Parallel()
	for _, size := range []string{"100", "2"} {
		t.Run(size, func(t *testing.T) { each(t, standard("package_size: "+size+", "+settings), test) })
	}
}

func TestDeltaTakesClosedRequests(t *testing.T) {
	bySize(t, "", func(w *world) {
		w.wantRun("t", "")
		w.requests("src", "id=1 v=1; id=2 v=bad; id=1 v=2 | id=2 v=3; id=3 v=3")
		w.push("src", "id=4 v=4")
		w.equal("the state", w.transfer("t").State, "due")
		run := w.wantRun("t", "t-t-1 green 5")
		w.equal("the counts", run.Counts, counts{Records: 5, Applied: 3, Failed: 1, Held: 1})
		w.equal("what is left", run.LeftOpen.ID, "s-src-3")
		w.wantLog("dst", "id, v", "new 1 2; new 3 3")
		w.equal("its source requests", len(get[api.RequestDetail](w, "/v1/requests/t-t-1").Sources), 2)
		w.wantRun("t", "")
		w.equal("with close", outline(w.runWith("t", api.Order{Close: true})), "t-t-2 green 1")

		w.requests("src", "id=5 v=5")
		w.equal("marked", w.runWith("t", api.Order{MarkFetched: true}).Fetched, int64(1))
		w.wantRun("t", "")
		w.reopen("type: standard", "type: realtime")
		w.push("src", "id=6 v=6")
		w.reopen("type: realtime", "type: standard")
		w.requests("src", "id=7 v=7")
		w.wantRun("t", "t-t-5 green 1")
		w.wantRows("dst", "1 2; 3 3; 4 4; 6 6; 7 7")
		w.wantRefusal("/v1/transfers/live/run", nil, "runs in real time")
	})
}

func TestActivationQueue(t *testing.T) {
	bySize(t, "activate: manual, rules: {stamp: now()}", func(w *world) {
		w.requests("src", "id=1 v=1; id=1 v=bad; id=2 v=1")
		run := w.wantRun("t", "t-t-1 waiting 3")
		w.equal("the counts", run.Counts, counts{Records: 3, Waiting: 2, Failed: 1})
		w.requests("src", "id=2 v=2")
		w.wantRun("t", "t-t-2 waiting 1")
		w.contains("the remedy", w.transfer("t").Problem.Remedy, "freshet activate dst")
		w.push("live", "id=2 v=9; id=3 v=9")
		w.wantQuery("select id, v from dst", "2 9; 3 9")
		w.edit("t", 2, "v", "7")
		w.wantRefusal(errorsOf("t")+"/retry", nil, "t-t-1", "freshet activate dst")

		w.equal("the activation", w.activate("dst"), "t-t-1 green 3; t-t-2 green 1")
		w.retry("t")
		w.wantQuery("select id, v from dst", "1 7; 2 2; 3 9")
		w.wantQuery("select max(stamp) < min(_at) from changes.dst where _request = 't-t-1'", "true")
		w.equal("a second activation", w.activate("dst"), "")
	})
}

func TestManualStatusWaitsInOrder(t *testing.T) {
	bySize(t, "status: manual", func(w *world) {
		for _, records := range []string{"id=1 v=1", "id=1 v=2", "id=1 v=3"} {
			w.requests("src", records)
			w.runWith("t", api.Order{})
		}
		w.release("t-t-2")
		w.equal("the activation", w.activate("dst"), "t-t-1 waiting 1; t-t-2 waiting 1; t-t-3 waiting 1")
		w.release("t-t-1")
		w.wantRows("dst", "1 2")
		w.undo("s-src-3")
		w.equal("the state", w.transfer("t").State, "current")
	})
}

func TestRedStandardRequests(t *testing.T) {
	const records = "id=1 v=1; id=2 v=bad; id=3 v=3; id=2 v=4; id=5 v=bad"
	t.Run("max", func(t *testing.T) {
		bySize(t, "errors: {max: 0}", func(w *world) {
			w.requests("src", records)
			w.wantRun("t", "t-t-1 red 5")
			w.wantRows("dst", "")
			w.contains("the cause", w.transfer("t").Problem.Cause, "record 2")
			w.wantRefusal("/v1/transfers/t/run", nil, "t-t-1 is red", "freshet request release t-t-1")
			w.release("t-t-1")
			w.wantRows("dst", "1 1; 3 3")
			w.wantStack("t", "2 failed; 4 held; 5 failed")
		})
	})
	t.Run("stop", func(t *testing.T) {
		bySize(t, "errors: {mode: stop}", func(w *world) {
			w.requests("src", records)
			w.wantRun("t", "t-t-1 red 5")
			w.wantRefusal("/v1/requests/t-t-1/release", nil, "still has")
			w.edit("t", 2, "v", "2")
			w.equal("a retry", w.retry("t").Status, "red")
			w.wantRows("dst", "")
			w.discard("t", 5)
			w.release("t-t-1")
			w.wantRows("dst", "1 1; 2 4; 3 3")
			w.wantStack("t", "")
		})
	})
	t.Run("hold", func(t *testing.T) {
		bySize(t, "errors: {mode: hold}", func(w *world) {
			w.requests("src", "id=9 v=9 | "+records)
			w.equal("the counts", w.wantRun("t", "t-t-1 red 6").Counts, counts{Records: 6, Waiting: 3, Failed: 2, Held: 1})
			w.undo("s-src-2")
			w.equal("the counts", w.wantRun("t", "t-t-1 green 6").Counts, counts{Records: 6, Applied: 1, Undone: 5})
			w.wantRows("dst", "9 9")
		})
	})
	t.Run("warning", func(t *testing.T) {
		bySize(t, "on_warning: red, checks: {small: {warn: v < 3}}", func(w *world) {
			w.requests("src", "id=1 v=1; id=2 v=2; id=3 v=3")
			w.equal("the warnings", w.wantRun("t", "t-t-1 red 3").Warnings, int64(1))
			w.equal("a retry", w.retry("t").Status, "red")
			w.release("t-t-1")
			w.wantCounts("t", counts{Records: 3, Applied: 3, Warnings: 1})
		})
	})
	t.Run("mended rules", func(t *testing.T) {
		bySize(t, "errors: {max: 1}, checks: {small: v < 0}", func(w *world) {
			w.requests("src", "id=1 v=1; id=2 v=2; id=3 v=3")
			w.wantRun("t", "t-t-1 red 3")
			w.reopen("v < 0", "v < 10")
			w.wantRefusal("/v1/requests/t-t-1/release", nil, "has changed", "freshet transfer t")
			w.wantRun("t", "t-t-2 green 3")
			w.wantStack("t", "")
			w.wantRows("dst", "1 1; 2 2; 3 3")
		})
	})
}

// failing is an engine whose writes fail after so many.
type failing struct {
	warehouse.Engine
	left *int
}

var errInterrupted = errors.New("interrupted")

func (f failing) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	if *f.left--; *f.left < 0 {
		return errInterrupted
	}
	return f.Engine.Write(ctx, stores, work)
}

func TestInterruptedRequestGoesOn(t *testing.T) {
	each(t, standard("package_size: 1, rules: {total: {sum: v}}"), func(w *world) {
		w.requests("src", "id=1 v=1; before id=1 v=1; id=1 v=bad; id=2 v=2; id=2 v=3; id=3 v=bad; id=2 v=4")
		runner := *w.app.Transfers()
		one, err := runner.Plan.Transfer("t")
		w.must(err)
		// No run has enough transactions for all the packages, so it ends only if they are not repeated.
		runs := 0
		for err = errInterrupted; errors.Is(err, errInterrupted) && w.selected("select * from dst") == ""; runs++ {
			runner.Engine = failing{w.app.Transfers().Engine, new(4)}
			_, err = runner.Run(w.ctx, one, transfer.Order{})
			if runs > 10 {
				w.Fatal("the request does not get on")
			}
		}
		w.equal("the runs", runs > 2, true)
		w.wantRun("t", "")
		w.wantLog("dst", "id, total", "new 1 1; new 2 9")
		w.wantStack("t", "2 held; 3 failed; 6 failed")
	})
}

func TestVariables(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, key: [id], fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
transfers:
  t:
    from: src
    to: dst
    type: standard
    variables: {least: 2 + 3, label: "'it''s $least'"}
    filter: v >= $least
    rules: {label: $label, w: 100 / cast(v - 7 as integer) + $LEAST}
    checks: {odd: v % 2 = 1}
`, func(w *world) {
		w.requests("src", "id=1 v=1; id=2 v=5; id=3 v=6")
		w.equal("the value", *w.wantRun("t", "t-t-1 green 3").Requests[0].Variables["least"], "5")
		w.requests("src", "id=2 v=1; id=4 v=9; id=5 v=10")
		w.wantRefusal("/v1/transfers/t/run", api.Order{Set: map[string]string{"least": "2.6"}}, `"least" is integer`)
		w.wantRefusal("/v1/transfers/t/run", api.Order{Set: map[string]string{"laest": "2"}}, `did you mean "least"`)
		w.runWith("t", api.Order{Set: map[string]string{"least": "9", "label": "'; --"}})
		w.wantQuery("select id, v, label from dst", "2 5 it's $least; 4 9 '; --")
		w.edit("t", 3, "v", "5")
		w.edit("t", 6, "v", "11")
		w.retry("t")
		w.undo("s-src-1")
		w.wantQuery("select id, v, label from dst", "4 9 '; --; 5 11 '; --")
	})
}

func TestSemanticGroupsStayWhole(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, g: text}}
stores:
  dst: {key: [id]}
transfers:
  t:
    {from: src, to: dst, type: standard, package_size: 1, activate: manual, group_by: [g],
     sql: "select _record, id, count(*) over (partition by g) as n from package"}
`, func(w *world) {
		w.requests("src", "id=1 g=a; id=2 g=b | id=3 g=a")
		w.wantRun("t", "t-t-1 waiting 3")
		w.activate("dst")
		w.wantRows("dst", "1 2; 2 1; 3 2")
	})
}

func TestStandardRequestsFillPartialRecords(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, partial: true, key: [id], fields: {id: bigint, a: integer, b: integer}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst, type: standard, package_size: 1, activate: manual, rules: {c: a + b}}
`, func(w *world) {
		w.requests("src", "id=1 a=1 b=1; id=1 a=2")
		w.wantRun("t", "t-t-1 waiting 2")
		w.requests("src", "id=1 b=5")
		w.wantRun("t", "t-t-2 waiting 1")
		w.activate("dst")
		w.wantRows("dst", "1 2 5 7")
		w.equal("what cannot be filled any more", w.undo("s-src-1").Stacked, int64(1))
		w.wantFault("t", 3, "fill", `"a"`)
	})
}
