package main

import (
	"context"
	"iter"
	"time"
)

// A system is a running database with one keyed table, bookings. Query may be called beside the other methods.
type system interface {
	// Preload fills the empty table, by the fastest route.
	Preload(ctx context.Context, bodies iter.Seq[[]byte]) error
	// Push upserts a body's records, of which the last wins for each key, and returns once they are durable.
	Push(ctx context.Context, body []byte) error
	// Settle returns once queries see everything that was pushed.
	Settle(ctx context.Context) error
	Query(ctx context.Context, sql string) (answer, error)
	Version(ctx context.Context) (string, error)
	Close() error
}

// An answer is a query's rows, with each value as text.
type answer [][]string

// value returns the first value, or "" if there is none.
func (a answer) value() string {
	if len(a) == 0 || len(a[0]) == 0 {
		return ""
	}
	return a[0][0]
}

type queryFunc func(ctx context.Context, sql string) (answer, error)

// A singlePusher can take part in the workload "single".
type singlePusher interface {
	// PushSingly sends one record per transaction, spread over the clients. The time that it returns runs from when all
	// are connected to the last acknowledgement.
	PushSingly(ctx context.Context, records span, clients int) (time.Duration, error)
}

// A peakReporter describes its highest use of resources since it was last asked.
type peakReporter interface {
	TakePeaks() string
}

// A contender says how to start a system and how to talk to it.
type contender struct {
	name    string // in -systems
	title   string // in the report
	encode  encoding
	dialect dialect
	// start may keep files in dir, which is removed after Close.
	start func(ctx context.Context, dir string, data dataset, opts options) (system, error)
}

var (
	freshetContender    = &contender{"freshet", "Freshet", appendNDJSON, standardSQL, startFreshet}
	postgresContender   = &contender{"postgres", "PostgreSQL", appendCSV, standardSQL, startPostgres}
	clickHouseContender = &contender{"clickhouse", "ClickHouse", appendNDJSON, clickHouseSQL, startClickHouse}
	duckDBContender     = &contender{"duckdb", "DuckDB", appendNDJSON, standardSQL, startDuckDB}

	contenders = []*contender{
		freshetContender, rulesContender, stackContender, soapContender, odpContender, onPostgresContender, mirrorContender,
		postgresContender, historyContender, indexedContender, replicaContender, clickHouseContender, duckDBContender,
	}
)

// A notInstalledError gets a system skipped, not failed. Its text says how to install it.
type notInstalledError struct{ error }

// visibleOnCommit is embedded by systems that have nothing to do after acknowledging a push.
type visibleOnCommit struct{}

func (visibleOnCommit) Settle(context.Context) error { return nil }

func pushAll(ctx context.Context, bodies iter.Seq[[]byte], push func(context.Context, []byte) error) error {
	for body := range bodies {
		if err := push(ctx, body); err != nil {
			return err
		}
	}
	return nil
}
