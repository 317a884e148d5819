package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/warehouse/enginetest"
)

func TestApplyReachesAllServersAndOneWithOtherFilesSaysSo(t *testing.T) {
	site := enginetest.Postgres(t)
	t.Parallel()
	const chains = "chains: {long: {steps: [{command: [sh, -c, 'echo >> $SHARED/begun; until test -e $SHARED/end; do sleep 0.1; done']}]}}\n"
	shared := &project{t: t, Site: enginetest.Site{Dir: t.TempDir()}}
	f := newFleet(t, site.URL, 3, bookings+chains, "SHARED="+shared.Dir)
	a, b, c := f.nodes[0], f.nodes[1], f.nodes[2]
	b.server().call(http.MethodPost, "/v1/chains/long/run", "")

	// Pushes go on at every server during a change, and so does a step that it does not touch.
	wider := strings.Replace(bookings, "agency: text", "agency: text\n      note: text", 1) + chains
	f.write(wider)
	var pushing sync.WaitGroup
	applied, pushed := make(chan struct{}), [3]int{}
	for i, n := range f.nodes {
		pushing.Go(func() {
			for done := false; !done; pushed[i]++ {
				select {
				case <-applied:
					done = true
				default:
				}
				n.server().push(records(1_000_000*(i+1)+pushed[i], 1))
			}
		})
	}
	contains(t, a.run(0, "apply"), "field note is added", "Applied")
	close(applied)
	c.server().push(`{"id": 1, "note": "new"}`)
	pushing.Wait()
	b.server().expect("select count(*), max(note) from bookings", fmt.Sprintf(`[[%d,"new"]]`, pushed[0]+pushed[1]+pushed[2]+1))
	shared.file("end", "")
	equal(t, "the run", into[chain.Run](t, c.server().call(http.MethodGet, "/v1/runs/long?wait=1m", "")).Status, chain.Green)
	equal(t, "how often its step has begun", shared.read("begun"), "\n")

	// The daemon's server lacks the next edit.
	stale := f.ownerOf("web")
	fresh, masked := f.other(stale), strings.Replace(wider, "push: {}", "push: {}\n    mask: {note: redact}", 1)
	fresh.write(masked)
	f.other(fresh).write(masked)
	contains(t, fresh.run(0, "apply"), "its project differs from the one that has been applied (source web)")
	refused(t, stale.server().call(http.MethodPost, pushPath, `{"id": 2, "note": "secret"}`), http.StatusServiceUnavailable, "differs", "source web")
	refused(t, stale.server().ask("select 1 from bookings"), http.StatusServiceUnavailable, "differs")
	equal(t, "its readiness", stale.server().call(http.MethodGet, "/readyz", "").status, http.StatusServiceUnavailable)
	contains(t, stale.run(0, "status"), "so it does no work")
	fresh.server().push(`{"id": 2, "note": "secret"}`)

	// Old files undo nothing, whether they are started or only looked at.
	outside := newProject(t, enginetest.Site{Dir: t.TempDir(), URL: site.URL}, wider)
	contains(t, outside.run(1, serveArgs...), "differs from the one that has been applied (source web)", "freshet apply")
	outside.run(1, "status")
	stale.write(masked)
	f.settle()
	stale.server().push(`{"id": 3, "note": "secret"}`)
	stale.server().expect("select count(*), count(*) filter (where note = 'secret') from bookings where id in (2, 3)", "[[2,0]]")

	// A command in a folder without a server changes the project for all, and drops what they were using.
	renamed := strings.ReplaceAll(strings.ReplaceAll(masked, "web", "app"), "bookings", "sales")
	f.write(renamed)
	outside.write(renamed)
	contains(t, outside.run(0, "apply"), "source app: added")
	outside.run(0, "drop", "web", "bookings", "--yes")
	for i, n := range f.nodes {
		refused(t, n.server().call(http.MethodPost, pushPath, records(1, 1)), http.StatusNotFound, "web")
		into[api.Receipt](t, n.server().call(http.MethodPost, "/v1/sources/app/records?wait=active", records(i, 1)))
		equal(t, "what is left out", len(n.server().status().LeftOut), 0)
	}
	a.server().expect("select count(*) from sales", "[[3]]")
}

const sharedWork = `
sources:
  web: {push: {}, fields: {id: bigint, amount: "decimal(12,2)"}}
  inbox: {files: {path: "${SHARED}/*.csv"}, fields: {id: bigint}}
stores:
  bookings: {key: [id]}
  sums: {key: [id]}
  filed: {kind: append}
transfers:
  web: {from: web, to: bookings, checks: {positive: amount >= 0}}
  sums: {from: web, to: sums, type: standard, package_size: 50, rules: {amount: {sum: amount}}, filter: amount >= 0}
  inbox: {from: inbox, to: filed}
daemons:
  1: {sources: [web]}
  2: {sources: [inbox]}
chains:
  closed: {on_close: [web], steps: [{webhook: {url: "${HOOK}/closed"}}]}
  endless: {steps: [{command: [sh, -c, "test -e $SHARED/end || exec sleep 600"]}]}
alerts: {webhook: "${HOOK}/alert"}
`

func TestAnyServerTakesAnyCallAndAllIsDoneOnce(t *testing.T) {
	site := enginetest.Postgres(t)
	t.Parallel()
	calls := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { calls <- r.URL.Path }))
	defer hook.Close()
	shared := &project{t: t, Site: enginetest.Site{Dir: t.TempDir()}}
	env := []string{"SHARED=" + shared.Dir, "HOOK=" + hook.URL}
	f := newFleet(t, site.URL, 3, sharedWork, env...)
	owner := f.ownerOf("web")
	a, b := f.other(owner), f.other(f.other(owner))
	outside := newProject(t, enginetest.Site{Dir: t.TempDir(), URL: site.URL}, sharedWork)
	outside.env = append(outside.env, env...)
	contains(t, outside.run(0, "status"), "the warehouse has 3 servers", "(a command)", "daemon 1", "housekeeping")
	contains(t, a.run(0, "daemon", "list"), "SERVER", strings.TrimPrefix(owner.server().url, "http://127.0.0.1"))

	a.server().push(records(0, 500), "Idempotency-Key", "k")
	equal(t, "it is known at another server", b.server().push(records(0, 500), "Idempotency-Key", "k").Duplicate, true)
	b.server().expect("select count(*) from bookings", "[[500]]")

	// A stop takes what has been acknowledged anywhere, and every server knows of it.
	b.server().call(http.MethodPost, pushPath, records(500, 500)+`{"id": -1, "amount": -1}`)
	contains(t, outside.run(0, "realtime", "stop", "web"), "request s-web-1 is closed")
	a.server().expect("select count(*) from bookings", "[[1000]]")
	equal(t, "a push while it is stopped", b.server().call(http.MethodPost, waitPath, "").status, http.StatusAccepted)
	first, second := <-calls, <-calls
	equal(t, "the calls", min(first, second)+" "+max(first, second), "/alert /closed")
	a.run(0, "realtime", "start")

	var running sync.WaitGroup
	for _, p := range []*project{a.project, b.project, outside} {
		running.Go(func() { p.run(0, "transfer", "sums") })
	}
	running.Wait()
	owner.server().expect("select count(*), sum(amount) from sums", `[[1000,"1250.00"]]`)

	shared.file("1.csv", "id\n1\n2\n")
	for _, n := range f.nodes {
		running.Go(func() { n.run(0, "load", "inbox") })
	}
	running.Wait()
	a.server().expect("select count(*) from filed", "[[2]]")

	id := into[chain.Run](t, a.server().call(http.MethodPost, "/v1/chains/endless/run", "")).ID
	run := func(wait string) chain.Run {
		return into[chain.Run](t, b.server().call(http.MethodGet, "/v1/runs/"+id+"?wait="+wait, ""))
	}
	eventually(t, "the run has begun", func() bool { return run("0s").Status == chain.Running })
	f.other(f.named(run("0s").Server)).run(0, "chain", "cancel", id)
	equal(t, "the run", run("1m").Status, chain.Cancelled)
	shared.file("end", "")
	outside.run(0, "chain", "resume", id)

	// From here on no notification arrives. A subscriber goes from server to server, and an erasure reaches its pages.
	type page struct {
		Records []json.RawMessage
		Token   string
	}
	read := func(n *node, query string) page {
		return into[page](t, n.server().call(http.MethodGet, "/v1/stores/bookings/feed?subscriber=s&"+query, ""))
	}
	half := read(a, "limit=500")
	_, err := f.database.Exec("alter function pg_catalog.pg_notify rename to no_notify")
	must(t, err)
	b.run(0, "erase", "bookings", "--where", "id >= 600", "--yes")
	rest := read(a, "limit=5000&after="+half.Token)
	equal(t, "the rows that are not erased", strings.Count(fmt.Sprintf("%s", rest.Records), "1.25"), 100)
	for len(rest.Records) > 0 {
		rest = read(b, "limit=5000&after="+rest.Token)
	}
	running.Go(func() { contains(t, fmt.Sprintf("%s", read(a, "wait=1m&after="+rest.Token).Records), "7777") })
	b.server().call(http.MethodPost, pushPath, records(7777, 1))
	running.Wait()

	// A server that is stopped hands its daemon over.
	owner.server().stop()
	a.server().push(records(8888, 1))
	b.server().expect("select count(*) from bookings", "[[602]]")
	equal(t, "further calls", len(calls), 0)
}
