package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/internal/daemon"
)

var seed = flag.Uint64("seed", 1, "chooses the crash test's records and moments")

// accounts is the crash test's project, with so many further columns.
func accounts(columns int) string {
	added := ""
	for i := range columns {
		added += fmt.Sprintf(", extra%d: text", i)
	}
	return `
sources:
  web:
    push: {}
    request: {max_records: 500}
    fields: {id: integer, branch: integer, amount: integer` + added + `}
stores:
  accounts: {key: [id]}
  branches: {kind: aggregate, key: [branch]}
transfers:
  web:
    from: web
    to: accounts
    rules: {amount: {sum: amount}, postings: {sum: "1"}}
    checks: {allowed: id > -1000000}
  branches:
    from: accounts
    to: branches
    rules: {amount: {sum: amount}, accounts: {sum: "1"}, largest: {max: amount}}
`
}

// sender pushes postings, each until it is acknowledged, and keeps its own books.
type sender struct {
	number            int
	random            *rand.Rand
	amounts, postings map[int]int // by account
	good, bad         int64
}

func (s *sender) body() string {
	var body strings.Builder
	for range 1 + s.random.IntN(40) {
		id, amount := s.random.IntN(50), s.random.IntN(2001)-1000
		if s.random.IntN(100) > 0 {
			fmt.Fprintf(&body, `{"id": %d, "branch": %d, "amount": %d, "extra0": "x"}`+"\n", id, s.random.IntN(5), amount)
			s.amounts[id], s.postings[id], s.good = s.amounts[id]+amount, s.postings[id]+1, s.good+1
			continue
		}
		// Each bad record has an account of its own, so that it holds no other back.
		s.bad++
		id = -(s.number*100_000 + int(s.bad))
		if s.bad%2 == 0 {
			fmt.Fprintf(&body, `{"id": %d, "amount": "much"}`+"\n", id)
		} else {
			fmt.Fprintf(&body, `{"id": %d, "amount": 1}`+"\n", id-1_000_000)
		}
	}
	return body.String()
}

func (s *sender) run(enough context.Context, t *testing.T, current *atomic.Pointer[server]) {
	for n := 0; enough.Err() == nil; n++ {
		body, key, path := s.body(), fmt.Sprint(s.number, "-", n), []string{pushPath, waitPath}[s.random.IntN(2)]
		for t.Context().Err() == nil {
			a, err := current.Load().try(http.MethodPost, path, strings.NewReader(body), "Idempotency-Key", key)
			if err == nil {
				equal(t, "the answer "+a.body, a.status, http.StatusOK)
				break
			}
			<-time.After(10 * time.Millisecond)
		}
	}
}

func TestCrashesLoseNothingAndDoubleNothing(t *testing.T) {
	onEachEngine(t, accounts(0), func(t *testing.T, p *project) {
		kills, random := 15, rand.New(rand.NewPCG(*seed, 0))
		if testing.Short() {
			kills = 3
		}
		within := func(d time.Duration) <-chan time.Time { return time.After(time.Duration(random.Int64N(int64(d)))) }
		first := p.launch(serveArgs...)
		<-within(300 * time.Millisecond)
		first.kill()

		var current atomic.Pointer[server]
		began := time.Now()
		current.Store(p.serve())
		startUp := time.Since(began)
		stop := startSenders(t, &current)
		for kill := range kills {
			<-within(600 * time.Millisecond)
			current.Load().kill()
			p.write(accounts((kill + 1) / 2))
			if kill%3 == 1 {
				starting := p.launch(serveArgs...)
				<-within(startUp)
				starting.kill()
			}
			current.Store(p.serve())
		}
		audit(t, current.Load(), stop())
	})
}

func audit(t *testing.T, s *server, senders []*sender) {
	var good, bad int64
	var rows []string
	for _, sender := range senders {
		good, bad = good+sender.good, bad+sender.bad
	}
	for id := range 50 {
		amount, postings := 0, 0
		for _, sender := range senders {
			amount, postings = amount+sender.amounts[id], postings+sender.postings[id]
		}
		if postings > 0 {
			rows = append(rows, fmt.Sprintf("[%d,%d,%d]", id, amount, postings))
		}
	}
	t.Logf("seed %d: %d good and %d bad records", *seed, good, bad)
	s.push("")
	s.expect("select id, cast(amount as bigint), cast(postings as bigint) from accounts order by id", "["+strings.Join(rows, ",")+"]")
	s.expect("select branch, cast(amount as bigint), cast(accounts as bigint), largest from branches order by 1",
		s.rows("select branch, cast(sum(amount) as bigint), count(*), max(amount) from accounts group by 1 order by 1"))
	for store, fields := range map[string]string{"accounts": "id, branch, amount, postings", "branches": "branch, amount, accounts, largest"} {
		s.expect(fmt.Sprintf("select %s, cast(sum(_sign) as integer) from changes.%s group by %[1]s having sum(_sign) <> 0 order by 1", fields, store),
			s.rows(fmt.Sprintf("select %s, 1 from %s order by 1", fields, store)))
	}
	status := into[daemon.Status](t, s.call(http.MethodGet, "/v1/status", ""))
	web := status.Transfers[0]
	equal(t, "staged", status.Sources[0].Records, good+bad)
	equal(t, "records, applied, failed, held, due", [5]int64{web.Records, web.Applied, web.Failed, web.Held, web.Due}, [5]int64{good + bad, good, bad, 0, 0})
	equal(t, "stacked", int64(len(into[[]any](t, s.call(http.MethodGet, "/v1/transfers/web/errors?limit=100000", "")))), bad)
}

func TestKilledStandardTransferGivesTheSameRows(t *testing.T) {
	const yaml = bookings + `  sums: {from: web, to: sums, type: standard, package_size: 20, rules: {amount: {sum: amount}}, checks: {known: id <> 30}}
`
	onEachEngine(t, strings.Replace(yaml, "stores:", "stores:\n  sums: {key: [id]}", 1), func(t *testing.T, p *project) {
		s := p.serve()
		s.push(records(0, 600))
		client := p.launch("transfer", "sums", "--close")
		// The record that fails is in the second of thirty packages.
		eventually(t, "the request is under way", func() bool {
			return len(into[[]any](t, s.call(http.MethodGet, "/v1/transfers/sums/errors", ""))) > 0
		})
		s.kill()
		client.kill()
		p.run(0, "transfer", "sums")
		equal(t, "the rows", p.run(0, "query", "select count(*) as n, sum(amount) as total from sums", "--format", "csv"), "n,total\n599,748.75\n")
		contains(t, p.run(0, "request", "show", "t-sums-1"), "green", "599 applied, 1 failed")
	})
}
