package duckdb

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, options Options) *Engine {
	t.Helper()
	e, err := Open(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "it's a #1.duckdb") }

func script(t *testing.T, text string) func(warehouse.Tx) error {
	return func(tx warehouse.Tx) error {
		_, err := tx.Exec(t.Context(), text)
		return err
	}
}

func read(t *testing.T, e *Engine, query string) (texts []string, err error) {
	err = e.Read(t.Context(), func(from control.Reader) error {
		rows := control.Select(from, query)
		texts, err = control.Collect(t.Context(), rows, func(s *string) []any { return []any{s} })
		return err
	})
	return texts, err
}

func expect(t *testing.T, e *Engine, query, want string) {
	t.Helper()
	if got, err := read(t, e, query); err != nil || strings.Join(got, " ") != want {
		t.Errorf("%s: got %q (error: %v), want %q", query, got, err, want)
	}
}

// settle waits until the last write has been tidied up.
func settle(e *Engine) {
	e.turn <- struct{}{}
	<-e.turn
}

func TestSettings(t *testing.T) {
	for _, path := range []string{"", newPath(t)} {
		e := open(t, Options{Path: path, Memory: 256 << 20})
		const writersOrder = "create table t as select current_setting('preserve_insertion_order') a"
		must(t, e.Define(t.Context(), script(t, writersOrder)))
		expect(t, e, "select a from t", "false")
		for setting, want := range map[string]string{
			"preserve_insertion_order": "true", "memory_limit": "256.0 MiB", "TimeZone": "UTC",
			"autoload_known_extensions": "false", "autoinstall_known_extensions": "false",
		} {
			expect(t, e, "select current_setting('"+setting+"')", want)
		}
		other := filepath.Join(t.TempDir(), "other.txt")
		must(t, os.WriteFile(other, nil, 0o600))
		for _, statement := range []string{
			"set memory_limit = '1GB'", "select filename from read_text('" + other + "')",
		} {
			if _, err := read(t, e, statement); err == nil {
				t.Errorf("%s passed", statement)
			}
		}
	}
}

func TestPathWithQuestionMarkIsRefused(t *testing.T) {
	if _, err := Open(t.Context(), Options{Path: newPath(t) + "?"}); problem.KindOf(err) != problem.Invalid {
		t.Errorf("got %v", err)
	}
}

func TestWorkLargerThanMemorySpills(t *testing.T) {
	e := open(t, Options{Path: newPath(t), Memory: 48 << 20})
	must(t, e.Write(t.Context(), nil, func(tx warehouse.Tx) error {
		_, err := tx.Compute(t.Context(), "work", "select hash(range) a, hash(range + 1) b from range(5000000)")
		return err
	}))
}

func TestLackOfMemoryNamesTheSetting(t *testing.T) {
	e := open(t, Options{Path: newPath(t), Memory: 16 << 20})
	const query = "select cast(len(list(range)) as text) from range(10000000)" // a list cannot spill
	_, reading := read(t, e, query)
	writing := e.Write(t.Context(), nil, script(t, "create table t as "+query))
	streaming := e.Read(t.Context(), func(r control.Reader) error {
		return r.(warehouse.Streamer).StreamTexts(t.Context(), query, func([]record.Value) error { return nil })
	})
	for _, err := range []error{reading, writing, streaming} {
		if err == nil || !strings.Contains(err.Error(), "raise `memory:`") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v", err)
		}
	}
}

func TestReopensAfterFatalError(t *testing.T) {
	e := open(t, Options{Path: newPath(t)})
	// A checkpoint can be made to fail only through a setting, so this instance is left unlocked.
	must(t, e.current.close())
	var err error
	e.current, err = startInstance(t.Context(), strings.Replace(setupScript(e.options),
		"set lock_configuration = true", "set debug_checkpoint_abort = 'before_header'", 1))
	must(t, err)
	first := e.current

	must(t, e.Write(t.Context(), nil, script(t, "create table t as select 'kept' a")))
	must(t, e.Read(t.Context(), func(control.Reader) error {
		must(t, e.Define(t.Context(), script(t, "insert into t values ('too')")))
		settle(e)
		if _, err := read(t, e, "select 1"); !errors.Is(err, errReopening) {
			t.Errorf("while the broken instance is in use, got %v", err)
		}
		return nil
	}))
	expect(t, e, "select a from t", "kept too")
	if e.current == first {
		t.Error("it was not reopened")
	}
	must(t, e.Define(t.Context(), script(t, "insert into t values ('more')")))
}

func TestUsersErrorsAreNotTakenForFatalOnes(t *testing.T) {
	e := open(t, Options{})
	_, err := read(t, e, "select error('FATAL Error: database has been invalidated: No space left on device')")
	if _, ok := errors.AsType[*warehouse.SQLError](e.Blame(err)); !ok || e.current.broken.Load() {
		t.Errorf("got %v", err)
	}
}

func TestEveryDoubtfulFunctionHasBeenReviewed(t *testing.T) {
	reviewed := strings.Fields(`
		current_database current_date current_schema error gen_random_uuid get_current_time get_current_timestamp now
		random today transaction_timestamp uuid uuidv4 uuidv7`)
	// These depend on nothing but the time zone and the clock.
	reviewed = append(reviewed, strings.Fields(`
		+ - age century current_localtime current_localtimestamp date_diff date_part date_sub date_trunc datediff datepart
		datesub datetrunc day dayname dayofmonth dayofweek dayofyear decade era generate_series hour isodow isoyear julian
		last_day make_timestamptz microsecond millennium millisecond minute month monthname quarter range second strftime
		time_bucket timezone timezone_hour timezone_minute week weekday weekofyear year yearweek`)...)
	e := open(t, Options{})
	names, err := read(t, e, "select distinct function_name from duckdb_functions() where stability <> 'CONSISTENT'")
	must(t, err)
	for _, name := range names {
		if !refusesFunction(name) && !slices.Contains(reviewed, name) {
			t.Errorf("%s is new: refuse it in permit.go, or list it here if it is harmless", name)
		}
	}

	// A macro may do only what a query could do without it.
	macros, err := read(t, e, "select function_name || ' ' || macro_definition from duckdb_functions() "+
		"where function_type = 'macro'")
	must(t, err)
	for _, macro := range macros {
		if name, definition, _ := strings.Cut(macro, " "); !refusesFunction(name) {
			if relations, err := e.Inspect(t.Context(), "select "+definition); err != nil || len(relations) > 0 {
				t.Errorf("the macro %s reads %v (error: %v): refuse it in permit.go", macro, relations, err)
			}
		}
	}
}
