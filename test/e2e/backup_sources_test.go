package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/internal/source/odp/odptest"
	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

func TestAMirrorMovesUpWithItsSlot(t *testing.T) {
	const yaml = `
connections: {shop: {url: "${SHOP_URL}", mirror: [public.orders]}}
sources: {events: {poll: {connection: shop, table: events, cursor: n, every: 10ms}}}
stores: {total: {kind: aggregate, key: [kind]}}
transfers: {total: {from: events, to: total, rules: {n: {sum: n}}}}
`
	p := embedded(t, yaml)
	db := sourcetest.New(t, sourcetest.Postgres)
	db.Run("create table orders (id integer primary key); create table events (kind integer, n integer)")
	insert := func(n int) { db.Run("insert into orders values (%d); insert into events values (1, %[1]d)", n) }
	const sums = "select (select sum(id) from orders), (select max(n) from total)"
	shop := "SHOP_URL=" + db.URL
	p.env = append(p.env, shop)
	insert(1)
	s := p.serve()
	s.await(sums, "[[1,1]]")
	early := p.backUp()
	insert(2)
	s.await(sums, "[[3,3]]")
	s.stop()
	insert(4)

	dir := p.backUp()
	holdsNoSecret(t, dir, db.URL)
	p.URL = enginetest.Postgres(t).URL
	p.env = append(p.env, "WAREHOUSE_URL="+p.URL)
	p.write(yaml)
	printed := p.run(0, "restore", dir)
	contains(t, printed, "shop_orders has no gap", "events has no gap")
	equal(t, "something is stopped", strings.Contains(printed, "stopped"), false)
	s = p.serve()
	s.await(sums, "[[7,7]]")
	equal(t, "the copies", strings.Count(p.run(0, "request", "list", "source/shop_orders", "--json"), `"full":true`), 1)
	late := p.backUp()
	contains(t, p.elsewhere().run(1, "restore", late), "stop")
	eventually(t, "the slot is ahead of the early backup", func() bool {
		var ahead bool
		must(t, db.QueryRow("select confirmed_flush_lsn > $1::pg_lsn from pg_replication_slots where database = current_database()",
			storedPosition(t, early)).Scan(&ahead))
		return ahead
	})
	s.stop()

	back := newProject(t, enginetest.Site{Dir: t.TempDir()}, yaml)
	back.env = append(back.env, shop)
	contains(t, back.run(0, "restore", early), "there is a gap", "ahead of the stored position", "freshet load --full shop_orders",
		"events has no gap", "freshet realtime start")
	s = back.serve()
	contains(t, back.run(0, "status"), "the restore stopped real time for source shop_orders", "the restore stopped real time for source events")
	s.expect(sums, "[[1,1]]")
	back.run(0, "realtime", "start")
	back.run(0, "load", "--full", "shop_orders")
	s.await(sums, "[[7,7]]")
}

// elsewhere is the same project and warehouse, in another folder.
func (p *project) elsewhere() *project {
	p.t.Helper()
	other := *p
	other.Dir = p.t.TempDir()
	must(p.t, copyFile(p.Dir, other.Dir, "freshet.yaml"))
	return &other
}

// storedPosition is the place in the log of a backup's only cdc stream.
func storedPosition(t *testing.T, dir string) (lsn string) {
	t.Helper()
	for _, row := range rowsOf(t, dir, "streams") {
		if _, place, found := strings.Cut(row["source_position"], " "); found && strings.Contains(place, "/") {
			lsn = place
		}
	}
	return lsn
}

func TestAChainGoesOnAtItsStepAfterAMove(t *testing.T) {
	const yaml = bookings + `chains: {nightly: {steps: [{webhook: {url: "${URL}/first"}}, {webhook: {url: "${URL}/second"}}]}}`
	var firsts, seconds atomic.Int64
	reached := make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/first" {
			firsts.Add(1)
		} else if seconds.Add(1) == 1 {
			close(reached)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(hook.Close)
	p, up := embedded(t, yaml), newProject(t, enginetest.Postgres(t), yaml)
	p.env, up.env = append(p.env, "URL="+hook.URL), append(up.env, "URL="+hook.URL)
	s := p.serve()
	s.do("/v1/chains/nightly/run", "{}")
	<-reached
	dir := p.backUp()
	s.kill()
	up.run(0, "restore", dir)
	run := into[struct{ Status string }](t, up.serve().call(http.MethodGet, "/v1/runs/c-nightly-1?wait=30s", ""))
	equal(t, "the run, and the calls of its steps", fmt.Sprint(run.Status, " ", firsts.Load(), seconds.Load()), "green 1 2")
}

func TestARestoreThatIsKilledIsRunAgain(t *testing.T) {
	p := embedded(t, `
connections: {erp: {url: "${URL}", client: "100", user: freshet, password: `+sapPassword+`}}
sources: {t: {odp: {connection: erp, entity_set: EntityOf2LIS_11_VAITM}, negated: [NETWR]}}
stores: {sums: {kind: aggregate, key: [WAERK]}}
transfers: {t: {from: t, to: sums, rules: {total: {sum: NETWR}}}}`)
	service, items, _ := salesService()
	var holding atomic.Bool
	reached := make(chan struct{})
	p.env = append(p.env, "URL="+serveSAP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !holding.Swap(false) {
			service.ServeHTTP(w, r)
			return
		}
		close(reached)
		<-r.Context().Done()
	})))
	p.run(0, "load", "t")
	dir, again := p.backUp(), p.elsewhere()
	holdsNoSecret(t, dir, sapPassword)

	holding.Store(true)
	restoring := again.launch("restore", dir)
	<-reached
	restoring.kill()
	contains(t, again.run(1, serveArgs...), "was cut short", "run freshet restore again")
	contains(t, again.run(1, "backup", "half"), "was cut short")
	contains(t, again.run(0, "restore", dir), "t has no gap")
	service.Change(func() { items.Queues(odptest.Rows("C 1 " + item("3", "815", march, "3.00"))...) })
	again.run(0, "load", "t")
	contains(t, again.run(0, "query", "select total from sums"), "123.00")
	contains(t, p.elsewhere().run(0, "restore", dir, "--json"), `"stopped":true`, "the delta queue has been read since", "freshet load --full t")
}

func copyFile(from, to, name string) error {
	content, err := os.ReadFile(filepath.Join(from, name))
	return errors.Join(err, os.WriteFile(filepath.Join(to, name), content, 0o600))
}
