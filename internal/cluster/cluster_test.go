package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/problem"
	"freshet/internal/warehouse/enginetest"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFewDutiesMoveUntilTheyAreEven(t *testing.T) {
	duties := []string{Daemon(1), Daemon(2), Daemon(3), Daemon(4), Housekeeping}
	var owners map[string]string
	for _, step := range []struct {
		candidates []string
		want       string
	}{
		{[]string{"a"}, "[a a a a a]"},
		{[]string{"a", "b"}, "[a a b b a]"},
		{[]string{"a", "b", "c"}, "[a a b c a]"},
		{[]string{"a", "b", "c"}, "[a a b c a]"},
		{[]string{"b", "c"}, "[b c b c b]"},
	} {
		owners = share(duties, owners, step.candidates)
		var got []string
		for _, duty := range slices.Sorted(maps.Keys(owners)) {
			got = append(got, owners[duty])
		}
		if fmt.Sprint(got) != step.want {
			t.Errorf("among %v the owners are %v, want %s", step.candidates, got, step.want)
		}
	}
}

func join(t *testing.T, site enginetest.Site) *Member {
	t.Helper()
	id := NewID()
	db, err := control.OpenPostgres(t.Context(), Tag(site.URL, id))
	must(t, err)
	m := New(db, id)
	t.Cleanup(func() { must(t, errors.Join(m.Leave(), db.Close())) })
	must(t, m.Join(t.Context(), site.URL, t.TempDir(), "test"))
	return m
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestAnExpelledMemberCommitsNothing(t *testing.T) {
	site, ctx := enginetest.Postgres(t), within(t)
	victim, other := join(t, site), join(t, site)
	doubts := lifecycle.NewBell()
	other.Listen(TopicDoubt, func(string) { doubts.Ring() })
	must(t, other.Refresh(ctx))
	write := func(m *Member, value string, meanwhile func()) error {
		return m.DB.Write(ctx, func(tx control.Tx) error {
			err := m.Fence(ctx, tx)
			if err == nil {
				_, err = tx.Exec(ctx, "insert into settings values ('once', $1)", value)
				meanwhile()
			}
			return err
		})
	}
	victim.Retire() // as if it were frozen, and knew nothing of what follows
	err := write(victim, "begun before", func() {
		_, err := other.post.ExecContext(ctx, "update members set seen_at = 0 where id = $1", victim.ID)
		must(t, err)
		must(t, write(other, "taken over", func() {})) // it waits for the victim's row
	})
	if err == nil {
		t.Error("a transaction has outlasted the expulsion")
	}
	if err := write(victim, "begun after", func() {}); problem.KindOf(err) != problem.Unavailable {
		t.Errorf("a later transaction ends with %v", err)
	}
	var stored string
	must(t, control.Select(other.DB, "select value from settings where name = 'once'").Into(ctx, &stored))
	if heard := doubts.Wait(ctx, time.Time{}); stored != "taken over" || !heard {
		t.Errorf("%q is stored; the other has heard of the death: %t", stored, heard)
	}
}

func TestTheFenceGoesByWhatAPlanHasTouched(t *testing.T) {
	site, ctx := enginetest.Postgres(t), within(t)
	changer, stale := join(t, site), join(t, site)
	advance := func(from int64, touched lifecycle.Object) error {
		return changer.DB.Write(ctx, func(tx control.Tx) error { return changer.Advance(ctx, tx, from, lifecycle.Set{touched: true}) })
	}
	expect := func(what string, err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", what, err, want)
		}
	}
	must(t, advance(0, lifecycle.Stream("a")))
	expect("a second change from the same plan", advance(0, lifecycle.Stream("b")), ErrOutdated)
	expect("the touched stream", stale.FenceObject(ctx, stale.DB, lifecycle.Stream("a")), ErrOutdated)
	expect("another stream", stale.FenceObject(ctx, stale.DB, lifecycle.Stream("b")), nil)
	expect("a store", stale.Fence(ctx, stale.DB), ErrOutdated)
	stale.Expect(1)
	expect("a store, once what is touched has stopped", stale.Fence(ctx, stale.DB), nil)
	expect("the chains", stale.FenceWhole(ctx, stale.DB), ErrOutdated)
	must(t, advance(1, lifecycle.Everything))
	stale.Adopt(1, "")
	expect("any stream, after a change of everything", stale.FenceObject(ctx, stale.DB, lifecycle.Stream("b")), ErrOutdated)
}

func TestADoubtOutlastsItsMember(t *testing.T) {
	site, ctx := enginetest.Postgres(t), within(t)
	server, command := join(t, site), join(t, site)
	doubts := lifecycle.NewBell()
	server.Listen(TopicDoubt, func(string) { doubts.Ring() })
	command.Retire()
	command.Doubt()
	must(t, command.Leave())
	if !doubts.Wait(ctx, time.Time{}) {
		t.Error("the server has not heard of it")
	}
}
