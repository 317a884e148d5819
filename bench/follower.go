package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"
)

// A follower keeps the tables of a PostgreSQL server in step.
type follower interface {
	system
	// Follow begins with a copy of the tables, whose definitions it is given, and does not wait for that.
	Follow(ctx context.Context, source *postgres, definitions string) error
	// Switch stops it from reading changes, or has it go on.
	Switch(ctx context.Context, on bool) error
}

// replication is a system that is written in one server, and read in its follower.
type replication struct {
	source *postgres
	follower
}

var (
	mirrorContender = &contender{"mirror", "Freshet cdc", appendCSV, standardSQL,
		replicating(func(ctx context.Context, dir string, data dataset, opts options) (follower, error) {
			return startProject(ctx, "", dir, data, opts)
		})}
	replicaContender = &contender{"replica", "PostgreSQL logical replication", appendCSV, standardSQL,
		replicating(func(ctx context.Context, dir string, data dataset, _ options) (follower, error) {
			return openPostgres(ctx, dir, data, withoutSenders...)
		})}
)

func replicating(start func(context.Context, string, dataset, options) (follower, error)) func(context.Context, string, dataset, options) (system, error) {
	return func(ctx context.Context, dir string, data dataset, opts options) (system, error) {
		source, err := openPostgres(ctx, dir, data, append([]string{"wal_level=logical"}, opts.sourceSettings...)...)
		if err != nil {
			return nil, err
		}
		following, err := start(ctx, dir, data, opts)
		if err != nil {
			return nil, errors.Join(err, source.Close())
		}
		return &replication{source, following}, nil
	}
}

func (r *replication) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	if err := r.source.Preload(ctx, bodies); err != nil {
		return err
	}
	return r.copyBookings(ctx)
}

func (r *replication) copyBookings(ctx context.Context) error {
	definition := fmt.Sprintf("create table bookings (%s, primary key (id)) with (fillfactor = 90)", r.source.data.columnDefinitions())
	const progress = "create table progress (seq bigint primary key);"
	if err := r.source.exec(ctx, progress); err != nil {
		return err
	} else if err := r.Follow(ctx, r.source, progress+definition); err != nil {
		return err
	}
	return r.await(ctx, "select count(*) from (select 1 from bookings limit 1) first", "1")
}

// await polls the follower, seldom enough to leave it the machine.
func (r *replication) await(ctx context.Context, sql, value string) error {
	return r.awaitEvery(ctx, 50*time.Millisecond, sql, value)
}

func (r *replication) awaitEvery(ctx context.Context, pause time.Duration, sql, value string) error {
	for {
		if got, err := r.Query(ctx, sql); err != nil || got.value() == value {
			return err
		} else if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (r *replication) Push(ctx context.Context, body []byte) error { return r.source.Push(ctx, body) }

func (r *replication) TakePeaks() string {
	if reporter, ok := r.follower.(peakReporter); ok {
		return reporter.TakePeaks()
	}
	return ""
}

func (r *replication) Close() error { return errors.Join(r.follower.Close(), r.source.Close()) }

func (f *freshet) Follow(ctx context.Context, source *postgres, _ string) error {
	project := fmt.Sprintf("connections: {shop: {url: %q, mirror: [public.*]}}\n%s", source.server.URL(postgresDatabase), f.settings)
	if err := os.WriteFile(filepath.Join(f.dir, "freshet.yaml"), []byte(project), 0o600); err != nil {
		return err
	}
	_, err := f.post(ctx, "/v1/apply", "application/json", []byte("{}"))
	return err
}

func (f *freshet) Switch(ctx context.Context, on bool) error {
	path := "/v1/realtime/stop"
	if on {
		path = "/v1/realtime/start"
	}
	_, err := f.post(ctx, path, "application/json", []byte("{}"))
	return err
}

func (p *postgres) Follow(ctx context.Context, source *postgres, definitions string) error {
	if err := errors.Join(p.exec(ctx, definitions), source.exec(ctx, "create publication bench for all tables")); err != nil {
		return err
	}
	return p.exec(ctx, fmt.Sprintf("create subscription bench connection '%s' publication bench with (binary = true)", source.server.URL(postgresDatabase)))
}

func (p *postgres) Switch(ctx context.Context, on bool) error {
	if on {
		return p.exec(ctx, "alter subscription bench enable")
	} else if err := p.exec(ctx, "alter subscription bench disable"); err != nil {
		return err
	}
	for {
		if workers, err := p.Query(ctx, "select count(pid) from pg_stat_subscription"); err != nil || workers.value() == "0" {
			return err
		} else if err := sleep(ctx, pollPause); err != nil {
			return err
		}
	}
}
