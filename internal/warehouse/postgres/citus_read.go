package postgres

import (
	"context"
	"fmt"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Each commit that changes a worker has this lock shared, until the workers have followed.
var commitsLock = fmt.Sprintf("(%d, 1)", control.LockDefinitions)

// Citus keeps to one connection, and so to one snapshot, for the shards that are colocated.
const (
	oneOfEachGroup = `select distinct on (colocationid) logicalrelid::text from pg_dist_partition
		where logicalrelid in (select oid from pg_class where relnamespace = 'freshet'::regnamespace)`
	visitShards = "select count(*) from %s where pg_backend_pid() = 0"
)

// read is Engine.Read. The settings include a query, which takes the coordinator's snapshot before any worker's.
func (c *cluster) read(ctx context.Context, s session, settings string, work func(control.Reader) error) error {
	reader := &clusterReader{session: s, cluster: c}
	var err error
	if warehouse.IsLongRead(ctx) {
		err = c.betweenCommits(ctx, func() error { return reader.pin(ctx, settings) })
	} else {
		_, err = s.Exec(ctx, settings)
	}
	if err != nil {
		return err
	}
	return work(reader)
}

// betweenCommits holds back the commits of all servers.
func (c *cluster) betweenCommits(ctx context.Context, work func() error) error {
	return within(ctx, c.watchers, "begin; select pg_advisory_xact_lock"+commitsLock, func(session) error { return work() })
}

// pin takes the snapshots of the coordinator and of every shard.
func (r *clusterReader) pin(ctx context.Context, settings string) error {
	if _, err := r.Exec(ctx, settings); err != nil {
		return err
	} else if err := r.before(ctx, true); err != nil {
		return err
	}
	tables, err := collectNames(ctx, control.Select(r.session, oneOfEachGroup))
	for i := 0; i < len(tables) && err == nil; i++ {
		_, err = r.Exec(ctx, fmt.Sprintf(visitShards, tables[i]))
	}
	return err
}
