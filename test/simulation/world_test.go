package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/warehouse/enginetest"
	"freshet/test/model"
)

// part is some objects of a project, with their model.
type part interface {
	// acts lists what can be done to them. The first brings new records, and the second needs those that are due.
	acts() []act
	// differs says how they are not as the model has them.
	differs(status daemon.Status) error
}

type act struct {
	name string
	do   func()
}

// adversary runs the project, and does it harm, which it reports to world.suffer.
type adversary interface {
	// start gives a context that ends with this life of the project.
	start() (life context.Context, _ *api.Client, _ error)
	// stop returns once the project can be started again.
	stop()
	// arm allows harm from now on. Without an act it allows none.
	arm(act string)
	// wantsAgain reports whether the last act has more to be harmed.
	wantsAgain() bool
}

// world is one project, and its operator.
type world struct {
	*testing.T
	site   enginetest.Site
	random *rand.Rand
	parts  []part

	settings map[string]string // the main file's
	prunings int

	adversary adversary
	life      context.Context
	observer  model.Observer
	act       string

	mutex           sync.Mutex
	story           []string
	harm, explained int // all so far, and as much as lies before the last comparison or failed call
}

func newWorld(t *testing.T, site enginetest.Site, parts scene) *world {
	w := &world{T: t, site: site, random: rand.New(rand.NewPCG(*seed, 0)), settings: map[string]string{"include": "[parts/*.yaml]"}}
	if w.set("memory", "1GB"); site.URL != "" {
		w.set("warehouse", fmt.Sprintf("%q", site.URL))
	}
	for _, newPart := range parts {
		w.parts = append(w.parts, newPart(w))
	}
	return w
}

// play does each act as often as the adversary wants, and all of them again for as long as goOn says so.
func (w *world) play(against adversary, goOn func() bool) {
	w.adversary, w.act = against, "start"
	defer against.stop()
	defer w.tellIfFailed()
	against.arm(w.act)
	w.open()
	w.compare()
	var acts []act
	for _, p := range w.parts {
		acts = append(acts, p.acts()...)
	}
	for more := true; more; more = goOn() {
		w.random.Shuffle(len(acts), func(i, j int) { acts[i], acts[j] = acts[j], acts[i] })
		for _, a := range acts {
			w.repeat(a)
		}
		w.audit()
	}
	// What has been compared has to be on disk, and a start must not change it.
	w.act = ""
	against.arm(w.act)
	against.stop()
	w.open()
	w.compare()
	w.audit()
}

func (w *world) repeat(a act) {
	const mostInVain = 3 // what an act meets may be a commit in the background that does not come again
	w.act = a.name
	w.adversary.arm(w.act)
	for inVain, again := 0, true; again && inVain < mostInVain; again = w.adversary.wantsAgain() {
		before := w.suffered()
		w.note("%s:", a.name)
		a.do()
		if w.compare(); w.suffered() == before {
			inVain++
		}
	}
}

// compare waits until the project is as the model has it. It only looks, so the project has to get there by itself.
func (w *world) compare() {
	w.await("the project equals the model", func() error {
		status, err := w.moving()
		for _, source := range status.Sources {
			if source.Problem != nil {
				err = errors.Join(err, fmt.Errorf("source %s: %s", source.Name, source.Problem.Cause))
			}
		}
		for _, p := range w.parts {
			if err == nil {
				err = p.differs(status)
			}
		}
		return err
	})
	w.isHarmed()
	w.adversary.arm(w.act)
}

// moving fails if a transfer has anything left that it should take by itself.
func (w *world) moving() (daemon.Status, error) {
	status, err := look[daemon.Status](w, "/v1/status")
	for _, t := range status.Transfers {
		if t.State == "behind" || t.State == daemon.Failing || t.State == daemon.Red {
			err = errors.Join(err, fmt.Errorf("transfer %s is %s, with %d records due: %w", t.Name, t.State, t.Due, t.Problem))
		}
	}
	return status, err
}

func (w *world) audit() {
	w.await("counts and change logs add up", func() error { return w.observer.Audit(w.life, func(string) bool { return true }) })
}

func (w *world) note(format string, args ...any) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.story = append(w.story, fmt.Sprintf("%.300s", fmt.Sprintf(format, args...))); *logs {
		slog.Info(w.story[len(w.story)-1], "scene", w.Name())
	}
}

func (w *world) suffer(what string) {
	w.note("  !! %s", what)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.harm++
}

func (w *world) suffered() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.harm
}

// isHarmed reports whether there has been harm since it was last asked. Each harm explains just one failure.
func (w *world) isHarmed() bool {
	was := w.explained
	w.explained = w.suffered()
	return w.explained > was
}

func (w *world) tellIfFailed() {
	if !w.Failed() {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	flags := fmt.Sprint("-seed ", *seed)
	if _, isKiller := w.adversary.(*killer); isKiller {
		flags += fmt.Sprint(" -timeout 1h -binary ", *binary, " -kills ", *kills)
	} else if *deep {
		flags += " -deep"
	}
	w.Logf("the story ends:\n%s\nto run it again: go test -tags duckdb_arrow ./test/simulation -run '%s$' %s",
		strings.Join(w.story[max(len(w.story)-30, 0):], "\n"), w.Name(), flags)
}

// set changes a setting in the main file.
func (w *world) set(name, value string) {
	w.settings[name] = value
	var text string
	for name, value := range w.settings {
		text += name + ": " + value + "\n"
	}
	w.write("freshet.yaml", text)
}

// define writes a part's file.
func (w *world) define(part, yaml string) { w.write("parts/"+part+".yaml", yaml) }

// write lets nobody see half of the file.
func (w *world) write(name, text string) {
	path, draft := filepath.Join(w.site.Dir, name), filepath.Join(w.site.Dir, "draft")
	w.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, path)))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}
