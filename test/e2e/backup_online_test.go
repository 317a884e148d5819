package e2e

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"freshet/internal/backup"
	"freshet/internal/warehouse/enginetest"
)

const busy = `
retention: {staging: 0s}
sources:
  web: {push: {}, request: {max_records: 200}, fields: {id: bigint, agency: text, amount: "decimal(12,2)"}}
  staff: {push: {}, fields: {id: bigint, name: text}}
  inbox: {files: {path: "*.csv"}, fields: {id: bigint, text: text}}
stores:
  bookings: {key: [id]}
  totals: {kind: aggregate, key: [agency]}
  people: {key: [id]}
  scans: {key: [id]}
transfers:
  web: {from: web, to: bookings}
  totals: {from: web, to: totals, rules: {total: {sum: amount}}}
  staff: {from: staff, to: people}
  scans: {from: inbox, to: scans, type: standard}
`

// eachWay has a project restored on its own engine, and an embedded one on PostgreSQL too.
func eachWay(t *testing.T, p *project, yaml, dir string, check func(*server)) {
	t.Helper()
	restore := func(t *testing.T, site enginetest.Site) {
		restored := newProject(t, site, yaml)
		restored.run(0, "restore", dir)
		check(restored.serve())
	}
	if p.URL == "" {
		enginetest.Each(t, restore)
	} else {
		restore(t, enginetest.Postgres(t))
	}
}

func TestABackupUnderLoadIsOneMoment(t *testing.T) {
	onEachEngine(t, busy, func(t *testing.T, p *project) {
		s := p.serve()
		var sent, acknowledged atomic.Int64
		var pushers sync.WaitGroup
		loaded := make(chan struct{})
		pushing, stop := context.WithCancel(t.Context())
		defer stop()
		for range 3 {
			pushers.Go(func() {
				for pushing.Err() == nil { // each push changes the rows of others, and has one bad record
					n := int(sent.Add(1))
					s.push(records(n%50*10, 30) + fmt.Sprintf(`{"id": %d, "agency": "bad %[1]d", "amount": "x"}`, -n))
					if acknowledged.Add(1) == 10 {
						close(loaded)
					}
				}
			})
		}
		<-loaded
		least, dir, most := acknowledged.Load(), p.backUp(), sent.Load()
		stop()
		pushers.Wait()

		// The log up to the backup's moment is the original's. What was only staged then is activated anew.
		var log string
		for _, store := range rowsOf(t, dir, "stores") {
			if store["store"] == "1" && store["last_activation"] != "0" {
				log = "select * from changes.bookings where _seq <= " + store["last_activation"]
			}
		}
		eachWay(t, p, busy, dir, func(restored *server) {
			t := restored.t
			restored.push("")
			equal(t, "the change log", restored.sorted(log), s.sorted(log))
			equal(t, "what the log adds up to", restored.sorted("select id, agency from changes.bookings group by 1, 2 having sum(_sign) = 1"),
				restored.sorted("select id, agency from bookings"))
			var counted struct{ records, applied, failed int64 }
			type request struct{ Records, Applied, Failed int64 }
			for _, r := range into[[]request](t, restored.call(http.MethodGet, "/v1/requests?name=transfer/web&limit=10000", "")) {
				counted.records, counted.applied, counted.failed = counted.records+r.Records, counted.applied+r.Applied, counted.failed+r.Failed
			}
			pushes := counted.failed
			if pushes < least || pushes > most || counted.records != 31*pushes || counted.applied != 30*pushes {
				t.Errorf("the requests count %+v, for %d to %d pushes", counted, least, most)
			}
			restored.expect("select cast(sum(total) / 37.5 as bigint), sum(total) % 37.5 = 0 from totals", fmt.Sprintf("[[%d,true]]", pushes))
			equal(t, "the stack", int64(len(into[[]any](t, restored.call(http.MethodGet, "/v1/transfers/web/errors?limit=10000", "")))), pushes)
		})
	})
}

// heldBackup begins a backup, and reads none of it.
func heldBackup(s *server) io.ReadCloser {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	must(s.t, conn.(*net.TCPConn).SetReadBuffer(256<<10))
	_, err = fmt.Fprintf(conn, "POST /v1/backup HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", conn.RemoteAddr(), s.token)
	must(s.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(s.t, err)
	return response.Body
}

func TestWhatHappensDuringABackupIsNotInIt(t *testing.T) {
	yaml := strings.Replace(busy, "retention: {staging: 0s}", "", 1)
	onEachEngine(t, yaml, func(t *testing.T, p *project) {
		// These are more than a connection holds, and are staged as a draft of several parts.
		scans := bytes.NewBufferString("id,text\n")
		for id := range 24 {
			fmt.Fprint(scans, id, ",")
			for range 40_000 {
				scans.WriteString(rand.Text())
			}
			scans.WriteString("\n")
		}
		must(t, os.WriteFile(filepath.Join(p.Dir, "scans.csv"), scans.Bytes(), 0o600))
		s := p.serve()
		p.run(0, "load", "inbox")
		s.push(records(1, 3))
		s.do("/v1/sources/web/close", "{}")
		s.pushTo("staff", `{"id": 1, "name": "A"}`, `{"id": 2, "name": "B"}`)
		state := func(s *server) map[string]string {
			seen := map[string]string{"requests": s.call(http.MethodGet, "/v1/requests", "").body}
			for _, relation := range []string{"bookings", "changes.bookings", "history.bookings", "totals", "history.people"} {
				seen[relation] = s.sorted("select * from " + relation)
			}
			return seen
		}
		before, elsewhere, stream := state(s), p.elsewhere(), heldBackup(s)

		var waiting sync.WaitGroup
		waiting.Go(func() { s.do("/v1/stores/people/erase", `{"where": "id = 1"}`) })
		p.write(strings.Replace(yaml, "id: bigint, agency", `id: "decimal(30,1)", agency`, 1))
		waiting.Go(func() { s.do("/v1/apply", "{}") })
		s.push(records(2, 5))
		s.do("/v1/requests/s-web-1/undo", "{}")
		if contains(t, p.run(0, "prune"), "paused"); p.URL != "" {
			contains(t, elsewhere.run(0, "prune"), "paused")
		}
		s.expect("select (select count(*) from people), min(id) from bookings", `[[2,2]]`)

		dir := t.TempDir()
		_, err := backup.Save(t.Context(), dir, func() (io.ReadCloser, error) { return stream, nil })
		must(t, err)
		equal(t, "there is a draft", len(rowsOf(t, dir, "draft_parts")) > 0, true)
		waiting.Wait()
		s.expect("select (select count(*) from people), min(id) from bookings", `[[1,"2.0"]]`)
		const digests = "select id, md5(text) from scans"
		s.do("/v1/transfers/scans/run", "{}")
		eachWay(t, p, yaml, dir, func(restored *server) {
			same(restored.t, state(restored), before)
			restored.do("/v1/transfers/scans/run", "{}")
			equal(restored.t, "the scans", restored.sorted(digests), s.sorted(digests))
		})

		stream = heldBackup(s)
		s.kill()
		dir = filepath.Join(t.TempDir(), "cut")
		_, err = backup.Save(t.Context(), dir, func() (io.ReadCloser, error) { return stream, nil })
		contains(t, fmt.Sprint(err), "no backup was made", "broke off")
		_, err = os.Stat(dir)
		equal(t, "the folder is gone", os.IsNotExist(err), true)
	})
}
