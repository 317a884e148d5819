// The tests of this package are the conformance suite: each runs on every engine.
package warehouse_test

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"freshet/internal/control"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

// fixture is an engine under test.
type fixture struct {
	*testing.T
	warehouse.Engine
	site enginetest.Site
}

func each(t *testing.T, test func(f fixture)) {
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) { test(fixture{t, site.Engine(t), site}) })
}

func (f fixture) embedded() bool { return f.site.URL == "" }

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) define(script string) {
	f.Helper()
	f.must(f.Define(f.Context(), func(tx warehouse.Tx) error {
		_, err := tx.Exec(f.Context(), script)
		return err
	}))
}

// write commits whatever work does.
func (f fixture) write(work func(tx warehouse.Tx)) {
	f.Helper()
	f.must(f.Write(f.Context(), []string{"store"}, func(tx warehouse.Tx) error {
		work(tx)
		return nil
	}))
}

func (f fixture) exec(tx warehouse.Tx, statement string, args ...any) int64 {
	f.Helper()
	changed, err := tx.Exec(f.Context(), statement, args...)
	f.must(err)
	return changed
}

// text gives a result as "a b; c d".
func (f fixture) text(from control.Reader, query string, args ...any) (string, error) {
	var lines []string
	err := control.Select(from, query, args...).Each(f.Context(), func(rows *sql.Rows) error {
		names, err := rows.Columns()
		values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		err = errors.Join(err, rows.Scan(targets...))
		for i, value := range values {
			if names[i] = value.String; !value.Valid {
				names[i] = "null"
			}
		}
		lines = append(lines, strings.Join(names, " "))
		return err
	})
	return strings.Join(lines, "; "), err
}

func (f fixture) expectIn(from control.Reader, query, want string, args ...any) {
	f.Helper()
	if got, err := f.text(from, query, args...); err != nil || got != want {
		f.Errorf("%s\n got %q (error: %v)\nwant %q", query, got, err, want)
	}
}

func (f fixture) expect(query, want string, args ...any) {
	f.Helper()
	f.must(f.Read(f.Context(), func(from control.Reader) error {
		f.expectIn(from, query, want, args...)
		return nil
	}))
}

// run runs a query and ignores its result.
func (f fixture) run(query string) error {
	return f.Read(f.Context(), func(from control.Reader) error {
		return control.Select(from, query).Each(f.Context(), func(*sql.Rows) error { return nil })
	})
}

func (f fixture) expectSQLError(err error, data bool) {
	f.Helper()
	failure, ok := errors.AsType[*warehouse.SQLError](err)
	if !ok || failure.Data != data || strings.Contains(failure.Message, "\n") ||
		strings.Contains(failure.Message, "LINE") {
		f.Errorf("got %#v, want a SQLError on one line with Data %v", err, data)
	}
}
