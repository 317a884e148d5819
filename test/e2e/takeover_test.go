package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/source/sourcetest"
	"freshet/internal/testpg"
	"freshet/internal/warehouse/enginetest"
)

// ledgers has a daemon for each of three servers, with a sum and an aggregate behind it. Its chains note each command.
func ledgers() string {
	each := func(layout string) (lines string) {
		for _, number := range []string{"1", "2", "3"} {
			lines += "  " + strings.ReplaceAll(layout, "#", number) + "\n"
		}
		return lines
	}
	const note = `echo $FRESHET_RUN $FRESHET_STEP >> $SHARED/log`
	return "sources:\n" + each("in#: {push: {}, fields: {id: integer, amount: integer}}") +
		"stores:\n  batch: {key: [id]}\n" + each("sums#: {key: [id]}") + each("total#: {kind: aggregate, key: [one]}") +
		"transfers:\n  batch: {from: in1, to: batch, type: standard, rules: {amount: {sum: amount}}}\n" +
		each("in#: {from: in#, to: sums#, rules: {amount: {sum: amount}}}") +
		each(`total#: {from: sums#, to: total#, rules: {one: "1", amount: {sum: amount}}}`) +
		"daemons:\n" + each("#: {sources: [in#]}") + `
chains:
  slow:
    steps:
      - {id: first, command: [sh, -c, "` + note + `"]}
      - {id: waits, command: [sh, -c, "` + note + `; until test -e $SHARED/$FRESHET_RUN; do sleep 0.1; done"]}
      - {id: last, command: [sh, -c, "` + note + `"]}
  tick:
    schedule: "@every 2s"
    steps:
      - close_request: in1
      - transfer: batch
`
}

// post has a sender for each of the three sources push to all servers in turn, and gives their books when they have stopped.
func (f *fleet) post() (stop func() [3][20]int) {
	var books [3][20]int
	var senders sync.WaitGroup
	enough, cancel := context.WithCancel(f.t.Context())
	for source := range books {
		senders.Go(func() {
			random := rand.New(rand.NewPCG(*seed, uint64(source)))
			for n := 0; enough.Err() == nil; n++ {
				body := ""
				for id := range books[source] {
					amount := random.IntN(1000)
					books[source][id], body = books[source][id]+amount, body+fmt.Sprintf(`{"id": %d, "amount": %d}`+"\n", id, amount)
				}
				path := fmt.Sprintf("/v1/sources/in%d/records%s", source+1, []string{"", "?wait=active"}[random.IntN(2)])
				f.deliver(n, path, body, fmt.Sprint(n))
				<-time.After(150 * time.Millisecond) // the other tests need the processors too
			}
		})
	}
	f.t.Cleanup(senders.Wait)
	return func() [3][20]int { cancel(); senders.Wait(); return books }
}

// freeze stops a server in the middle of a transaction that has a store's lock.
func (f *fleet) freeze(n *node) (thaw func()) {
	const locks = `select count(*) from pg_locks join pg_stat_activity using (pid) where datname = current_database()
		and locktype = 'advisory' and granted and mode = 'ExclusiveLock' and classid = $2 and starts_with(application_name, $1)`
	send := func(signal syscall.Signal) { must(f.t, n.server().cmd.Process.Signal(signal)) }
	eventually(f.t, "it is frozen with a lock", func() bool {
		if send(syscall.SIGSTOP); f.count(locks, n.name, control.LockStore) > 0 && f.count(locks+" and state = 'idle in transaction'", n.name, control.LockStore) > 0 {
			return true
		}
		send(syscall.SIGCONT)
		return false
	})
	return func() { send(syscall.SIGCONT) }
}

func TestThreeServersOutlastAKillAFreezeACutAndARestart(t *testing.T) {
	enginetest.Postgres(t) // for its skips; the server is this test's own, since it is restarted
	t.Parallel()
	database, err := testpg.Start(t.Context(), "fsync=off", "max_connections=200")
	must(t, err)
	t.Cleanup(func() { must(t, database.Close()) })
	shared, began := t.TempDir(), time.Now()
	f := newFleet(t, database.URL("postgres"), 3, ledgers(), "SHARED="+shared)
	ran := func(run, step string) int {
		log, _ := os.ReadFile(filepath.Join(shared, "log")) // the first step makes it
		return strings.Count(string(log), run+" "+step+"\n")
	}
	stop := f.post()

	faults := []struct {
		name   string
		strike func(*node) (mend func())
	}{
		{"kill", func(n *node) func() { n.server().kill(); return func() { n.running.Store(n.serve()) } }},
		{"freeze", f.freeze},
		{"cut", func(n *node) func() { n.cable.toggle(); return n.cable.toggle }},
		{"restart", func(*node) func() {
			must(t, database.Restart(t.Context(), "fsync=off", "max_connections=200"))
			return nil
		}},
	}
	var runs []string
	for _, fault := range faults {
		daemons, s := f.settle(), f.nodes[0].server()
		id := into[chain.Run](t, s.call(http.MethodPost, "/v1/chains/slow/run", "")).ID
		eventually(t, "the run is in its second step", func() bool { return ran(id, "waits") == 1 })
		owner := into[chain.Run](t, s.call(http.MethodGet, "/v1/runs/"+id, "")).Server
		victim, source := f.named(owner), daemons[slices.IndexFunc(daemons, func(d daemon.Listing) bool { return d.Server == owner })].Sources[0]
		survivor := f.other(victim).server()

		mend, struck := fault.strike(victim), time.Now()
		if mend != nil {
			into[api.Receipt](t, survivor.call(http.MethodPost, "/v1/sources/"+source+"/records?wait=active", `{"id": 0, "amount": 0}`))
			t.Logf("%s: the daemon has been taken over in %s", fault.name, time.Since(struck).Round(10*time.Millisecond))
			eventually(t, "the run is taken over", func() bool { return ran(id, "waits") == 2 })
			contains(t, f.other(victim).run(0, "status"), "server "+owner+": it has been silent", "has been taken over")
		}
		must(t, os.WriteFile(filepath.Join(shared, id), nil, 0o600))
		if runs = append(runs, id); mend != nil {
			equal(t, "the run", into[chain.Run](t, survivor.call(http.MethodGet, "/v1/runs/"+id+"?wait=1m", "")).Status, chain.Green)
			mend()
		}
	}
	f.settle()
	books, s := stop(), f.nodes[0].server()
	for _, id := range runs {
		equal(t, "the run", into[chain.Run](t, s.call(http.MethodGet, "/v1/runs/"+id+"?wait=1m", "")).Status, chain.Green)
		equal(t, "how often "+id+" has run its first and last step", [2]int{ran(id, "first"), ran(id, "last")}, [2]int{1, 1})
	}
	f.nodes[1].run(0, "chain", "disable", "tick")
	f.nodes[2].run(0, "chain", "run", "tick")
	equal(t, "the ticks that have failed", f.count("select count(*) from freshet.chain_runs where status <> 'green'"), 0)
	if ticks := f.count("select count(*) from freshet.chain_runs where started_by = 'schedule'"); ticks < 3 || ticks > int(time.Since(began)/time.Second)/2+1 {
		t.Errorf("the schedule has started %d runs in %s", ticks, time.Since(began))
	}
	for source, book := range books {
		s, rows, total := f.nodes[source].server(), []string{}, 0
		for id, amount := range book {
			rows, total = append(rows, fmt.Sprintf("[%d,%d]", id, amount)), total+amount
		}
		into[api.Receipt](t, s.call(http.MethodPost, fmt.Sprintf("/v1/sources/in%d/records?wait=active", source+1), ""))
		s.expect(fmt.Sprintf("select id, cast(amount as bigint) from sums%d order by id", source+1), "["+strings.Join(rows, ",")+"]")
		s.expect(fmt.Sprint("select cast(amount as bigint) from total", source+1), fmt.Sprintf("[[%d]]", total))
		if source == 0 {
			s.expect("select id, cast(amount as bigint) from batch order by id", "["+strings.Join(rows, ",")+"]")
		}
	}
}

func TestAMirrorIsTakenOverFromAFrozenServerThatHasItsSlot(t *testing.T) {
	site, db := enginetest.Postgres(t), sourcetest.New(t, sourcetest.Postgres)
	t.Parallel()
	db.Run("create table t (id integer primary key, n integer); insert into t select i, 0 from NUMBERS(100) numbers")
	f := newFleet(t, site.URL, 3, mirrorOfShop, "SHOP_URL="+db.URL)
	owner := f.ownerOf("shop_t")
	other := f.other(owner)
	other.run(0, "load", "shop_t")
	other.server().expect("select count(*) from t", "[[100]]")

	updates := 0
	update := func() { updates++; db.Run("update t set n = n + 1") }
	arrived := func() bool {
		return other.server().rows("select cast(sum(n) as bigint) from t") == fmt.Sprintf("[[%d]]", 100*updates)
	}
	update()
	must(t, owner.server().cmd.Process.Signal(syscall.SIGSTOP))
	struck := time.Now()
	update()
	eventually(t, "another server reads the log", arrived)
	t.Logf("the stream has been taken over in %s", time.Since(struck).Round(10*time.Millisecond))

	// The server that wakes has the old table, and a position that has been passed.
	db.Run("alter table t add column tier integer default 4")
	update()
	eventually(t, "the column arrives", arrived)
	must(t, owner.server().cmd.Process.Signal(syscall.SIGCONT))
	update()
	f.settle()
	owner.run(0, "load", "shop_t")
	for _, n := range f.nodes {
		n.server().expect("select cast(sum(n) as bigint), min(tier) from t", fmt.Sprintf("[[%d,4]]", 100*updates))
	}
	contains(t, owner.run(0, "verify", "t"), "agrees")
	now := time.Now()
	eventually(t, "a server that does not read the log knows how fresh it is", func() bool {
		return into[api.Result](t, owner.server().ask("select count(*) from t")).FreshAsOf.After(now)
	})
}
