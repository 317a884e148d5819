package duckdb

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Write implements warehouse.Engine. All writers take turns, whatever their stores.
func (e *Engine) Write(ctx context.Context, _ []string, work func(warehouse.Tx) error) error {
	select {
	case e.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	in, err := e.acquire(ctx)
	if err != nil {
		<-e.turn
		return err
	}
	tx := &transaction{session: session{in, in.writer}, dialect: e.Dialect(), tables: map[string]bool{}}
	defer e.endTurn(tx)
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.commit(ctx); err != nil {
		return err
	}
	e.readers.outdate()
	return nil
}

// Define implements warehouse.Engine.
func (e *Engine) Define(ctx context.Context, work func(warehouse.Tx) error) error {
	return e.Write(ctx, nil, func(tx warehouse.Tx) error {
		// Replaying changes to tables is the least proven part of DuckDB's recovery, so they do not stay in the log.
		tx.(*transaction).in.checkpointDue = true
		return work(tx)
	})
}

// endTurn tidies up in the background, so that the caller can report its commit at once.
func (e *Engine) endTurn(tx *transaction) {
	end := func() {
		e.release()
		<-e.turn
	}
	if tx.in.broken.Load() {
		end() // at once, so that the caller's next try finds the instance unused and reopens it
		return
	}
	go func() {
		defer end()
		err := tx.cleanUp()
		if err == nil {
			err = e.boundLog(tx.in)
		}
		if err != nil {
			slog.Warn("tidying the warehouse after a write failed", "error", err)
		}
	}()
}

// transaction begins at the first Exec. Until then it has changed only work tables, each in a commit of its own, and
// an error spoils nothing. No other writer can commit meanwhile, so what it has read stays true.
type transaction struct {
	session
	dialect warehouse.Dialect
	begun   bool
	loading bool            // it has begun only for a series of loads; see beginLoading
	failure error           // the first since it began
	tables  map[string]bool // the work tables
}

func (t *transaction) Dialect() warehouse.Dialect { return t.dialect }

func (t *transaction) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := t.endLoading(); err != nil {
		return nil, err
	}
	rows, err := t.session.Query(ctx, query, args...)
	return rows, t.remember(err)
}

func (t *transaction) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	if err := t.endLoading(); err != nil {
		return 0, err
	}
	if err := t.begin(); err != nil {
		return 0, err
	}
	changed, err := t.exec(ctx, statement, args...)
	return changed, t.remember(err)
}

func (t *transaction) begin() (err error) {
	if !t.begun {
		_, err = t.exec(context.Background(), "begin")
		t.begun = err == nil
	}
	return err
}

func (t *transaction) Compute(ctx context.Context, table, query string) (int64, error) {
	if err := t.endLoading(); err != nil {
		return 0, err
	}
	rows, err := t.fill(ctx, "create or replace temp table "+table+" as "+query)
	if err == nil {
		t.tables[table] = true
	}
	return rows, err
}

func (t *transaction) ComputeBeside(ctx context.Context, table, query, _, _ string) (int64, error) {
	return t.Compute(ctx, table, query)
}

func (t *transaction) Extend(ctx context.Context, table, query string) (int64, error) {
	if err := t.endLoading(); err != nil {
		return 0, err
	}
	return t.extend(ctx, table, query)
}

func (t *transaction) extend(ctx context.Context, table, query string) (int64, error) {
	return t.fill(ctx, "insert into "+workSchema+table+" "+query)
}

func (t *transaction) Drop(ctx context.Context, table string) error {
	if !t.tables[table] {
		return nil
	}
	if err := t.endLoading(); err != nil {
		return err
	}
	t.tables[table] = false // a rollback would bring it back, so it is still cleaned up
	_, err := t.exec(ctx, "drop table "+workSchema+table)
	return t.remember(err)
}

const workSchema = "temp.main."

// fill reads the count as a result, because the driver reports no changed rows for CREATE TABLE AS.
func (t *transaction) fill(ctx context.Context, statement string) (rows int64, err error) {
	err = control.Select(t.session, statement).Into(ctx, &rows)
	return rows, t.judge(err)
}

// judge turns an error in filling a work table into what the contract promises.
func (t *transaction) judge(err error) error {
	if err = blame(t.remember(err)); err != nil && t.begun {
		return aborted(err)
	}
	return err
}

func aborted(cause error) error { return fmt.Errorf("%w: %w", warehouse.ErrAborted, cause) }

func (t *transaction) remember(err error) error {
	if t.begun && t.failure == nil {
		t.failure = err
	}
	return err
}

func (t *transaction) commit(ctx context.Context) error {
	if t.failure != nil { // DuckDB would roll back, and report success
		return aborted(blame(t.failure))
	}
	if err := ctx.Err(); err != nil || !t.begun {
		return err
	}
	t.begun = false // a commit that fails ends the transaction too
	_, err := t.exec(context.WithoutCancel(ctx), "commit")
	return err
}

// cleanUp rolls back what was not committed, and drops the work tables.
func (t *transaction) cleanUp() error {
	var script []string
	if t.begun {
		script = append(script, "rollback")
	}
	for table := range t.tables {
		script = append(script, "drop table if exists "+workSchema+table)
	}
	if len(script) == 0 {
		return nil
	}
	return t.in.restore(strings.Join(script, "; "))
}
