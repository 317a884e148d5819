package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Write implements warehouse.Engine.
func (e *Engine) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	keys := make([]int32, len(stores))
	for i, store := range stores {
		keys[i] = int32(crc32.ChecksumIEEE([]byte(store)) >> 1)
	}
	slices.Sort(keys) // all writers lock in one order, even where two names share a key
	locks := fmt.Sprintf("select pg_advisory_xact_lock_shared(%d, 0)", control.LockDefinitions)
	for _, key := range keys {
		locks += fmt.Sprintf("; select pg_advisory_xact_lock(%d, %d)", control.LockStore, key)
	}
	return e.write(ctx, locks, false, work)
}

// Define implements warehouse.Engine.
func (e *Engine) Define(ctx context.Context, work func(warehouse.Tx) error) error {
	defer e.inspected.clear()
	return e.write(ctx, fmt.Sprintf("select pg_advisory_xact_lock(%d, 0)", control.LockDefinitions), true, work)
}

// write is at read committed, because a snapshot for the whole transaction would be taken before the wait for locks.
func (e *Engine) write(ctx context.Context, locks string, defines bool, work func(warehouse.Tx) error) error {
	return within(ctx, e.writers, "begin isolation level read committed; "+locks, func(s session) error {
		t := &transaction{session: s, dialect: &e.dialect, tables: map[string]bool{}}
		if e.cluster != nil {
			return e.cluster.write(ctx, t, defines, work)
		} else if err := work(t); err != nil {
			return err
		}
		return s.commit(ctx)
	})
}

// commit sends some last statements along, so that the locks they take never wait for this process.
func (s session) commit(ctx context.Context, last ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A commit that is cancelled may or may not have happened.
	tag, err := s.run(context.WithoutCancel(ctx), strings.Join(append(last, "commit"), "; "))
	if err == nil && tag.String() == "ROLLBACK" {
		return warehouse.ErrAborted
	}
	return err
}

type transaction struct {
	session
	dialect *warehouse.Dialect
	tables  map[string]bool // the work tables
}

const workSchema = "pg_temp."

func (t *transaction) Dialect() warehouse.Dialect { return *t.dialect }

func (t *transaction) Compute(ctx context.Context, table, query string) (int64, error) {
	create := func(name string) string { return "create temp table " + name + " on commit drop as " + query }
	if t.tables[table] { // the query may read the table that it replaces
		return t.fill(ctx, table, create("freshet_next"), "drop table "+workSchema+table,
			"alter table "+workSchema+"freshet_next rename to "+table, analyze(table))
	}
	return t.fill(ctx, table, create(table), analyze(table))
}

func (t *transaction) ComputeBeside(ctx context.Context, table, query, _, _ string) (int64, error) {
	return t.Compute(ctx, table, query)
}

// Extend does not analyze again, since it may be called for each record. The planner goes by the table's size.
func (t *transaction) Extend(ctx context.Context, table, query string) (int64, error) {
	return t.fill(ctx, table, "insert into "+workSchema+table+" "+query)
}

func (t *transaction) Drop(ctx context.Context, table string) error {
	if !t.tables[table] {
		return nil
	}
	delete(t.tables, table)
	_, err := t.Exec(ctx, "drop table "+workSchema+table)
	return err
}

// fill runs statements under a savepoint, and gives the count of the first.
func (t *transaction) fill(ctx context.Context, table string, statements ...string) (int64, error) {
	all := slices.Concat([]string{"savepoint fill"}, statements, []string{"release fill"})
	results, err := t.pipeline(ctx, all...)
	if err == nil {
		t.tables[table] = true
		return results[1].CommandTag.RowsAffected(), nil
	}
	blamed, ok := errors.AsType[*warehouse.SQLError](blame(err))
	if !ok {
		return 0, err
	}
	if _, err := t.Exec(ctx, "rollback to fill; release fill"); err != nil {
		return 0, err
	}
	return 0, blamed
}

// analyze is needed for small tables too: without it the planner takes one row for a thousand, and may scan a store
// where it should use the index.
func analyze(table string) string { return "analyze " + workSchema + table }
