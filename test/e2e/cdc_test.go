package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"freshet/internal/source/sourcetest"
	"freshet/internal/testpg"
	"freshet/internal/warehouse/enginetest"
)

const mirrorOfShop = `connections: {shop: {url: "${SHOP_URL}", mirror: [public.*]}}` + "\n"

// valve passes on a database's connections, and can hold back what they bring.
type valve struct {
	url     string
	allowed atomic.Int64  // bytes
	closed  chan struct{} // gets a value when they have run out
}

func newValve(t *testing.T, database string) *valve {
	t.Helper()
	address, err := url.Parse(database)
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	server := address.Host
	address.Host = listener.Addr().String()
	v := &valve{url: address.String(), closed: make(chan struct{}, 100)}
	v.open()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go v.pass(t.Context(), client, server)
		}
	}()
	return v
}

func (v *valve) open() { v.allowed.Store(1 << 60) }

func (v *valve) pass(ctx context.Context, client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	gone := make(chan struct{})
	go func() {
		_, _ = io.Copy(server, client)
		close(gone)
		_ = server.Close()
	}()
	for n := int64(1); n > 0; {
		if n, _ = io.CopyN(client, server, 1<<16); n > 0 && v.allowed.Add(-n) < 0 {
			v.closed <- struct{}{}
			<-gone
			return
		}
	}
}

func TestAMirrorShowsOneStateOfItsDatabaseThroughKills(t *testing.T) {
	const sums = `select (select sum(abalance) from pgbench_accounts), (select sum(tbalance) from pgbench_tellers),
		(select sum(bbalance) from pgbench_branches), (select sum(delta) from pgbench_history), (select count(*) from pgbench_history)`
	onEachEngine(t, mirrorOfShop, func(t *testing.T, p *project) {
		db := sourcetest.New(t, sourcetest.Postgres)
		pgbench := func(args ...string) *exec.Cmd {
			return exec.CommandContext(t.Context(), enginetest.Program("pgbench"), append(args, db.URL)...)
		}
		must(t, pgbench("--initialize", "--quiet").Run())
		traffic, err := launch(pgbench("--client=2", "--time=300", "--rate=300", "--no-vacuum"))
		must(t, err)
		defer traffic.kill()

		v := newValve(t, db.URL)
		p.env = append(p.env, "SHOP_URL="+v.url)
		v.allowed.Store(7 << 20) // of the 11 that the accounts take
		s := p.serve()
		<-v.closed
		contains(t, p.run(0, "status"), "copying", "(first copy)")
		s.kill()
		v.open()

		random, states := rand.New(rand.NewPCG(1, 2)), map[int64]bool{}
		for kills := range 6 {
			s = p.serve()
			until, seen := time.Now().Add(time.Duration(random.IntN(400))*time.Millisecond), len(states)
			eventually(t, "the mirror moves", func() bool {
				row := into[struct{ Rows [][]*int64 }](t, s.ask(sums)).Rows[0]
				if row[0] == nil && len(states) == 0 { // the accounts are being copied
					return false
				}
				equal(t, "the sums", fmt.Sprint(*row[1], *row[2], *row[3]), fmt.Sprint(*row[0], *row[0], *row[0]))
				states[*row[4]] = true
				return time.Now().After(until) && len(states) > seen+1
			})
			if kills == 3 {
				contains(t, p.run(0, "verify", "pgbench_accounts"), "agrees")
			}
			s.kill()
		}
		traffic.kill()
		db.Run("select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'pgbench' and datname = current_database()")
		var want string
		must(t, db.QueryRow("select count(*) || ',' || sum(delta) from pgbench_history").Scan(&want))
		p.run(0, "load", "shop_pgbench_history")
		contains(t, p.run(0, "query", "--format", "csv", "select count(*), sum(delta) from pgbench_history"), "\n"+want)
		contains(t, p.run(0, "verify", "pgbench_history"), "agrees")
	})
}

// The server is this test's own, since it is restarted.
func TestCheckNamesWhatADatabaseLacksAndTheStreamOutlastsItsRestarts(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out PostgreSQL")
	}
	p := embedded(t, "")
	server, err := testpg.Start(t.Context(), "fsync=off")
	if errors.Is(err, testpg.ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	run := func(statements ...string) {
		t.Helper()
		conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
		must(t, err)
		for _, statement := range statements {
			_, err = conn.Exec(t.Context(), statement)
			must(t, err)
		}
		must(t, conn.Close(t.Context()))
	}
	run(`create role "Reader" login password 'hush-hush'; create role shopkeeper; create schema sales; create table t (id integer primary key);
		create table sales.u (id integer primary key); alter table t owner to shopkeeper; alter table sales.u owner to shopkeeper;
		alter table t enable row level security; alter table t force row level security; insert into t values (1);
		create table roots (id integer primary key); create table "Roots 2" (id integer primary key);
		alter role "Reader" set default_transaction_read_only = on`)
	address, err := url.Parse(server.URL("postgres"))
	must(t, err)
	address.User = url.UserPassword("Reader", "hush-hush")
	must(t, os.Remove(filepath.Join(p.Dir, "freshet.yaml")))
	p.run(0, "init", "--from", address.String())

	s := p.serve()
	eventually(t, "it is red", func() bool { return strings.Contains(p.run(0, "status"), "alter system set wal_level = logical") })
	found := p.run(2, "check")
	contains(t, found, "wal_level is replica", "may not read the log", "may not create a publication", "may not use the schema", "may not read",
		"row security", "only the owner", `alter table public."Roots 2" owner to "Reader"`, "are read-only", "max_slot_wal_keep_size")
	for _, match := range regexp.MustCompile(`(?m)in the source run[^:]*: (.*)$`).FindAllStringSubmatch(found, -1) {
		run(strings.Split(match[1], ";")...)
	}
	must(t, server.Restart(t.Context(), "fsync=off"))
	if found = p.run(0, "check"); strings.Contains(found, "in the source") {
		t.Errorf("after its own statements, check says: %s", found)
	}
	eventually(t, "it is copied", func() bool { return s.rows("select count(*) from t") == "[[1]]" })

	run("insert into t values (2)")
	must(t, server.Restart(t.Context(), "fsync=off", "wal_sender_timeout=2s")) // a clean stop waits for Freshet's answer
	run("insert into t values (3)")
	eventually(t, "it goes on", func() bool { return s.rows("select sum(id) from t") == "[[6]]" })

	p.run(0, "realtime", "stop")
	run("alter system set max_slot_wal_keep_size = 0", "select pg_reload_conf()", "delete from t where id = 1")
	must(t, server.Restart(t.Context(), "fsync=off"))
	run("select pg_switch_wal()", "insert into t values (4)", "select pg_switch_wal()", "checkpoint", "alter system reset max_slot_wal_keep_size", "select pg_reload_conf()")
	contains(t, p.run(2, "check"), "there is a gap", "thrown away log", "freshet load --full")
	p.run(0, "realtime", "start")
	p.run(0, "load", "--full", "postgres_t")
	s.expect("select sum(id) from t", "[[9]]")
	s.stop()
	if strings.Contains(s.log.String()+found, "hush") {
		t.Errorf("the password is in the log:\n%s", &s.log)
	}
}
