// Package e2e tests Freshet as users meet it: as a process, through its commands and over HTTP.
package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"freshet/internal/cli"
	"freshet/internal/warehouse/enginetest"
)

// TestMain puts the test binary on PATH as freshet, so that DuckDB is linked only once.
func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){"freshet": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	for _, name := range []string{"FRESHET_URL", "FRESHET_TOKEN"} {
		_ = os.Unsetenv(name) // a developer's own server is not to be tested
	}
	status := s.M.Run()
	if err := enginetest.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stopping PostgreSQL:", err)
		return 1
	}
	return status
}

// project is a folder with a project file, and the environment that its commands get.
type project struct {
	enginetest.Site
	t   *testing.T
	env []string

	under []string // a program that runs the commands, with its arguments
}

func newProject(t *testing.T, site enginetest.Site, yaml string) *project {
	t.Helper()
	p := &project{Site: site, t: t, env: []string{"WAREHOUSE_URL=" + site.URL}}
	p.write(yaml)
	return p
}

// embedded makes a project for a test in which the engine plays no part.
func embedded(t *testing.T, yaml string) *project {
	t.Helper()
	t.Parallel()
	return newProject(t, enginetest.Site{Dir: t.TempDir()}, yaml)
}

// onEachEngine runs a test on a new project, once for each engine.
func onEachEngine(t *testing.T, yaml string, test func(t *testing.T, p *project)) {
	t.Helper()
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		t.Parallel()
		test(t, newProject(t, site, yaml))
	})
}

func (p *project) write(yaml string) {
	p.t.Helper()
	if p.URL != "" {
		yaml += "\nwarehouse: ${WAREHOUSE_URL}\n"
	}
	must(p.t, os.WriteFile(filepath.Join(p.Dir, "freshet.yaml"), []byte(yaml), 0o600))
}

func (p *project) dataFile(name string) string { return filepath.Join(p.Dir, ".freshet", name) }

// data is where the project's databases are, for a look inside.
func (p *project) data() enginetest.Site { return enginetest.Site{Dir: p.dataFile(""), URL: p.URL} }

func (p *project) command(args ...string) *exec.Cmd {
	line := slices.Concat(p.under, []string{"freshet"}, args)
	cmd := exec.CommandContext(p.t.Context(), line[0], line[1:]...)
	cmd.Dir, cmd.Env = p.Dir, append(os.Environ(), p.env...)
	return cmd
}

// run runs a command that has to end with the given status, and gives all that it printed.
func (p *project) run(status int, args ...string) string {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.t.Errorf("freshet %q: %v, want status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}

const bookings = `
sources:
  web:
    push: {}
    fields:
      id: bigint
      agency: text
      amount: decimal(12,2)
stores:
  bookings: {key: [id]}
transfers:
  web: {from: web, to: bookings}
`

// records gives bookings with the ids from first on, as NDJSON.
func records(first, count int) string {
	var body strings.Builder
	for id := first; id < first+count; id++ {
		fmt.Fprintf(&body, `{"id": %d, "agency": "A%d", "amount": 1.25}`+"\n", id, id%3)
	}
	return body.String()
}

// eventually is for what the server does on a timer, and gives no signal of.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); <-time.After(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until", what)
		}
	}
}
