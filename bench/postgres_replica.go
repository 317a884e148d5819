package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
)

const replicaDatabase = "replica"

func (p *postgres) Replica(ctx context.Context) (queryFunc, error) {
	if p.replica == nil {
		if err := p.startReplica(ctx); err != nil {
			return nil, fmt.Errorf("start the replica: %w", err)
		}
	}
	return func(ctx context.Context, sql string) (answer, error) { return queryPostgres(ctx, p.replica, sql) }, nil
}

// startReplica subscribes a second database in the same server, because that can be cloned file by file in seconds.
func (p *postgres) startReplica(ctx context.Context) (err error) {
	p.disconnect()
	if err := p.server.Restart(ctx, postgresSettings("wal_level=logical")...); err != nil {
		return err
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	for _, sql := range []string{
		fmt.Sprintf("create database %s template %s strategy file_copy", replicaDatabase, postgresDatabase),
		"create publication bench for table bookings",
		// Within one server, "create subscription" would wait for its own transaction if it made the slot.
		"select pg_create_logical_replication_slot('bench', 'pgoutput')",
	} {
		if err := p.exec(ctx, sql); err != nil {
			return err
		}
	}
	if p.replica, err = pgxpool.New(ctx, p.server.URL(replicaDatabase)); err != nil {
		return err
	}
	_, err = p.replica.Exec(ctx, fmt.Sprintf(
		"create subscription bench connection '%s' publication bench with (create_slot = false, copy_data = false, binary = true)",
		p.server.URL(postgresDatabase)))
	if err != nil {
		return err
	}
	return p.awaitStreaming(ctx)
}

func (p *postgres) awaitStreaming(ctx context.Context) error {
	for {
		state, err := p.Query(ctx, "select state from pg_stat_replication")
		if err != nil || state.value() == "streaming" {
			return err
		}
		if err := sleep(ctx, pollPause); err != nil {
			return err
		}
	}
}
