package chain

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"freshet/internal/alert"
	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/project"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// world is a scheduler on a clock of its own, which starts at midnight on 2000-01-01 UTC. Its steps are stand-ins that
// succeed at once unless they are told otherwise; the real ones are tested in test/conformance.
type world struct {
	*testing.T
	*Scheduler
	ctx  context.Context
	dir  string
	db   *control.DB
	stop func()

	mutex     sync.Mutex
	begun     []string       // the steps, in order
	failures  map[string]int // how often each is still to fail
	held      map[string]chan struct{}
	activated int64
}

func inWorld(t *testing.T, chains string, test func(w *world)) {
	t.Helper()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, ctx: t.Context(), dir: dir, failures: map[string]int{}, held: map[string]chan struct{}{}}
		defer time.Sleep(time.Second) // on the bubble's clock, for the goroutine with which the driver cancels a query
		var err error
		w.db, err = control.OpenSQLite(w.ctx, filepath.Join(dir, "control.sqlite"))
		w.must(err)
		defer func() { w.must(w.db.Close()) }()
		w.start(w.read(chains))
		defer func() { w.stop() }()
		test(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// read takes "do: a" for a step with the id a.
func (w *world) read(chains string) *project.Project {
	w.Helper()
	text := "chains:\n" + strings.ReplaceAll(chains, "do:", "command: [x], id:")
	w.must(os.WriteFile(filepath.Join(w.dir, project.FileName), []byte(text), 0o600))
	spec, err := project.Read(w.dir)
	w.must(err)
	return spec
}

func (w *world) start(spec *project.Project) {
	w.Helper()
	member := cluster.New(w.db, cluster.NewID())
	w.Scheduler = New(member, w, w, alert.New(member, func() string { return "nobody delivers to it" }))
	w.must(w.Adopt(w.ctx, spec))
	ctx, cancel := context.WithCancel(w.ctx)
	w.stop = func() { cancel(); <-w.stopped }
	go w.Scheduler.Run(ctx, true)
	synctest.Wait()
}

func (w *world) restart() {
	w.Helper()
	w.stop()
	w.start(w.project.Load())
}

func (w *world) Do(ctx context.Context, call Call) (string, error) {
	w.mutex.Lock()
	w.begun = append(w.begun, call.ID+call.Memo)
	held, fails := w.held[call.ID], w.failures[call.ID] > 0
	w.failures[call.ID]--
	w.mutex.Unlock()
	if held != nil {
		w.must(call.Remember("'"))
		select {
		case <-held:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	if fails {
		return "", errors.New("it was told to fail")
	}
	return "done", nil
}

func (w *world) Holds(_ context.Context, condition string) (bool, error) {
	return condition == "true", nil
}

func (w *world) Closed(ctx context.Context, source string) (int64, error) {
	return w.Activated(ctx, source, 0)
}

func (w *world) Activated(context.Context, string, int64) (int64, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.activated, nil
}

func (w *world) fail(step string, times int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.failures[step] = times
}

// hold has a step wait until release. One that is interrupted meanwhile is noted with an apostrophe when it begins again.
func (w *world) hold(step string) (release func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	held := make(chan struct{})
	w.held[step] = held
	return func() { close(held); synctest.Wait() }
}

// did takes what an operator's call returns, and waits for all that follows from it at once.
func (w *world) did(run *Run, err error) string {
	w.Helper()
	w.must(err)
	synctest.Wait()
	return run.ID
}

func (w *world) run(chain string) string {
	w.Helper()
	return w.did(w.Start(w.ctx, chain, "test"))
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if got != want {
		w.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// want compares the status of a run, and those of its steps.
func (w *world) want(id, want string) *Run {
	w.Helper()
	synctest.Wait()
	run, err := w.Await(w.ctx, id, 0)
	w.must(err)
	got := string(run.Status) + ":"
	for _, step := range run.Steps {
		got += " " + string(step.Status)
	}
	w.equal(id, got, want)
	return run
}

// wantBegun compares the steps that have begun since it was last asked, sorted.
func (w *world) wantBegun(want string) {
	w.Helper()
	synctest.Wait()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.equal("the steps that have begun", strings.Join(slices.Sorted(slices.Values(w.begun)), " "), want)
	w.begun = nil
}

func (w *world) wantAlerts(want string) {
	w.Helper()
	synctest.Wait()
	bodies, err := control.Collect(w.ctx, control.Select(w.db, "select body from alert_messages order by number"),
		func(body *[]byte) []any { return []any{body} })
	w.must(err)
	var got []string
	for _, body := range bodies {
		var m struct{ Alert, State string }
		w.must(json.Unmarshal(body, &m))
		got = append(got, m.Alert+" "+m.State)
	}
	w.equal("the alerts", strings.Join(got, "; "), want)
}
