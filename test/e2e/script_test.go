package e2e

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"freshet/internal/warehouse/enginetest"
)

// A way is how the commands of a script reach the project.
type way string

const (
	alone  way = "alone"  // no server runs, except for the moment of a push
	local  way = "local"  // they find the server through .freshet
	remote way = "remote" // they find it through FRESHET_URL, from another folder
)

// TestScripts runs the transcripts in testdata. Those in testdata/project have to read the same every way.
func TestScripts(t *testing.T) {
	t.Parallel()
	t.Run("basics", func(t *testing.T) { runScript(t, "testdata/basics.txtar", local, enginetest.Site{}) })
	files, err := filepath.Glob("testdata/project/*.txtar")
	must(t, err)
	for _, file := range files {
		for _, how := range []way{alone, local, remote} {
			t.Run(string(how), func(t *testing.T) {
				if t.Parallel(); how != local && testing.Short() {
					t.Skip("-short goes one way only")
				}
				runScript(t, file, how, enginetest.Site{})
			})
		}
		t.Run("postgres", func(t *testing.T) {
			t.Parallel()
			runScript(t, file, local, enginetest.Postgres(t))
		})
	}
}

type script struct {
	way
	site   enginetest.Site
	server *server
}

func runScript(t *testing.T, file string, how way, site enginetest.Site) {
	s := &script{way: how, site: site}
	testscript.Run(t, testscript.Params{
		Files: []string{file}, RequireExplicitExec: true, Setup: s.setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"push": s.push, "exits": exits, "now": now, "edit": edit},
	})
}

func (s *script) setUp(env *testscript.Env) error {
	env.Defer(func() {
		if s.server != nil {
			s.server.kill()
		}
	})
	if s.site.URL == "" {
		return nil
	}
	env.Setenv("WAREHOUSE_URL", s.site.URL)
	path := filepath.Join(env.WorkDir, "freshet.yaml")
	yaml, err := os.ReadFile(path)
	return errors.Join(err, os.WriteFile(path, append(yaml, "warehouse: ${WAREHOUSE_URL}\n"...), 0o600))
}

// push sends a file to a source, or else to web, and prints the answer.
func (s *script) push(ts *testscript.TestScript, _ bool, args []string) {
	if s.server == nil {
		s.serve(ts)
	}
	path := strings.Replace(waitPath, "web", append(args, "web")[1], 1)
	a, err := s.server.try(http.MethodPost, path, strings.NewReader(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), args[0]))))
	ts.Check(err)
	_, err = ts.Stdout().Write([]byte(strconv.Itoa(a.status) + " " + a.body))
	if ts.Check(err); s.way == alone {
		ts.Check(s.server.end(syscall.SIGTERM))
		s.server = nil
	}
}

func (s *script) serve(ts *testscript.TestScript) {
	cmd := exec.Command("freshet", serveArgs...)
	cmd.Dir, cmd.Env = ts.Getenv("WORK"), append(os.Environ(), "WAREHOUSE_URL="+s.site.URL)
	started, err := launch(cmd)
	ts.Check(err)
	url, err := started.ready()
	ts.Check(err)
	s.server = &server{process: started, url: url, token: strings.TrimSpace(ts.ReadFile(".freshet/token"))}
	if s.way == remote {
		ts.Setenv("FRESHET_URL", url)
		ts.Setenv("FRESHET_TOKEN", s.server.token)
		ts.Check(os.Mkdir(ts.MkAbs("elsewhere"), 0o700))
		ts.Check(ts.Chdir("elsewhere"))
	}
}

// exits runs a command that has to end with the status given first.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// edit replaces a text in the project file.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	path := filepath.Join(ts.Getenv("WORK"), "freshet.yaml")
	ts.Check(os.WriteFile(path, []byte(strings.ReplaceAll(ts.ReadFile(path), args[0], args[1])), 0o600))
}

// now puts the time into a variable.
func now(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], time.Now().UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano))
}
