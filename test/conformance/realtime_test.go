package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/problem"
	"freshet/internal/warehouse"
)

// fourSources has a and b feed one store. None starts by itself.
const fourSources = `
sources:
  a: &source {push: {}, start: manual, fields: {id: integer, v: integer}}
  b: *source
  c: *source
  d: *source
stores:
  ab: {key: [id]}
  cs: {key: [id]}
  ds: {key: [id]}
transfers:
  a: {from: a, to: ab}
  b: {from: b, to: ab}
  c: {from: c, to: cs}
  d: {from: d, to: ds}
`

func (w *world) realtime(on bool, sources ...string) string {
	w.Helper()
	var parts []string
	for _, one := range operate[[]daemon.Switched](w, api.RealtimePath(on), api.Sources{Sources: sources}) {
		parts = append(parts, one.Describe(on))
	}
	return strings.Join(parts, "; ")
}

func (w *world) wantStart(source, want string) {
	w.Helper()
	w.equal("starting", w.realtime(true, source), want)
}

func (w *world) wantDaemons(want string) {
	w.Helper()
	var parts []string
	for _, d := range get[[]daemon.Listing](w, "/v1/daemons") {
		parts = append(parts, fmt.Sprint(d.Number, " ", d.Running, " ", d.Sources))
	}
	w.equal("the daemons", strings.Join(parts, "; "), want)
}

func (w *world) turn(number int, how string) {
	w.Helper()
	operate[[]daemon.Listing](w, fmt.Sprint("/v1/daemons/", number, "/", how), nil)
}

func TestWithoutADaemonASourceGetsANewOne(t *testing.T) {
	each(t, fourSources, func(w *world) {
		w.wantDaemons("")
		w.push("c", "id=1 v=1")
		w.wantRows("cs", "")
		w.contains("the cause", w.transfer("c").Problem.Cause, "start: manual")
		w.wantStart("c", "c is running on daemon 1")
		w.wantRows("cs", "1 1")
		w.wantDaemons("1 true [c]")
	})
}

func TestASourceGetsTheDaemonWithTheFewestSources(t *testing.T) {
	each(t, fourSources+"daemons: {7: {}, 3: {}}", func(w *world) {
		w.wantStart("c", "c is running on daemon 3")
		w.wantStart("d", "d is running on daemon 7")
		w.wantStart("a", "a is running on daemon 3")
	})
}

func TestASourceGetsTheDaemonThatLastHadIt(t *testing.T) {
	each(t, fourSources+"daemons: {1: {}, 2: {}}", func(w *world) {
		w.realtime(true, "c", "d")
		w.realtime(false, "c", "d")
		w.reopen()
		w.wantDaemons("1 true []; 2 true []")
		w.wantStart("d", "d is running on daemon 2")
	})
}

func TestASourceGetsTheDaemonOfAnotherThatFeedsItsStore(t *testing.T) {
	each(t, fourSources+"daemons: {1: {}, 2: {}}", func(w *world) {
		w.wantStart("a", "a is running on daemon 1")
		w.realtime(false, "a")
		w.realtime(true, "c", "b")
		w.wantStart("a", "a is running on daemon 2") // although daemon 1 had it last, and has no more sources
		w.wantDaemons("1 true [c]; 2 true [a b]")
	})
}

func TestSourcesThatAreLeftAlone(t *testing.T) {
	each(t, fourSources, func(w *world) {
		w.push("c", "id=1 v=1")
		w.equal("stopping", w.realtime(false, "c"), "c was stopped already")
		w.equal("the request", w.request("s-c-1").Status, "open")
		w.realtime(true, "c")
		w.wantStart("c", "c was running already, on daemon 1")
		w.equal("the requests", w.request("s-c-1").Status+" "+w.request("t-c-1").Status, "open open")
		w.wantRefusal(api.RealtimePath(true), api.Sources{Sources: []string{"d", "cc"}}, `there is no source "cc"`)
		w.wantDaemons("1 true [c]")
	})
}

func TestStoppingClosesRequestsAndOutlastsARestart(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.stage("src", "id=1 v=1")
		w.equal("stopping", w.realtime(false), "src is stopped, and request s-src-1 is closed")
		w.equal("the requests", w.request("s-src-1").Status+" "+w.request("t-t-1").Status, "closed green")
		stoppedAt := w.query("select * from dst").FreshAsOf

		w.push("src", "id=2 v=2")
		response, err := w.app.Client().Stream(w.ctx, http.MethodPost, "/v1/sources/src/records?wait=active", strings.NewReader(`{"id": 3}`))
		w.must(err)
		w.must(response.Body.Close())
		w.equal("the answer to a push that waits", response.StatusCode, http.StatusAccepted)
		w.reopen()
		w.wantQuery("select id from dst", "1")
		w.equal("fresh_as_of", w.query("select * from dst").FreshAsOf, stoppedAt)
		status := w.transfer("t")
		w.equal("the state", fmt.Sprint(status.State, " ", status.Due), "stopped 2")
		w.contains("the cause", status.Problem.Cause, "owner stopped real time for source src")
		w.contains("the remedy", status.Problem.Remedy, "freshet realtime start src")

		post[[]daemon.Switched](w, api.RealtimePath(true), nil)
		w.wantQuery("select id from dst", "1; 2; 3")
		w.equal("the next request", w.request("t-t-2").Records, int64(2))
	})
}

func TestASourceWhoseDaemonIsNotRunning(t *testing.T) {
	each(t, fourSources, func(w *world) {
		w.realtime(true, "c", "d")
		w.push("c", "id=1 v=1")
		w.turn(1, "stop")
		w.push("c", "id=2 v=2")
		w.push("d", "id=1 v=1")
		w.reopen()
		w.contains("the cause", w.transfer("d").Problem.Cause, "owner stopped daemon 1")
		w.equal("the request", w.request("t-c-1").Status, "open")

		w.equal("stopping", w.realtime(false, "c"), "c is stopped, and request s-c-1 is closed")
		w.equal("the request", fmt.Sprint(w.request("t-c-1").Status, " ", w.request("t-c-1").Records), "green 1")
		w.wantDaemons("1 false [d]")
		w.wantStart("c", "c is running on daemon 1")
		w.wantRows("cs", "1 1; 2 2")
		w.wantRows("ds", "1 1")
		w.wantRefusal("/v1/daemons/2/start", nil, "there is no daemon 2")
	})
}

func TestTheProjectFileAssignsSources(t *testing.T) {
	each(t, strings.ReplaceAll(fourSources, "start: manual, ", "")+"daemons: {2: {sources: [b]}, 5: {}}", func(w *world) {
		w.wantDaemons("2 true [a b]; 5 true [c d]")
		w.realtime(false, "d")
		w.apply("5: {}", "5: {}, 6: {sources: [c, d]}")
		w.wantDaemons("2 true [a b]; 5 true []; 6 true [c]")
		w.wantStart("d", "d is running on daemon 6")
	})
}

func TestAPeriodKeepsJobsApart(t *testing.T) {
	each(t, fourSources+"daemons: {1: {sources: [c], period: 1h}, 2: {sources: [d]}}", func(w *world) {
		w.realtime(true, "c", "d")
		w.push("c", "id=1 v=1")
		for id := range 3 {
			w.stage("c", fmt.Sprint("v=2 id=", id))
			w.stage("d", fmt.Sprint("v=2 id=", id))
			w.must(w.app.Daemon().Await(w.ctx, "d"))
		}
		w.wantRows("cs", "1 1")
		w.equal("the state", w.transfer("c").State, "behind")
		post[api.Closed](w, "/v1/sources/c/close", nil) // a command does not wait
		w.wantLog("cs", "id, v", "new 1 1 | before 1 1; new 0 2; after 1 2; new 2 2")

		w.stage("c", "id=3 v=3")
		_, err := w.app.Transfers().Staging.CloseRequest(w.ctx, w.app.Transfers().Plan.Sources[2].Source)
		w.must(err)
		post[api.Closed](w, "/v1/sources/c/close", nil) // it finds none open, and has that one activated all the same
		w.wantQuery("select v from cs where id = 3", "3")
	})
}

func TestAConnectionIsOpenWhileRealTimeRunsAndIsRecycled(t *testing.T) {
	each(t, fourSources+"daemons: {1: {sources: [c], recycle: 10ms}}", func(w *world) {
		var open atomic.Int32
		opened := make(chan struct{})
		task := w.app.Daemon().Attend("c", func(_ context.Context, enough <-chan struct{}) {
			open.Add(1)
			defer open.Add(-1)
			select {
			case opened <- struct{}{}:
				<-enough
			case <-enough:
			}
		})
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		go task.Run(ctx)
		w.realtime(true, "c")
		w.push("c", "id=1 v=1")
		for range 3 {
			<-opened
		}
		w.equal("the requests", w.request("s-c-1").Status+" "+w.request("t-c-1").Status, "open open")
		w.realtime(false, "c")
		w.equal("open connections", open.Load(), int32(0))
	})
}

func TestATransfersThresholdClosesItsSourcesRequestToo(t *testing.T) {
	each(t, simple("request: {max_records: 5},", "", "request: {max_records: 2}"), func(w *world) {
		w.push("src", "id=1 | id=2 | id=3")
		w.equal("the requests", w.request("s-src-1").ClosedBy+" "+w.request("t-t-1").Status+" "+w.request("t-t-2").Status, "max_records green open")
	})
}

// broken is an engine that fails the writes to one store, and tells of each.
type broken struct {
	warehouse.Engine
	store    string
	cause    *atomic.Pointer[error]
	attempts chan struct{}
}

func (b broken) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	if cause := b.cause.Load(); cause != nil && slices.Contains(stores, b.store) {
		if len(stores) == 1 {
			b.attempts <- struct{}{}
		}
		return *cause
	}
	return b.Engine.Write(ctx, stores, work)
}

func TestATransferThatRunsOutOfAttemptsHoldsUpNoOther(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, max_attempts: 50, fields: {id: integer}}
stores:
  good: {key: [id]}
  bad: {key: [id]}
transfers:
  good: {from: src, to: good}
  bad: {from: src, to: bad, max_attempts: 2}
`, func(w *world) {
		w.pause()
		engine := broken{w.app.Transfers().Engine, "bad", new(atomic.Pointer[error]), make(chan struct{}, 100)}
		w.app.Transfers().Engine = engine
		w.resume()
		attempts := func(n int) {
			for range n {
				<-engine.attempts
			}
			w.settle()
		}
		engine.cause.Store(new(problem.New(problem.Unavailable, "out of reach")))
		w.stage("src", "id=1")
		attempts(3)
		w.equal("while it is out of reach", w.transfer("bad").State, "failing")

		engine.cause.Store(new(errors.New("broken")))
		for w.transfer("bad").State == "failing" {
			attempts(1)
			w.app.Daemon().Announce("src")
			w.settle()
		}
		w.contains("the cause", w.transfer("bad").Problem.Cause, "2 attempts in a row have failed: broken")
		w.contains("the remedy", w.transfer("bad").Problem.Remedy, "freshet realtime start src")
		engine.cause.Store(nil)
		w.push("src", "id=2")
		w.equal("the states", w.transfer("good").State+" "+w.transfer("bad").State, "current red")
		w.wantRows("good", "1; 2")

		w.realtime(true, "src")
		w.wantRows("bad", "1; 2")
	})
}

func TestStartingTakesTheFilesThatCameMeanwhile(t *testing.T) {
	each(t, `
sources: {src: {files: {path: "in/*"}, start: manual, fields: {id: integer}}}
stores: {dst: {key: [id]}}
transfers: {t: {from: src, to: dst}}
`, func(w *world) {
		w.file("in/1.ndjson", "id=1")
		w.file("in/2.ndjson", "{")
		post[[]daemon.Switched](w, api.RealtimePath(true), nil)
		w.wantQuery("select id from dst", "1")
		w.contains("the cause", get[api.Status](w, "/v1/status").Sources[0].Problem.Cause, "in/2.ndjson")
	})
}

// slow is an engine that keeps one write to a store waiting, once it has been given a channel for that.
type slow struct {
	warehouse.Engine
	store string
	next  *atomic.Pointer[chan struct{}] // it sends when the write has come, and goes on when it can send again
}

func (s slow) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	if slices.Contains(stores, s.store) {
		if held := s.next.Swap(nil); held != nil {
			*held <- struct{}{}
			*held <- struct{}{}
		}
	}
	return s.Engine.Write(ctx, stores, work)
}

func TestAPushDuringAStop(t *testing.T) {
	each(t, `
sources: {src: {push: {}, fields: {id: integer}}}
stores: {dst: {key: [id]}, down: {key: [id]}}
transfers: {t: {from: src, to: dst}, down: {from: dst, to: down}}
daemons: {1: {sources: [src], period: 1h}}
`, func(w *world) {
		w.pause()
		engine := slow{w.app.Transfers().Engine, "down", new(atomic.Pointer[chan struct{}])}
		w.app.Transfers().Engine = engine
		w.resume()
		w.push("src", "id=1") // with that, only a stop gets the next job past the period
		held, stopped := make(chan struct{}), make(chan error)
		pushAround := func(ctx context.Context, before, during string) {
			w.stage("src", before)
			engine.next.Store(&held)
			go func() {
				_, err := w.app.Daemon().StopRealtime(ctx, nil, "test")
				stopped <- err
			}()
			<-held
			w.stage("src", during)
		}

		ctx, giveUp := context.WithCancel(w.ctx)
		pushAround(ctx, "id=2", "id=3")
		giveUp()
		w.equal("the stop is given up", errors.Is(<-stopped, context.Canceled), true)
		<-held
		w.must(w.app.Daemon().Await(w.ctx, "src"))
		w.wantQuery("select id from down", "1; 2; 3")

		w.settle()
		pushAround(w.ctx, "id=4", "id=5")
		go func() { <-held }()
		w.equal("the push hears of the stop", daemon.IsStall(w.app.Daemon().Await(w.ctx, "src")), true)
		w.must(<-stopped)
		w.wantQuery("select id from down", "1; 2; 3; 4")
	})
}
