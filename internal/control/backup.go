package control

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"
)

// A backup reads one snapshot for a long time. Whatever changes or rewrites tables would wait for that in the middle of
// its work, and hold up everything behind it. So it waits before it begins. Neither side queues, so that one who waits
// holds up nobody, and one who has the turn can take it again.

// ErrBackingUp says that the turn is a backup's.
var ErrBackingUp = errors.New("a backup is being taken")

// UnlessBackingUp lets no backup begin, in any process, until release. If one has begun, it gives ErrBackingUp.
func (db *DB) UnlessBackingUp(ctx context.Context) (release func(), _ error) {
	end, err := db.tryTurn(ctx, true)
	return func() { _ = end() }, err // a backup that came in between has failed, or has seen one state all the same
}

// BetweenBackups is UnlessBackingUp that waits.
func (db *DB) BetweenBackups(ctx context.Context) (release func(), _ error) {
	end, err := db.awaitTurn(ctx, true)
	return func() { _ = end() }, err
}

// ForBackup waits until nobody else has the turn. Release fails if it was lost meanwhile.
func (db *DB) ForBackup(ctx context.Context) (release func() error, _ error) {
	return db.awaitTurn(ctx, false)
}

func (db *DB) awaitTurn(ctx context.Context, shared bool) (release func() error, err error) {
	const pause, triesUnsaid = 50 * time.Millisecond, 40
	for tries := 0; ; tries++ {
		if release, err = db.tryTurn(ctx, shared); !errors.Is(err, ErrBackingUp) {
			return release, err
		} else if tries == triesUnsaid && shared {
			slog.Warn("an erasure or a change of the project is waiting for a backup to end")
		} else if tries == triesUnsaid {
			slog.Warn("a backup is waiting for another, or for pruning, an erasure or a change of the project")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (db *DB) tryTurn(ctx context.Context, shared bool) (release func() error, _ error) {
	switch {
	case db.IsShared():
		return db.tryAdvisory(ctx, shared)
	case shared && db.backup.TryRLock():
		return func() error { db.backup.RUnlock(); return nil }, nil
	case !shared && db.backup.TryLock():
		return func() error { db.backup.Unlock(); return nil }, nil
	default:
		return nil, ErrBackingUp
	}
}

func (db *DB) tryAdvisory(ctx context.Context, shared bool) (release func() error, _ error) {
	try := "select pg_try_advisory_xact_lock(cast($1 as integer), cast($2 as integer))"
	if shared {
		try = strings.Replace(try, "_lock", "_lock_shared", 1)
	}
	held, err := db.Hold(ctx)
	if err != nil {
		return nil, err
	}
	var free bool
	if err = Select(transaction{held.tx, db}, try, lockNamed, Lock{Name: "backup"}.key()).Into(ctx, &free); err == nil && !free {
		err = ErrBackingUp
	}
	if err != nil {
		_ = held.Release() // it has no lock
		return nil, db.explain(err)
	}
	return held.Release, nil
}

// Snapshot runs work on one committed state of SQLite. Nothing is committed until work calls thaw, which it does after
// its first query.
func (db *DB) Snapshot(ctx context.Context, work func(from Reader, thaw func()) error) error {
	tx, err := db.reader.BeginTx(ctx, nil)
	if err != nil {
		return db.explain(err)
	}
	defer func() { _ = tx.Rollback() }() // it has written nothing
	frozen, err := db.writer.BeginTx(ctx, nil)
	if err != nil {
		return db.explain(err)
	}
	thaw := func() { _ = frozen.Rollback() } // nor has this
	defer thaw()
	return work(transaction{tx, db}, thaw)
}

// ReadSecret takes the Secret that is stored. A restore replaces that.
func (db *DB) ReadSecret(ctx context.Context) error {
	return Select(db, "select value from settings where name = 'secret'").Into(ctx, &db.Secret)
}
