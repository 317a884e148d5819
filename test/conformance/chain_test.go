package conformance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/step"
)

// awaitRun gives a run once it has ended.
func (w *world) awaitRun(id string) chain.Run {
	w.Helper()
	w.app.Conduct()
	return get[chain.Run](w, "/v1/runs/"+id+"?wait=2m")
}

// wantChain runs a chain, and compares its status and the steps' messages.
func (w *world) wantChain(name, status string, messages ...string) chain.Run {
	w.Helper()
	run := w.awaitRun(post[chain.Run](w, "/v1/chains/"+name+"/run", nil).ID)
	var got []string
	for _, one := range run.Steps {
		got = append(got, one.Message)
	}
	if string(run.Status) != status || messages != nil && !slices.Equal(got, messages) {
		w.Errorf("run %s:\n got %s %q\nwant %s %q", run.ID, run.Status, got, status, messages)
	}
	return run
}

func (w *world) read(name string) string {
	w.Helper()
	content, err := os.ReadFile(filepath.Join(w.site.Dir, name))
	w.must(err)
	return string(content)
}

// receiver is a webhook that passes on the bodies which it takes. It answers with the status that is stored in it.
type receiver struct {
	*httptest.Server
	status atomic.Int32
	bodies chan string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{bodies: make(chan string, 100)}
	r.status.Store(http.StatusOK)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // one that is cut short fails the comparison
		status := int(r.status.Load())
		if status == http.StatusOK {
			r.bodies <- string(body) + request.Header.Get("X-Key")
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(r.Close)
	return r
}

const nightly = `
sources:
  web: {push: {}, fields: {id: integer, v: integer}}
  inbox: {files: {path: "in/*"}, fields: {id: integer, v: integer}}
stores:
  dst: {key: [id]}
transfers:
  web: {from: web, to: dst}
  t: {from: inbox, to: dst, type: standard, activate: manual, errors: {mode: stop}}
chains:
  nightly:
    steps:
      - stop_realtime: [web]
      - load: inbox
      - transfer: t
      - activate: dst
      - {start_realtime: [web], when: always}
`

func TestABadFileLeavesRealTimeRunningAndTheRunCanBeResumed(t *testing.T) {
	each(t, nightly, func(w *world) {
		const started = "web is running on daemon 1"
		w.wantChain("nightly", "green", "web is stopped", "there was no new file", "nothing was due", "no request was waiting", started)
		w.stage("web", "id=1 v=1; id=2 v=1")
		w.file("in/1.ndjson", "id=2 v=2; id=3 v=bad")
		w.wantChain("nightly", "red", "web is stopped, and request s-web-1 is closed", "1 file, 2 records",
			"request t-t-1 is red: 2 records, 1 failed, 0 held; see freshet request show t-t-1", "a step before it has failed", started)
		w.push("web", "id=4 v=4")
		w.wantRows("dst", "1 1; 2 1; 4 4")

		w.edit("t", 2, "v", "3")
		w.release("t-t-1")
		post[chain.Run](w, "/v1/runs/c-nightly-2/resume", nil)
		w.equal("the resumed run", w.awaitRun("c-nightly-2").Status, chain.Green)
		w.wantRows("dst", "1 1; 2 2; 3 3; 4 4")
	})
}

func TestHousekeepingSteps(t *testing.T) {
	each(t, nightly, func(w *world) {
		hook := newReceiver(w.T)
		w.file(".env", "HOOK="+hook.URL+"/hidden-path\nSECRET=open-sesame")
		w.apply("chains:", `chains:
  tidy:
    steps:
      - close_request: web
      - retry_errors: web
      - delete: {store: dst, where: v < 0}
      - assert: select count(*) = 2 from dst
      - {activate: dst, if: "(select count(*) from dst) > 2"}
      - export: {sql: select * from dst order by id, to: out/dst.csv}
      - command: [sh, -c, 'cat "$1"; echo $FRESHET_RUN "$2" $3', sh, out/dst.csv, "a; $b", "${SECRET}"]
      - {webhook: "${HOOK}", when: always}
      - {webhook: {url: "${HOOK}", body: hello, headers: {X-Key: "${SECRET}"}}}`)
		w.push("web", "id=1 v=1; id=2 v=-1; id=3 v=bad")
		w.edit("web", 3, "v", "3")
		w.wantChain("tidy", "green", "closed s-web-1, with 3 records", "tried 1 record", "deleted 1 row", "it holds", "its condition does not hold",
			"wrote 2 rows to out/dst.csv", "id,v\n1,1\n3,3\nc-tidy-1 a; $b ${SECRET}", "it was answered", "it was answered")
		w.equal("the first call", <-hook.bodies, `{"chain":"tidy","run":"c-tidy-1","step":"webhook","failed_steps":[]}`)
		w.equal("the second call", <-hook.bodies, "helloopen-sesame")

		w.push("web", "id=4 v=4")
		w.equal("the assertion", w.wantChain("tidy", "red").Steps[3].Message, "this does not hold: select count(*) = 2 from dst")
		w.contains("the call", <-hook.bodies, `"failed_steps":["assert"]`)
		hook.status.Store(http.StatusFound)
		w.equal("a redirect", w.wantChain("tidy", "red").Steps[7].Message, "the webhook answers 302 Found")
		hook.Close()
		if message := w.wantChain("tidy", "red").Steps[7].Message; !strings.Contains(message, "does not answer") || strings.Contains(message, "hidden") {
			w.Errorf("a webhook that is down: %s", message)
		}
	})
}

func TestCommandsThatFail(t *testing.T) {
	each(t, `
chains:
  c:
    steps:
      - {command: [sh, -c, "echo no room >&2; exit 3"]}
      - {command: [./missing.sh], after: []}
      - {command: [sh, -c, "sleep 600 & wait"], timeout: 100ms, after: []}
`, func(w *world) {
		w.wantChain("c", "red", "sh: exit status 3\nno room", "./missing.sh: fork/exec ./missing.sh: no such file or directory",
			"it was ended at its timeout of 100ms")
	})
}

const snapshots = `
sources:
  inbox: {files: {path: "in/*"}, fields: {id: integer, v: integer}}
stores:
  dst: {kind: append}
transfers:
  t: {from: inbox, to: dst, type: standard, extract: full, once: true}
chains:
  after: {steps: [{load: inbox}, {transfer: t}, {undo_previous: t}]}
  between: {steps: [{load: inbox}, {undo_previous: t}, {transfer: t}]}
`

func TestUndoPreviousLeavesTheNewestSnapshot(t *testing.T) {
	each(t, snapshots, func(w *world) {
		for i, name := range []string{"after", "after", "between", "between", "after"} {
			w.file("in/stock.ndjson", fmt.Sprintf("id=1 v=%d; id=%d v=0", i, i+2))
			for range 2 { // the second run finds no new file
				w.wantChain(name, "green")
				w.wantRows("dst", fmt.Sprintf("1 %d; %d 0", i, i+2))
			}
		}
	})
}

// wantTwice does a step, and again as after a crash just before its end was recorded.
func (w *world) wantTwice(want string) {
	w.Helper()
	spec := w.app.Transfers().Plan.Project
	call := chain.Call{Project: spec, Run: &chain.Run{Chain: "c"}, Step: spec.Chains[0].Steps[0]}
	call.Remember = func(memo string) error { call.Memo = memo; return nil }
	for range 2 {
		message, err := step.Steps{Client: w.app.Client()}.Do(w.ctx, call)
		w.must(err)
		w.equal("the message", message, want)
	}
}

func TestAFullTransferIsNotRepeatedAfterACrash(t *testing.T) {
	flow, _, _ := strings.Cut(snapshots, ", once: true")
	each(t, flow+"}\nchains: {c: {steps: [{transfer: t}]}}", func(w *world) {
		w.load("inbox", "in/1.ndjson", "id=1 v=1")
		w.wantTwice("request t-t-1 is green: 1 record")
		w.wantRows("dst", "1 1")
	})
}

func TestAFullLoadIsNotRepeatedAfterACrash(t *testing.T) {
	flow, _, _ := strings.Cut(nightly, "chains:")
	each(t, flow+"chains: {c: {steps: [{load: {source: inbox, full: true}}]}}", func(w *world) {
		w.file("in/1.ndjson", "id=1 v=1")
		w.wantTwice("1 file, 1 record")
		w.equal("the requests", len(get[[]api.Request](w, "/v1/requests?name=source/inbox")), 1)
	})
}

func TestAClosedRequestStartsAChainOnceItIsActivated(t *testing.T) {
	each(t, `
sources:
  web: {push: {}, request: {max_records: 2}, fields: {id: integer, v: integer}}
stores:
  dst: {key: [id]}
  sums: {kind: aggregate, key: [v]}
transfers:
  web: {from: web, to: dst}
  sums: {from: dst, to: sums, rules: {n: {sum: "1"}, id: null}}
chains:
  c: {on_close: [web], steps: [{export: {sql: select n from sums, to: n.csv}}]}
`, func(w *world) {
		runs := func() int {
			w.must(w.app.Finish(w.ctx))
			return len(get[[]chain.Run](w, "/v1/chains/c/runs"))
		}
		w.push("web", "id=1 v=0")
		w.equal("while it is open", runs(), 0)
		w.stage("web", "id=2 v=0")
		w.equal("at its threshold", runs(), 1)
		w.equal("what it saw", w.read("n.csv"), "n\n2\n")

		w.turn(1, "stop")
		w.push("web", "id=3 v=0; id=4 v=0")
		w.equal("while it is not activated", runs(), 1)
		w.reopen()
		w.turn(1, "start")
		w.reopen() // no chain has run meanwhile
		w.equal("after a restart", runs(), 2)
		w.equal("what it saw", w.read("n.csv"), "n\n4\n")
		w.reopen()
		w.equal("after another", runs(), 2)
	})
}

func TestApplyWhileAChainRuns(t *testing.T) {
	each(t, nightly+"  slow: {steps: [{command: [sh, -c, 'echo > begun; read line < go']}, {delete: {store: dst, where: v = 1}}]}", func(w *world) {
		for _, name := range []string{"begun", "go"} {
			w.must(syscall.Mkfifo(filepath.Join(w.site.Dir, name), 0o600))
		}
		w.push("web", "id=1 v=1; id=2 v=2")
		w.app.Conduct()
		post[chain.Run](w, "/v1/chains/slow/run", nil)
		w.read("begun")
		w.contains("the changes", w.apply("v: integer}}", "v: bigint}}", "v = 1", "v = 2"), "chain/slow changed")
		w.must(os.WriteFile(filepath.Join(w.site.Dir, "go"), []byte("\n"), 0o600))
		w.equal("the run", w.awaitRun("slow").Status, chain.Green)
		w.wantRows("dst", "1 1")
		w.equal("the status", get[api.Status](w, "/v1/status").Chains[1].Last.ID, "c-slow-1")
	})
}
