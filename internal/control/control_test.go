package control_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/warehouse/enginetest"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func exec(t *testing.T, db *control.DB, outcome error, statement string, args ...any) {
	t.Helper()
	err := db.Write(t.Context(), func(tx control.Tx) error {
		if _, err := tx.Exec(t.Context(), statement, args...); err != nil {
			return err
		}
		return outcome
	})
	if !errors.Is(err, outcome) {
		t.Fatal(err)
	}
}

func expect(t *testing.T, from control.Reader, query, want string, args ...any) {
	t.Helper()
	var got string
	if err := control.Select(from, query, args...).Into(t.Context(), &got); err != nil || got != want {
		t.Errorf("%s: got %q (error: %v), want %q", query, got, err, want)
	}
}

func TestCommitsAndTheSecretOutlastReopening(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		first := site.Control(t)
		exec(t, first, nil, "insert into settings values ($2, $1)", "kept", "a")
		exec(t, first, errors.New("no"), "update settings set value = 'lost'")
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}
		second := site.Control(t)
		expect(t, second, "select value from settings where name = $1", "kept", "a")
		if len(first.Secret) == 0 || !bytes.Equal(first.Secret, second.Secret) {
			t.Error("the secret changed")
		}
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		exec(t, site.Control(t), nil, "insert into control_format values (1000)")
		open, address := control.OpenPostgres, site.URL
		if address == "" {
			open, address = control.OpenSQLite, filepath.Join(site.Dir, "control.sqlite")
		}
		if _, err := open(t.Context(), address); problem.KindOf(err) != problem.Conflict {
			t.Errorf("got %v", err)
		}
	})
}

func TestSQLiteIsDurable(t *testing.T) {
	err := enginetest.Site{Dir: t.TempDir()}.Control(t).Write(t.Context(), func(tx control.Tx) error {
		expect(t, tx, "pragma journal_mode", "wal")
		expect(t, tx, "pragma synchronous", "2") // FULL
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestProcessesMayStartAtOnce(t *testing.T) {
	site := enginetest.Postgres(t)
	var processes sync.WaitGroup
	for range 4 {
		processes.Go(func() {
			db, err := control.OpenPostgres(t.Context(), site.URL)
			if err == nil {
				err = db.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	processes.Wait()
	expect(t, site.Control(t), "select count(*) - max(version) from freshet.control_format", "0")
}

func TestPackagesAreNotCompressedWithPglz(t *testing.T) {
	db := enginetest.Postgres(t).Control(t)
	exec(t, db, nil, "insert into draft_parts values ('d', 1, 's', $1)", make([]byte, 1<<20))
	expect(t, db, "select pg_column_compression(data) from draft_parts", "lz4")
}

func TestPasswordWithUnescapedSignsIsNotTakenForAnAddress(t *testing.T) {
	for _, password := range []string{"a@hunter2", "1/hunter2", "hunter2/a", "1?hunter2", "1#hunter2"} {
		config, err := control.PostgresConfig("postgres://user:"+password+"@127.0.0.1/db", nil)
		if err == nil && config.Password != password || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %+v (error: %v)", password, config, err)
		}
	}
}
