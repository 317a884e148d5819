// Package duckdb is the embedded engine: DuckDB in this process, with one writer and any number of readers.
package duckdb

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

const defaultLogBound = 128 << 20

// Options says where the database is and what it may use.
type Options struct {
	Path     string // empty for a database in memory
	Memory   int64  // DuckDB's memory_limit in bytes; 0 leaves DuckDB's default
	Zone     *time.Location
	LogBound int64 // the size of the write-ahead log at which a checkpoint is due; 0 means 128 MiB
}

// Engine is a warehouse.Engine.
type Engine struct {
	options Options
	turn    chan struct{} // the writers' lock, held by whoever has sent to it
	readers readers

	longReads atomic.Int64

	mutex   sync.Mutex
	current *instance // nil if reopening failed
	users   int       // of current
	unused  sync.Cond
	closed  bool
	// exchanged is not nil while Scrub waits for the users to end. It is closed when that is over.
	exchanged chan struct{}
}

var _ warehouse.Engine = (*Engine)(nil)

var (
	errClosed    = problem.New(problem.Unavailable, "the warehouse is closed")
	errReopening = problem.New(problem.Unavailable, "the warehouse is being reopened after an error; try again")
)

// Open opens or creates a database.
func Open(ctx context.Context, options Options) (*Engine, error) {
	if strings.Contains(options.Path, "?") { // DuckDB takes it for the start of a URL's query, and misplaces the log
		return nil, problem.New(problem.Invalid, "DuckDB cannot use the path %s; move the data to one without a ?",
			options.Path)
	}
	options.LogBound = cmp.Or(options.LogBound, defaultLogBound)
	opened, err := openInstance(ctx, options)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, turn: make(chan struct{}, 1), current: opened}
	e.unused.L = &e.mutex
	return e, nil
}

// acquire gives the database until release. It replaces one that a fatal error has made useless.
func (e *Engine) acquire(ctx context.Context) (*instance, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.makeWay(); e.closed {
		return nil, errClosed
	}
	if e.current != nil && e.current.broken.Load() {
		// Two instances must never share the file. Waiting could deadlock, as the caller may be one of the users.
		if e.users > 0 {
			return nil, errReopening
		}
		_ = e.current.close() // it can only repeat the fatal error
		e.current = nil
	}
	if e.current == nil {
		var err error
		if e.current, err = openInstance(ctx, e.options); err != nil {
			return nil, err
		}
	}
	e.users++
	return e.current, nil
}

func (e *Engine) release() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.users--; e.users == 0 {
		e.unused.Broadcast()
	}
}

// Close waits for the transactions that have begun, and leaves the file without a log.
func (e *Engine) Close() error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.closed = true
	for e.users > 0 {
		e.unused.Wait()
	}
	last := e.current
	if e.current = nil; last == nil {
		return nil
	}
	if last.broken.Load() {
		return last.close()
	}
	return errors.Join(last.checkpoint(), last.close())
}

// Dialect implements warehouse.Engine.
func (e *Engine) Dialect() warehouse.Dialect {
	const memoryPerChange = 1024 // a tenth of which cannot spill
	sized := dialect
	sized.ChangesAtOnce = e.options.Memory / memoryPerChange
	return sized
}

var dialect = warehouse.Dialect{
	TypeNames:   map[record.Kind]string{record.Bytes: "blob"},
	RowID:       "rowid",
	ScannedText: " using compression uncompressed",
	CountBits:   "bit_count(bitstring_agg(cast(%s as bigint), cast(%d as bigint), cast(%d as bigint)))",
	Hash:        "hash(%s)",
	HashType:    "ubigint",
	Try:         "try(%s)",
	Last:        "(arg_max_null(%s, %s) filter (where %s))",
	Same:        "((%s) is not distinct from (%s))",
	Base64:      "to_base64(%s)",
	FromBase64:  "from_base64(%s)",
	ByteLength:  "strlen(%s)",
}
