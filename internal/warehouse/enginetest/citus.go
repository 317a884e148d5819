package enginetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// citusURL is a superuser's address for a coordinator that has its workers. With it, Each runs on Citus alone.
var citusURL = os.Getenv("FRESHET_TEST_CITUS_URL")

// A database takes seconds to make on every node, so a test empties its own for the next.
var citusDatabases struct {
	sync.Mutex
	all, idle []string
}

const emptyCitus = `select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and application_name = 'freshet';
	drop schema if exists freshet, freshet_citus, changes, history cascade;
	do $$ declare one text; begin
		for one in select format('drop %s if exists %s cascade', case relkind when 'v' then 'view' else 'table' end, oid::regclass)
			from pg_class where relnamespace = 'public'::regnamespace and relkind in ('r', 'v') and relname !~ '^citus_'
		loop execute one; end loop;
	end $$`

// OnCitus reports whether the tests run on Citus, where each takes several times as long.
func OnCitus() bool { return citusURL != "" }

// NotOnCitus skips a test of another engine while the tests run on Citus.
func NotOnCitus(t testing.TB) {
	t.Helper()
	if OnCitus() {
		t.Skip("FRESHET_TEST_CITUS_URL asks for Citus alone")
	}
}

// Citus gives a site with an empty database on all nodes, or skips the test.
func Citus(t testing.TB) Site {
	t.Helper()
	if !OnCitus() {
		t.Skip("FRESHET_TEST_CITUS_URL is not set")
	}
	name, err := takeCitusDatabase()
	must(t, err)
	t.Cleanup(func() {
		_, err := onCitus(name, emptyCitus)
		must(t, err)
		citusDatabases.Lock()
		defer citusDatabases.Unlock()
		citusDatabases.idle = append(citusDatabases.idle, name)
	})
	return Site{Dir: t.TempDir(), URL: citusAddress(name)}
}

func takeCitusDatabase() (name string, _ error) {
	citusDatabases.Lock()
	defer citusDatabases.Unlock()
	if idle := citusDatabases.idle; len(idle) > 0 {
		citusDatabases.idle = idle[1:]
		return idle[0], nil
	}
	name = "freshet_test_" + strings.ToLower(rand.Text())
	citusDatabases.all = append(citusDatabases.all, name)
	if err := onAllNodes("create database " + name); err != nil {
		return "", err
	}
	nodes, err := onCitus("", "select nodename, nodeport, groupid from pg_dist_node where noderole = 'primary' order by groupid")
	if err == nil {
		_, err = onCitus(name, "create extension citus")
	}
	for i := 0; i < len(nodes) && err == nil; i++ {
		host, port, add := nodes[i][0], nodes[i][1], "citus_set_coordinator_host"
		if string(nodes[i][2]) != "0" {
			add = "citus_add_node"
			worker, _ := url.Parse(citusAddress(name)) // it has been connected to
			worker.Host = fmt.Sprintf("%s:%s", host, port)
			_, err = run(worker.String(), "create extension citus")
		}
		if err == nil {
			_, err = onCitus(name, fmt.Sprintf("select %s('%s', %s)", add, host, port))
		}
	}
	return name, err
}

func dropCitusDatabases() (err error) {
	for _, name := range citusDatabases.all {
		err = errors.Join(err, onAllNodes("drop database if exists "+name+" with (force)"))
	}
	return err
}

func onAllNodes(statement string) error {
	if _, err := onCitus("", statement); err != nil {
		return err
	}
	failures, err := onCitus("", "select result from run_command_on_workers('"+statement+"') where not success")
	if len(failures) > 0 {
		return fmt.Errorf("%s: %s", statement, failures[0][0])
	}
	return err
}

// citusAddress takes "" for the database of citusURL.
func citusAddress(database string) string {
	address, err := url.Parse(citusURL)
	if err != nil || database == "" {
		return citusURL
	}
	address.Path = database
	return address.String()
}

func onCitus(database, script string) ([][][]byte, error) { return run(citusAddress(database), script) }

// run gives the rows of a script's first statement.
func run(address, script string) (rows [][][]byte, _ error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	results, err := conn.Exec(ctx, script).ReadAll()
	if len(results) > 0 {
		rows = results[0].Rows
	}
	return rows, errors.Join(err, conn.Close(ctx))
}
