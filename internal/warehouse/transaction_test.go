package warehouse_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

const badValue = "select cast(v as integer) as a from (values ('1'), ('x')) as t (v)"

func TestOnlySuccessfulWorkIsCommitted(t *testing.T) {
	each(t, func(f fixture) {
		f.define("create table t (a integer)")
		failure := errors.New("no")
		for name, test := range map[string]struct {
			then func(warehouse.Tx, context.CancelFunc) error
			want error
		}{
			"error": {func(warehouse.Tx, context.CancelFunc) error { return failure }, failure},
			"panic": {func(warehouse.Tx, context.CancelFunc) error { panic(failure) }, failure},
			"cancel": {func(_ warehouse.Tx, cancel context.CancelFunc) error {
				cancel()
				return nil
			}, context.Canceled},
			"ignored error": {func(tx warehouse.Tx, _ context.CancelFunc) error {
				_, _ = tx.Exec(f.Context(), "insert into t "+badValue)
				return nil
			}, warehouse.ErrAborted},
		} {
			err := func() (err error) {
				defer func() {
					if thrown := recover(); thrown != nil {
						err = thrown.(error)
					}
				}()
				ctx, cancel := context.WithCancel(f.Context())
				defer cancel()
				return f.Write(ctx, nil, func(tx warehouse.Tx) error {
					f.exec(tx, "insert into t values (1)")
					return test.then(tx, cancel)
				})
			}()
			if !errors.Is(err, test.want) {
				f.Errorf("%s: got %v, want %v", name, err, test.want)
			}
			f.write(func(tx warehouse.Tx) { f.expectIn(tx, "select count(*) from t", "0") })
		}
	})
}

func TestScriptsAndParameters(t *testing.T) {
	each(t, func(f fixture) {
		f.define("create table t (i integer, n bigint, s text, b boolean, nothing bigint); -- a comment\n" +
			"create table u (a int);")
		f.write(func(tx warehouse.Tx) {
			f.exec(tx, "insert into t select $1, $2, $3, $4, $5", 1, int64(1)<<40, `it's $1\`, true, nil)
			f.exec(tx, "insert into t (i, b) select * from (select $2 as i, $1 as b) q", false, 2)
			if changed := f.exec(tx, "update t set n = n + $1, i = i + $1 where i <= $2", 5, 2); changed != 2 {
				f.Errorf("changed %d rows, want 2", changed)
			}
		})
		f.expect("select * from t where i > $1 and (s = $2 or b = $3) order by i",
			`6 1099511627781 it's $1\ true null; 7 null null false null`, 0, `it's $1\`, false)
		var i, count int
		var n int64
		f.must(f.Read(f.Context(), func(from control.Reader) error {
			return control.Select(from, "select max(i), max(n), count(*) from t").Into(f.Context(), &i, &n, &count)
		}))
	})
}

func TestWorkTables(t *testing.T) {
	each(t, func(f fixture) {
		count := func(want int64) func(int64, error) {
			return func(got int64, err error) {
				f.Helper()
				if err != nil || got != want {
					f.Errorf("got %d rows (error: %v), want %d", got, err, want)
				}
			}
		}
		f.define("create table t (a integer)")
		for _, outcome := range []error{nil, errors.New("rolled back"), nil} {
			err := f.Write(f.Context(), nil, func(tx warehouse.Tx) error {
				_, err := tx.Extend(f.Context(), "work", "select 1")
				f.expectSQLError(err, false) // the last transaction's is gone
				count(2)(tx.Compute(f.Context(), "work", "select 1 as a union all select 2 -- a comment"))
				count(1)(tx.Extend(f.Context(), "work", "with w as (select 3) select * from w"))
				count(2)(tx.Compute(f.Context(), "work", "select a * 10 as b from work where a > 1"))
				f.exec(tx, "insert into t select b from work")
				count(0)(tx.Compute(f.Context(), "work", "select a from t where a < 0"))
				count(1)(tx.Compute(f.Context(), "later", "select 1 as a"))
				return outcome
			})
			if !errors.Is(err, outcome) {
				f.Fatal(err)
			}
		}
		f.expect("select a from t order by a", "20; 20; 30; 30")
	})
}

func TestFailingCompute(t *testing.T) {
	each(t, func(f fixture) {
		f.define("create table t (a integer)")
		f.write(func(tx warehouse.Tx) {
			_, err := tx.Compute(f.Context(), "work", "select 5 as a")
			f.must(err)
			for query, data := range map[string]bool{
				badValue:                               true,
				"select a * 2147483647 as a from work": true,
				"select (select 1 union all select a from work) as a": true,
				"select nope from work":                               false,
				"select from from":                                    false,
				"select nope(1)":                                      false,
			} {
				for _, fill := range []func(context.Context, string, string) (int64, error){tx.Compute, tx.Extend} {
					_, err := fill(f.Context(), "work", query)
					if f.expectSQLError(err, data); errors.Is(err, warehouse.ErrAborted) {
						f.Errorf("%s: aborted before the first Exec", query)
					}
				}
			}
			f.exec(tx, "insert into t select a from work")
		})
		f.expect("select a from t", "5")

		err := f.Write(f.Context(), nil, func(tx warehouse.Tx) error {
			f.exec(tx, "insert into t values (6)")
			_, err := tx.Compute(f.Context(), "work", badValue)
			if f.expectSQLError(err, true); errors.Is(err, warehouse.ErrAborted) != f.embedded() {
				f.Errorf("after an Exec, got %v", err)
			}
			return nil
		})
		if errors.Is(err, warehouse.ErrAborted) != f.embedded() {
			f.Errorf("the commit gave %v", err)
		}
	})
}

func TestBlame(t *testing.T) {
	each(t, func(f fixture) {
		f.expectSQLError(f.Blame(f.run(badValue)), true)
		f.expectSQLError(f.Blame(f.run("select * from nope")), false)
		for _, err := range []error{nil, context.Canceled, &warehouse.SQLError{}} {
			if !errors.Is(f.Blame(err), err) {
				f.Errorf("%v was changed", err)
			}
		}
	})
}

func TestWritersTakeTurns(t *testing.T) {
	each(t, func(f fixture) {
		f.define("create table t (a integer); insert into t values (0)")
		increment := func(tx warehouse.Tx) error {
			var a int
			if err := control.Select(tx, "select a from t").Into(f.Context(), &a); err != nil {
				return err
			}
			_, err := tx.Exec(f.Context(), "update t set a = $1", a+1)
			return err
		}
		var writers sync.WaitGroup
		for _, write := range []func() error{
			func() error { return f.Write(f.Context(), []string{"a", "b"}, increment) },
			func() error { return f.Write(f.Context(), []string{"b", "a", "b"}, increment) },
			func() error { return f.Write(f.Context(), []string{"c", "b"}, increment) },
			func() error { return f.Define(f.Context(), increment) },
		} {
			writers.Go(func() {
				for range 10 {
					if err := write(); err != nil {
						f.Error(err)
					}
				}
			})
		}
		writers.Wait()
		f.expect("select a from t", "40")
	})
}

func TestWaitingForTheTurnEndsWithTheContext(t *testing.T) {
	each(t, func(f fixture) {
		f.write(func(warehouse.Tx) {
			ctx, cancel := context.WithTimeout(f.Context(), 50*time.Millisecond)
			defer cancel()
			err := f.Write(ctx, []string{"store"}, func(warehouse.Tx) error { return errors.New("it had the turn") })
			if !errors.Is(err, context.DeadlineExceeded) {
				f.Error(err)
			}
		})
	})
}

func TestReadSeesOneStateAndCannotWrite(t *testing.T) {
	each(t, func(f fixture) {
		f.define("create table t (a integer); create table u (a integer); insert into t values (1)")
		f.must(f.Read(f.Context(), func(from control.Reader) error {
			f.expectIn(from, "select a from t", "1")
			f.write(func(tx warehouse.Tx) {
				f.exec(tx, "update t set a = 2; insert into u values (2)")
				f.expect("select a from t", "1")
			})
			f.expectIn(from, "select a from t union all select a from u", "1")
			return nil
		}))
		if f.run("insert into t values (3)") == nil {
			f.Error("a reader wrote")
		}
		f.expect("select a from t", "2")
	})
}

func TestSlowQueryEndsWithTheContext(t *testing.T) {
	each(t, func(f fixture) {
		const slow = "select count(*) from generate_series(1, 1000000) a (x), generate_series(1, 1000000) b (y) " +
			"where x + y = 0"
		ctx, cancel := context.WithTimeout(f.Context(), 100*time.Millisecond)
		defer cancel()
		err := f.Read(ctx, func(from control.Reader) error { return control.Select(from, slow).Into(ctx, new(int)) })
		if !errors.Is(f.Blame(err), context.DeadlineExceeded) {
			f.Errorf("reading gave %v", err)
		}
		ctx, cancel = context.WithTimeout(f.Context(), 100*time.Millisecond)
		defer cancel()
		err = f.Write(ctx, []string{"store"}, func(tx warehouse.Tx) error {
			_, err := tx.Compute(ctx, "work", slow)
			return err
		})
		if !errors.Is(f.Blame(err), context.DeadlineExceeded) {
			f.Errorf("writing gave %v", err)
		}
		// On PostgreSQL this gets the store's lock only if the query was cancelled on the server.
		f.write(func(tx warehouse.Tx) { f.expectIn(tx, "select 1", "1") })
		f.expect("select 1", "1")
	})
}
