package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
	"freshet/internal/warehouse/postgres"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWritersOfDifferentStoresRunAtOnce(t *testing.T) {
	engine := enginetest.Postgres(t).Engine(t)
	must(t, engine.Write(t.Context(), []string{"a"}, func(warehouse.Tx) error {
		return engine.Write(t.Context(), []string{"b"}, func(warehouse.Tx) error { return nil })
	}))
}

func TestCancellingAReadEndsItOnTheServer(t *testing.T) {
	engine := enginetest.Postgres(t).Engine(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	err := engine.Read(ctx, func(from control.Reader) error {
		return control.Select(from, "select pg_sleep(3600) from freshet.warehouse_format").Into(ctx, new(string))
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	must(t, engine.Define(t.Context(), func(tx warehouse.Tx) error {
		_, err := tx.Exec(t.Context(), "set local lock_timeout = '30s'; lock table freshet.warehouse_format")
		return err
	}))
}

func TestSameCanBeHashed(t *testing.T) {
	engine := enginetest.Postgres(t).Engine(t)
	query := "explain select from generate_series(1, 9999) a, generate_series(1, 9999) b where " +
		fmt.Sprintf(engine.Dialect().Same, "a", "b")
	must(t, engine.Read(t.Context(), func(from control.Reader) error {
		lines := control.Select(from, query)
		plan, err := control.Collect(t.Context(), lines, func(s *string) []any { return []any{s} })
		if strings.Contains(fmt.Sprint(plan), "Nested Loop") {
			t.Errorf("the plan is %v", plan)
		}
		return err
	}))
}

func TestPoolsRecoverAfterARestart(t *testing.T) {
	site := enginetest.Postgres(t)
	engine, db := site.Engine(t), site.Control(t)
	expectDurable := func(from control.Reader) error {
		var setting string
		err := control.Select(from, "show synchronous_commit").Into(t.Context(), &setting)
		if err == nil && setting != "on" {
			t.Errorf("synchronous_commit is %s", setting)
		}
		return err
	}
	use := func() {
		t.Helper()
		must(t, expectDurable(db))
		must(t, db.Write(t.Context(), func(tx control.Tx) error { return expectDurable(tx) }))
		must(t, engine.Read(t.Context(), expectDurable))
		must(t, engine.Write(t.Context(), nil, func(tx warehouse.Tx) error { return expectDurable(tx) }))
	}
	use()
	enginetest.RestartPostgres(t, "synchronous_commit=off")
	use()
}

func TestErrorsHaveNoPassword(t *testing.T) {
	site := enginetest.Postgres(t)
	_, address, _ := strings.Cut(site.URL, "@")
	for url, want := range map[string]problem.Kind{
		"postgres://postgres:hunter2@" + address:                        problem.Unavailable,
		"postgres://postgres:hunter2@" + address + "&connect_timeout=x": problem.Invalid,
		"postgres://postgres:hunter2%zz@" + address:                     problem.Invalid,
		"host=127.0.0.1 port=x password = 'hunter2'":                    problem.Invalid,
	} {
		_, engineErr := postgres.Open(t.Context(), url, time.UTC)
		_, controlErr := control.OpenPostgres(t.Context(), url)
		for _, err := range []error{engineErr, controlErr} {
			if problem.KindOf(err) != want || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v", url, err)
			}
		}
	}
}
