// Package catalog answers queries on pg_catalog and information_schema.
//
// They never reach the warehouse. A DuckDB in memory answers them, which is as locked down as the warehouse and has
// nothing in it but a description of what one token may read. So both engines show the same, and there is nothing to
// hide in it.
package catalog

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/duckdb"
)

//go:embed catalog.sql
var script string

const (
	mostOpen   = 4
	memoryEach = 128 << 20
	keptFor    = time.Minute // after the last query, so that an idle server has none
	// longestQuery is short, since a query that runs can keep others from getting a catalogue.
	longestQuery = 10 * time.Second
)

var errTooLong = problem.New(problem.Timeout, "the query on the catalogue took longer than %s; narrow it", longestQuery)

// Catalogs makes catalogues when they are asked for, and keeps a few. The zero value is ready.
type Catalogs struct {
	mutex sync.Mutex
	open  []*instance // the one that was used last comes last
}

type identity struct {
	queries               *query.Service
	scope, user, database string
}

type instance struct {
	identity
	engine   *duckdb.Engine
	bindings query.Bindings
	inUse    sync.RWMutex
	expiry   *time.Timer
}

// use lends out a reader's catalogue.
func (c *Catalogs) use(ctx context.Context, reader Reader, work func(context.Context, *instance) error) error {
	in, err := c.acquire(ctx, reader)
	if err != nil {
		return err
	}
	defer in.inUse.RUnlock()
	ctx, cancel := context.WithTimeoutCause(ctx, longestQuery, errTooLong)
	defer cancel()
	if err = work(ctx, in); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return in.engine.Blame(err)
}

func (c *Catalogs) acquire(ctx context.Context, reader Reader) (*instance, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	in := &instance{identity: identity{reader.Queries, strings.Join(reader.Grant.Stores, "\x00"), reader.User, reader.Database}}
	if i := slices.IndexFunc(c.open, func(other *instance) bool { return other.identity == in.identity }); i >= 0 {
		in = c.open[i]
		c.open = slices.Delete(c.open, i, i+1)
		in.expiry.Reset(keptFor)
	} else {
		if len(c.open) == mostOpen {
			c.dropFirst()
		}
		var err error
		if in.engine, err = build(ctx, reader); err != nil {
			return nil, err
		}
		in.expiry = time.AfterFunc(keptFor, func() { c.expire(in) })
	}
	c.open = append(c.open, in)
	in.inUse.RLock()
	return in, nil
}

func build(ctx context.Context, reader Reader) (*duckdb.Engine, error) {
	engine, err := duckdb.Open(ctx, duckdb.Options{Memory: memoryEach, Zone: reader.Queries.Plan().Project.Timezone})
	if err != nil {
		return nil, err
	}
	err = engine.Define(ctx, func(tx warehouse.Tx) error {
		if err := reader.fill(ctx, tx); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, script)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return engine, nil
}

func (c *Catalogs) expire(in *instance) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for slices.Contains(c.open, in) { // those before it have been idle for longer
		c.dropFirst()
	}
}

// dropFirst waits for the queries on it, which is what bounds the memory.
func (c *Catalogs) dropFirst() {
	in := c.open[0]
	c.open = slices.Delete(c.open, 0, 1)
	in.expiry.Stop()
	in.inUse.Lock()
	defer in.inUse.Unlock()
	_ = in.engine.Close() // there is nothing in it to lose
}

// Close frees all catalogues.
func (c *Catalogs) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(c.open) > 0 {
		c.dropFirst()
	}
}
