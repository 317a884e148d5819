package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"freshet/internal/testpg"
)

// postgresSettings keep the table in memory and checkpoints rare. fsync and synchronous_commit stay on.
func postgresSettings(more ...string) []string {
	return append([]string{
		"shared_buffers=4GB", "work_mem=256MB", "maintenance_work_mem=1GB", "temp_buffers=256MB",
		"wal_buffers=64MB", "max_wal_size=16GB", "checkpoint_timeout=30min", "random_page_cost=1.1",
		"wal_retrieve_retry_interval=20ms",                                    // or a subscription would wait up to 5 s before each start and each table's copy
		fmt.Sprintf("max_parallel_workers_per_gather=%d", runtime.NumCPU()-1), // the leader works too
	}, more...)
}

const (
	postgresDatabase = "postgres"

	// Free space in each page lets most updates leave the index alone.
	postgresCreate = `begin; create table bookings (%s) with (fillfactor = 90)`
	postgresFinish = `alter table bookings add primary key (id); commit; analyze bookings; checkpoint`

	postgresIncoming = `create temporary table incoming (%s) on commit delete rows`
	postgresUpsert   = `
		insert into bookings select distinct on (id) * from incoming order by id, seq desc
		on conflict (id) do update set %s;
		commit`
)

type postgres struct {
	visibleOnCommit
	server  *testpg.Server
	dir     string
	data    dataset
	writer  *pgconn.PgConn
	readers *pgxpool.Pool

	assignments string // of the upsert
}

// withoutSenders spares a server that nobody follows some of its log.
var withoutSenders = []string{"wal_level=minimal", "max_wal_senders=0"}

func startPostgresServer(ctx context.Context, settings ...string) (*testpg.Server, error) {
	server, err := testpg.Start(ctx, postgresSettings(settings...)...)
	if errors.Is(err, testpg.ErrNotInstalled) {
		return nil, notInstalledError{err}
	}
	return server, err
}

func startPostgres(ctx context.Context, dir string, data dataset, _ options) (system, error) {
	return openPostgres(ctx, dir, data, withoutSenders...)
}

func openPostgres(ctx context.Context, dir string, data dataset, settings ...string) (*postgres, error) {
	server, err := startPostgresServer(ctx, settings...)
	if err != nil {
		return nil, err
	}
	p := &postgres{server: server, dir: dir, data: data, assignments: data.assignments()}
	if err := p.connect(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *postgres) connect(ctx context.Context) (err error) {
	if p.readers, err = pgxpool.New(ctx, p.server.URL(postgresDatabase)); err != nil {
		return err
	}
	if p.writer, err = pgconn.Connect(ctx, p.server.URL(postgresDatabase)); err != nil {
		return err
	}
	return p.exec(ctx, fmt.Sprintf(postgresIncoming, p.data.columnDefinitions()))
}

func (p *postgres) disconnect() {
	if p.writer != nil {
		_ = p.writer.Close(context.Background()) // nothing is left to commit
	}
	if p.readers != nil {
		p.readers.Close()
	}
}

func (p *postgres) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	if err := p.exec(ctx, fmt.Sprintf(postgresCreate, p.data.columnDefinitions())); err != nil {
		return err
	}
	err := pushAll(ctx, bodies, func(ctx context.Context, body []byte) error {
		_, err := p.writer.CopyFrom(ctx, bytes.NewReader(body), "copy bookings from stdin (format csv, freeze)")
		return err
	})
	if err != nil {
		return err
	}
	return p.exec(ctx, postgresFinish)
}

// LoadFile makes the table in the same transaction, which spares PostgreSQL its write-ahead log.
func (p *postgres) LoadFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	const load = "begin; create table bookings (%s, primary key (id)); copy bookings from stdin (format csv, header, freeze)"
	if _, err = p.writer.CopyFrom(ctx, file, fmt.Sprintf(load, p.data.columnDefinitions())); err == nil {
		err = p.exec(ctx, "commit")
	}
	return errors.Join(err, file.Close())
}

func (p *postgres) Push(ctx context.Context, body []byte) error {
	if _, err := p.writer.CopyFrom(ctx, bytes.NewReader(body), "begin; copy incoming from stdin (format csv)"); err != nil {
		return err
	}
	return p.exec(ctx, fmt.Sprintf(postgresUpsert, p.assignments))
}

func (p *postgres) exec(ctx context.Context, sql string) error {
	return p.writer.Exec(ctx, sql).Close()
}

func (p *postgres) Query(ctx context.Context, sql string) (answer, error) {
	return queryPostgres(ctx, p.readers, sql)
}

func queryPostgres(ctx context.Context, pool *pgxpool.Pool, sql string) (answer, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	result := conn.Conn().PgConn().ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	rows := make(answer, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, result.Err
}

func (p *postgres) Version(context.Context) (string, error) {
	return p.writer.ParameterStatus("server_version"), nil
}

func (p *postgres) Close() error {
	p.disconnect()
	return p.server.Close()
}
