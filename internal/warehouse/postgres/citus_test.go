package postgres_test

import (
	"fmt"
	"net"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
)

// withShards gives an engine on Citus that has an empty distributed table.
func withShards(t *testing.T) (enginetest.Site, warehouse.Engine) {
	t.Helper()
	site := enginetest.Citus(t)
	engine := site.Engine(t)
	must(t, engine.Define(t.Context(), func(tx warehouse.Tx) error {
		_, err := tx.Exec(t.Context(), "create table freshet.store_1 (id integer);"+tx.Dialect().Distribute("freshet.store_1", "id"))
		return err
	}))
	return site, engine
}

func TestALongReadSeesOneStateOfAllShards(t *testing.T) {
	ctx := t.Context()
	_, engine := withShards(t)
	var rows int
	must(t, engine.Read(warehouse.ForLongRead(ctx), func(from control.Reader) error {
		must(t, engine.Write(ctx, nil, func(tx warehouse.Tx) error {
			_, err := tx.Exec(ctx, "insert into freshet.store_1 select generate_series(1, 1000)")
			return err
		}))
		return control.Select(from, "select count(*) from freshet.store_1").Into(ctx, &rows)
	}))
	if rows != 0 {
		t.Errorf("the read finds %d rows that were committed after it began", rows)
	}
}

func TestAWorkerThatIsDownIsWaitedFor(t *testing.T) {
	ctx := t.Context()
	_, engine := withShards(t)
	err := engine.Write(ctx, nil, func(tx warehouse.Tx) error {
		if _, err := tx.Exec(ctx, "insert into freshet.store_1 select generate_series(1, 1000)"); err != nil {
			return err
		}
		const cutOff = `select run_command_on_workers($$select count(pg_terminate_backend(pid, 60000)) from pg_stat_activity
			where datname = current_database() and state = 'idle in transaction'$$)`
		if _, err := tx.Exec(ctx, cutOff); err != nil {
			t.Errorf("ending the workers' sessions: %v", err)
		}
		_, err := tx.Exec(ctx, "delete from freshet.store_1")
		return err
	})
	if problem.KindOf(err) != problem.Unavailable {
		t.Errorf("want an error that is tried again without end, got: %v", err)
	}
}

func TestAReplicatedTableCanBeFilledAndAnalyzed(t *testing.T) {
	ctx := t.Context()
	must(t, enginetest.Citus(t).Engine(t).Define(ctx, func(tx warehouse.Tx) error {
		const table = "freshet.store_1"
		_, err := tx.Exec(ctx, "create table "+table+" (id integer);"+tx.Dialect().Distribute(table, "")+
			"insert into "+table+" values (1);"+fmt.Sprintf(tx.Dialect().Analyze, table))
		return err
	}))
}

// The test leaves a commit as it is when a worker fails between the two phases.
func TestNobodyReadsAWorkerThatHasMissedACommit(t *testing.T) {
	site, engine := withShards(t)
	ctx, coordinator := t.Context(), site.Control(t)
	var shard, host, port, group string
	must(t, control.Select(coordinator, `select shardid, nodename, nodeport, groupid from pg_dist_placement join pg_dist_node using (groupid)
		where shardid = get_shard_id_for_distribution_column('freshet.store_1', 7)`).Into(ctx, &shard, &host, &port, &group))
	address, err := url.Parse(site.URL)
	must(t, err)
	address.Host = net.JoinHostPort(host, port)
	worker, err := pgx.Connect(ctx, address.String())
	must(t, err)
	defer func() { must(t, worker.Close(ctx)) }()

	const name = "citus_0_1_999999999_0"
	_, err = worker.Exec(ctx, fmt.Sprintf(`begin; set local citus.enable_manual_changes_to_shards = on;
		insert into freshet.store_1_%s values (7); prepare transaction '%s'`, shard, name))
	must(t, err)
	must(t, coordinator.Write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, fmt.Sprintf("insert into pg_dist_transaction values (%s, '%s'); insert into freshet_citus.commits values (1)", group, name))
		return err
	}))

	var rows int
	must(t, engine.Read(ctx, func(from control.Reader) error {
		return control.Select(from, "select count(*) from freshet.store_1").Into(ctx, &rows)
	}))
	if rows != 1 {
		t.Errorf("the read finds %d rows, although one is committed", rows)
	}
}
