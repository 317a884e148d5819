package control

import (
	"context"
	"database/sql"
	"hash/crc32"
	"time"

	"freshet/internal/problem"
)

// Lock is a name on which the processes of one PostgreSQL database take turns. SQLite has one process, and there every
// lock is free.
type Lock struct {
	Name   string
	Shared bool // with others who take it as shared
}

func (l Lock) key() int32 { return int32(crc32.ChecksumIEEE([]byte(l.Name)) >> 1) }

// IsShared reports whether other processes may be using the database.
func (db *DB) IsShared() bool { return db.holders != nil }

// Lock waits for a lock, and has it until the transaction ends.
func (db *DB) Lock(ctx context.Context, tx Tx, lock Lock) (err error) {
	function := "pg_advisory_xact_lock"
	if lock.Shared {
		function += "_shared"
	}
	if db.IsShared() {
		_, err = tx.Exec(ctx, "select "+function+"($1, $2)", lockNamed, lock.key())
	}
	return err
}

// TryLock takes a lock for itself alone if that is free. The transaction may be the warehouse's.
func (db *DB) TryLock(ctx context.Context, tx Tx, name string) (free bool, err error) {
	if !db.IsShared() {
		return true, nil
	}
	const try = "select pg_try_advisory_xact_lock(cast($1 as integer), cast($2 as integer))"
	err = Select(tx, try, lockNamed, Lock{Name: name}.key()).Into(ctx, &free)
	return free, err
}

// IsFree reports whether nobody has a lock or waits for it.
func (db *DB) IsFree(ctx context.Context, name string) (free bool, err error) {
	const try = "select pg_try_advisory_xact_lock_shared($1, $2)"
	if !db.IsShared() {
		return true, nil
	}
	err = Select(db, try, lockNamed, Lock{Name: name}.key()).Into(ctx, &free)
	return free, db.explain(err)
}

// Held is locks that outlast transactions. They have a connection of their own, and end with it.
type Held struct {
	db      *DB
	tx      *sql.Tx
	abandon context.CancelFunc
}

// Hold waits for locks, in their order.
func (db *DB) Hold(ctx context.Context, locks ...Lock) (_ *Held, err error) {
	held := &Held{db: db}
	if !db.IsShared() {
		return held, nil
	}
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	held.abandon = abandon
	defer context.AfterFunc(ctx, abandon)()
	if held.tx, err = db.holders.BeginTx(lasting, nil); err != nil {
		abandon()
		return nil, db.explain(err)
	}
	for _, lock := range locks {
		if err := held.Add(ctx, lock); err != nil {
			_ = held.Release() // it has failed already
			return nil, err
		}
	}
	return held, nil
}

// Add waits for one more.
func (h *Held) Add(ctx context.Context, lock Lock) error {
	return h.db.explain(h.db.Lock(ctx, transaction{h.tx, h.db}, lock))
}

// Release fails if the locks may have been lost before.
func (h *Held) Release() error {
	if h.tx == nil {
		return nil
	}
	defer h.abandon()
	defer time.AfterFunc(5*time.Second, h.abandon).Stop() // for a connection that is cut off
	if err := h.tx.Rollback(); err != nil {
		return problem.New(problem.Unavailable, "the connection to PostgreSQL was lost meanwhile; try again")
	}
	return nil
}
