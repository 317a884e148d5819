package plan_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/staging"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

// data is a project's databases.
type data struct {
	db     *control.DB
	engine warehouse.Engine
}

func onEachEngine(t *testing.T, test func(t *testing.T, d data)) {
	t.Helper()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) { test(t, data{site.Control(t), site.Engine(t)}) })
}

func (d data) bind(t *testing.T, yaml string) (*plan.Plan, error) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, project.FileName), []byte(yaml), 0o600))
	spec, err := project.Read(dir)
	must(t, err)
	catalog, err := plan.LoadCatalog(t.Context(), d.db, staging.New(d.db), d.engine)
	must(t, err)
	return plan.Bind(t.Context(), spec, d.engine, catalog)
}

func (d data) install(t *testing.T, yaml string) *plan.Plan {
	t.Helper()
	bound, err := d.bind(t, yaml)
	must(t, err)
	must(t, bound.Install(t.Context(), staging.New(d.db), d.engine, &transfer.Runner{}))
	return bound
}

// refuses checks that every mistake in a project has a line, and that the first has the given words.
func (d data) refuses(t *testing.T, yaml, words string) {
	t.Helper()
	_, err := d.bind(t, yaml)
	mistakes, ok := errors.AsType[project.Mistakes](err)
	if !ok || !strings.Contains(mistakes[0].Message, words) {
		t.Errorf("got %v, want a mistake with %q", err, words)
	}
	for _, mistake := range mistakes {
		if mistake.File != project.FileName || mistake.Line == 0 {
			t.Errorf("there is no place in %s", mistake)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
