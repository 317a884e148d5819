// Package teeth shows that the simulation and the trace of system calls can fail. It builds them once, with all of
// breakages_test.go laid over the source, and switches on one breakage at a time. No file of the product is changed.
package teeth

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var bite = flag.Bool("bite", false, "try the breakages")

const brokenFile = `package %s

import "os"

func broken(name string) bool { return os.Getenv("FRESHET_BROKEN") == name }
`

// overlay gives the files that differ, by path.
func overlay(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, b := range breakages {
		path, err := filepath.Abs("../../../internal/" + b.file)
		must(t, err)
		if files[path] == "" {
			text, err := os.ReadFile(path)
			must(t, err)
			files[path] = string(text)
		}
		if count := strings.Count(files[path], b.old); count != 1 {
			t.Errorf("%s has %d times %q; fit the breakage %q to it", b.file, count, b.old, b.name)
		}
		files[path] = strings.Replace(files[path], b.old, strings.ReplaceAll(b.new, "BROKEN", fmt.Sprintf("broken(%q)", b.name)), 1)
		files[filepath.Join(filepath.Dir(path), "broken.go")] = fmt.Sprintf(brokenFile, filepath.Base(filepath.Dir(path)))
	}
	return files
}

func TestTheBreakagesFitTheSource(t *testing.T) { overlay(t) }

func TestEachBreakageIsCaught(t *testing.T) {
	if !*bite {
		t.Skip("make teeth runs this")
	}
	programs := build(t)
	for _, b := range breakages {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			for _, c := range b.catchers {
				cmd := exec.CommandContext(t.Context(), filepath.Join(programs, c.suite+".test"), "-test.timeout=10m", "-test.run="+c.test)
				if cmd.Dir, cmd.Env = "../../"+c.suite, append(os.Environ(), "FRESHET_BROKEN="+b.name); c.suite == "simulation" {
					cmd.Args = append(cmd.Args, "-patience=15s")
				}
				output, err := cmd.CombinedOutput()
				if failure := regexp.MustCompile(`_test\.go:\d+: (.*(` + c.words + `).*)`).FindSubmatch(output); err != nil && failure != nil {
					t.Logf("caught by %s: %.200s", c.test, failure[1])
				} else {
					t.Errorf("%s has not failed with %q:\n%.4000s", c.test, c.words, output)
				}
			}
		})
	}
}

// build gives the folder with the suites' programs.
func build(t *testing.T) string {
	dir, replace := t.TempDir(), map[string]string{}
	for path, text := range overlay(t) {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		must(t, os.WriteFile(replace[path], []byte(text), 0o600))
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), index, 0o600))
	cmd := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-tags=duckdb_arrow", "-overlay="+filepath.Join(dir, "overlay.json"),
		"-o", dir, "freshet/test/simulation", "freshet/test/e2e")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
