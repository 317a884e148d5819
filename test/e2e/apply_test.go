package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/internal/api"
)

// startSenders has senders push until the function that it gives is called.
func startSenders(t *testing.T, current *atomic.Pointer[server], others ...func(enough context.Context)) (stop func() []*sender) {
	enough, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	senders := make([]*sender, 4)
	for i := range senders {
		senders[i] = &sender{number: i, random: rand.New(rand.NewPCG(*seed, uint64(i+1))), amounts: map[int]int{}, postings: map[int]int{}}
		running.Go(func() { senders[i].run(enough, t, current) })
	}
	for _, other := range others {
		running.Go(func() { other(enough) })
	}
	return func() []*sender {
		cancel()
		running.Wait()
		return senders
	}
}

// editedAccounts differs in each round: in its fields, the rules of its aggregate, a view, and an object that comes and goes.
func editedAccounts(round int) string {
	yaml := strings.Replace(accounts(round/2), "largest: {max: amount}", fmt.Sprintf("largest: {max: amount + 0 * %d}", round/3), 1)
	if round%2 == 1 {
		yaml = strings.Replace(yaml, "stores:", "stores:\n  copy: {key: [id]}", 1) + "  copy: {from: accounts, to: copy}\n"
	}
	return yaml + fmt.Sprintf("views:\n  rich: {sql: select * from accounts where amount > %d}\n", round)
}

func TestAppliesDisturbNoPushAndNoQuery(t *testing.T) {
	onEachEngine(t, editedAccounts(0), func(t *testing.T, p *project) {
		var current atomic.Pointer[server]
		s := p.serve()
		current.Store(s)
		reader := func(sql string) func(context.Context) {
			return func(enough context.Context) {
				for last := (time.Time{}); enough.Err() == nil && !t.Failed(); {
					fresh := into[api.Result](t, s.ask(sql)).FreshAsOf
					equal(t, "fresh_as_of went back in "+sql, fresh.Before(last), false)
					last = fresh
				}
			}
		}
		// A push with wait=active is seen by the next query.
		waiter := func(enough context.Context) {
			for id := 1000; enough.Err() == nil && !t.Failed(); id++ {
				into[api.Receipt](t, s.call(http.MethodPost, "/v1/sources/probe/records?wait=active", fmt.Sprintf(`{"id": %d}`, id)))
				s.expect("select max(id) from probed", fmt.Sprintf("[[%d]]", id))
			}
		}
		write := func(round int) {
			p.write(strings.NewReplacer("stores:", fmt.Sprintf("  probe: {push: {}, fields: {id: bigint, f%d: text}}\n", round)+
				"stores:\n  probed: {key: [id]}", "views:", "  probe: {from: probe, to: probed}\nviews:").Replace(editedAccounts(round)))
		}
		write(0)
		p.run(0, "apply")
		stop := startSenders(t, &current, waiter, reader("select * from rich join branches using (branch)"), reader("select count(*) from changes.accounts"))
		rounds := 12
		if testing.Short() {
			rounds = 4
		}
		for round := 1; round <= rounds; round++ {
			write(round)
			contains(t, p.run(0, "apply"), "view rich: changed")
		}
		audit(t, s, stop())
		s.stop()
		equal(t, "errors in the log", strings.Contains(s.log.String(), `"ERROR"`), false)
		contains(t, s.log.String(), `"msg":"the project has changed","view":"rich"`)
	})
}

func TestKillDuringApplyOrDrop(t *testing.T) {
	onEachEngine(t, editedAccounts(0), func(t *testing.T, p *project) {
		var current atomic.Pointer[server]
		current.Store(p.serve())
		stop, random := startSenders(t, &current), rand.New(rand.NewPCG(*seed, 0))
		p.write(editedAccounts(1))
		began := time.Now()
		p.run(0, "apply")
		took, rounds := time.Since(began), 10
		if testing.Short() {
			rounds = 4
		}
		for round := 2; round <= rounds; round++ {
			p.write(editedAccounts(round))
			path, body := "/v1/apply", "{}"
			if round%3 == 1 {
				path, body = "/v1/drop", `{"names": ["store/accounts", "store/copy"]}`
			}
			s, answered := current.Load(), make(chan struct{})
			go func() {
				defer close(answered)
				_, _ = s.try(http.MethodPost, path, strings.NewReader(body)) // the kill may come first
			}()
			<-time.After(time.Duration(random.Int64N(int64(took))))
			s.kill()
			<-answered
			current.Store(p.serve())
		}
		audit(t, current.Load(), stop())
	})
}

func TestInterruptEndsALongQuery(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		s := p.serve()
		s.push(records(1, 2000))
		ended := make(chan answer, 1)
		go func() {
			ended <- s.ask("select max(md5(a.agency || b.id || c.id || d.id)) from bookings a, bookings b, bookings c, bookings d")
		}()
		// The query gives no sign that it has begun, so an apply may come before it.
		for n := 0; len(ended) == 0 && !t.Failed(); n++ {
			p.write(strings.Replace(bookings, "agency: text", fmt.Sprintf("agency: text\n      f%d: text", n), 1))
			p.run(0, "apply", "--interrupt")
		}
		refused(t, <-ended, http.StatusConflict, "interrupted")
		s.expect("select count(*) from bookings", "[[2000]]")
	})
}

func TestApplyAndDropWithoutAServer(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		for range 2 {
			contains(t, p.run(0, "apply", "--dry-run"), "store bookings: added", "3 changes would be made")
		}
		contains(t, p.run(0, "apply"), "Applied 3 changes")
		s := p.serve()
		s.push(records(1, 6))
		p.write(bookings + "memory: 2GB\n")
		contains(t, p.run(2, "apply"), "memory has changed, which needs a restart")
		contains(t, p.run(0, "status"), "differs from the one that the server runs")
		s.stop()

		contains(t, p.run(0, "apply", "--dry-run"), "project settings: changed\n  + memory: 2GB")
		s = p.serve()
		s.stop()
		contains(t, s.log.String(), `"by":"start","details":"+ memory: 2GB"`)

		p.write(strings.Replace(bookings, "key: [id]", "key: [agency]", 1))
		contains(t, p.run(2, "status"), "freshet drop bookings")
		contains(t, p.run(0, "drop", "bookings", "--yes"), "store bookings: 6 rows, 6 versions")
		contains(t, p.run(0, "query", "select count(*) from bookings", "--json"), `"rows":[[3]]`)
	})
}
