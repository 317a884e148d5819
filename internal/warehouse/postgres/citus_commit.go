package postgres

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/control"
	"freshet/internal/problem"
)

// The coordinator commits first, and the workers follow: a moment later, or after a failure when Citus recovers the
// transaction. Whoever read a journal in between, and then the store, would pass over changes for good. So each commit
// has a row in freshet_citus.commits until the workers have it, and no statement goes to them before the rows are gone
// that were there when the coordinator was last read.

const (
	// A change to one shard alone would be committed in one phase, and so apart from the coordinator's.
	inTwoPhases = "delete from freshet_citus.two_shards"

	// This is the number of transactions that are committed, and still only prepared on a worker.
	inDoubt = `select count(*) filter (where not w.success or exists (
			select from pg_dist_transaction where gid = any(string_to_array(w.result, ' '))))
		from run_command_on_workers($$
			select coalesce(string_agg(gid, ' '), '') from pg_prepared_xacts where database = current_database()$$) w`

	warnedKey = "freshet warned"
)

// noteWarning remembers that the server has warned, which is all that Citus does when a worker misses a commit.
func noteWarning(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" && conn.CustomData() != nil {
		conn.CustomData()[warnedKey] = true
	}
}

// warned reports whether there has been a warning since the last call.
func (s session) warned() bool {
	warned := true
	_ = s.raw(func(conn *pgx.Conn) error {
		_, warned = conn.PgConn().CustomData()[warnedKey]
		delete(conn.PgConn().CustomData(), warnedKey)
		return nil
	})
	return warned
}

func (c *cluster) commit(ctx context.Context, s session) error {
	id := strconv.FormatInt(rand.Int64(), 10)
	s.warned()
	err := s.commit(ctx, inTwoPhases, "select pg_advisory_xact_lock_shared"+commitsLock, "insert into freshet_citus.commits values ("+id+")")
	if err != nil || s.warned() {
		return err
	}
	// If this is lost, the next to wait asks the workers.
	_, _ = s.Exec(context.WithoutCancel(ctx), "set local synchronous_commit = off; delete from freshet_citus.commits where id = "+id)
	return nil
}

// await returns once the workers have all that the coordinator has committed by now.
func (c *cluster) await(ctx context.Context) error {
	const usual, longest = 100 * time.Millisecond, 5 * time.Second
	var ids string
	err := c.watchers.QueryRowContext(ctx, "select cast(array(select id from freshet_citus.commits) as text)").Scan(&ids)
	for began, pause := time.Now(), time.Millisecond; err == nil && ids != "{}"; pause = min(2*pause, usual) {
		if waited := time.Since(began); waited > usual {
			if settled, err := c.settle(ctx, ids); err != nil || settled {
				return control.ExplainPostgres(err)
			} else if waited > longest {
				return problem.New(problem.Unavailable, "a Citus worker has yet to finish a commit; see that all workers are "+
					"running, and Citus finishes it within citus.recover_2pc_interval")
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		const left = "select cast(array(select id from freshet_citus.commits where id = any($1::bigint[])) as text)"
		err = c.watchers.QueryRowContext(ctx, left, ids).Scan(&ids)
	}
	return control.ExplainPostgres(err)
}

// settle asks the workers about commits whose writers have not reported back.
func (c *cluster) settle(ctx context.Context, ids string) (bool, error) {
	var doubtful int
	if err := c.watchers.QueryRowContext(ctx, inDoubt).Scan(&doubtful); err != nil {
		return false, err
	} else if doubtful > 0 {
		_, _ = c.watchers.ExecContext(ctx, "select recover_prepared_transactions()") // a role that may not has to wait
		return false, nil
	}
	_, err := c.watchers.ExecContext(ctx, "delete from freshet_citus.commits where id = any($1::bigint[])", ids)
	return true, err
}
