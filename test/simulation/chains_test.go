package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/daemon"
	"freshet/test/model"
)

// chains is the ways to start and to steer a run, and the alerts about runs.
type chains struct {
	*world
	url      string
	schedule string

	closes int  // the requests of the source ticks
	failed bool // the chain doomed has

	received sync.Mutex
	firing   bool // says the last alert about the chain doomed
}

func newChains(w *world) part {
	c := &chains{world: w}
	receiver := httptest.NewServer(http.HandlerFunc(c.receive))
	w.Cleanup(receiver.Close)
	c.url = receiver.URL
	w.set("alerts", fmt.Sprintf("{webhook: %q}", c.url))
	c.define()
	return c
}

func (c *chains) receive(_ http.ResponseWriter, r *http.Request) {
	var alert struct{ Subject, State string }
	body, _ := io.ReadAll(r.Body) // a call that is cut short is none
	if r.URL.Path == "/never" {
		<-r.Context().Done()
	} else if json.Unmarshal(body, &alert) == nil && alert.Subject == "chain/doomed" {
		c.received.Lock()
		defer c.received.Unlock()
		c.firing = alert.State == "firing"
	}
}

func (c *chains) define() {
	c.world.define("chains", fmt.Sprintf(`
sources:
  ticks: {push: {}, request: {max_age: 50ms}, fields: {id: integer}}
stores:
  ticked: {kind: append}
transfers:
  ticked: {from: ticks, to: ticked}
chains:
  after_close: {on_close: [ticks], steps: [assert: "true"]}
  called: {on_event: call, %s steps: [assert: "true"]}
  doomed: {steps: [assert: "false"]}
  outer: {steps: [chain: stuck]}
  stuck: {steps: [webhook: %s/never]}
`, c.schedule, c.url))
}

func (c *chains) acts() []act {
	return []act{
		{"let a request close", c.tick}, {"raise an event", c.raise}, {"keep a schedule", c.keepSchedule},
		{"resume and skip", c.skip}, {"cancel a nested run", c.cancel},
	}
}

func (c *chains) differs(daemon.Status) error {
	runs, err := c.ended("after_close")
	c.received.Lock()
	defer c.received.Unlock()
	return cmp.Or(err, model.Differ("the runs for closed requests", runs, c.closes), model.Differ("the alert", c.firing, c.failed))
}

// ended counts a chain's runs, and fails unless all have ended.
func (w *world) ended(name string) (int, error) {
	runs, err := look[[]chain.Run](w, "/v1/chains/"+name+"/runs?limit=1000")
	for _, run := range runs {
		if !run.Status.IsOver() {
			err = fmt.Errorf("run %s is %s", run.ID, run.Status)
		}
	}
	return len(runs), err
}

func (w *world) awaitEnd(name string) (runs int) {
	w.Helper()
	w.await("the runs have ended", func() (err error) {
		runs, err = w.ended(name)
		return err
	})
	return runs
}

// begin looks before it asks a second time, which would queue a second run.
func (w *world) begin(name string) {
	before := w.awaitEnd(name)
	w.persist("run "+name, func(ctx context.Context) error {
		runs, err := look[[]chain.Run](w, "/v1/chains/"+name+"/runs?limit=1000")
		if err == nil && len(runs) == before {
			_, err = w.observer.Post(ctx, "/v1/chains/"+name+"/run", struct{}{})
		}
		return err
	})
}

// runToGreen resumes a run in which a commit's error has failed a step.
func (w *world) runToGreen(name string) {
	for w.begin(name); ; w.post("/v1/runs/"+name+"/resume", nil, "is green") {
		w.awaitEnd(name)
		run := get[chain.Run](w, "/v1/runs/"+name)
		if run.Status == chain.Green {
			return
		} else if failed := run.Failed(); len(failed) == 0 || !strings.Contains(failed[0].Message, errFault.Error()) {
			described, _ := json.Marshal(run) // it was decoded from JSON
			w.Fatalf("a run has failed for no reason: %s", described)
		}
	}
}

func (c *chains) tick() {
	c.push("ticks", `{"id": 1}`)
	c.closes++
}

func (c *chains) raise() {
	before := c.awaitEnd("called")
	c.post("/v1/chains/called/disable", nil)
	c.post("/v1/events/call", nil)
	c.must(model.Differ("the runs of a chain that is disabled", c.awaitEnd("called"), before))
	c.post("/v1/chains/called/enable", nil)
	c.post("/v1/events/call", nil)
	c.must(model.Differ("that the event has started a run", c.awaitEnd("called") > before, true))
}

func (c *chains) keepSchedule() {
	before := c.awaitEnd("called")
	c.schedule = `schedule: "@every 1s",`
	c.define()
	c.apply()
	c.await("the schedule has started a run", func() error {
		runs, _ := c.ended("called") // on a busy machine one is always running
		return model.Differ("that there is another", runs > before, true)
	})
	c.schedule = ""
	c.define()
	c.apply()
}

func (c *chains) skip() {
	c.begin("doomed")
	c.awaitEnd("doomed")
	c.failed = true
	c.compare()
	c.post("/v1/runs/doomed/resume", nil)
	c.awaitEnd("doomed")
	c.post("/v1/runs/doomed/skip", api.Skip{Step: "1"}, "is green")
	c.awaitEnd("doomed")
	c.failed = false
}

func (c *chains) cancel() {
	before := c.awaitEnd("stuck")
	c.begin("outer")
	c.await("the nested run is running", func() error {
		run, err := look[chain.Run](c.world, "/v1/runs/outer")
		if err == nil && run.Status == chain.Red {
			_, err = c.observer.Post(c.life, "/v1/runs/outer/resume", struct{}{})
		}
		nested, unknown := look[chain.Run](c.world, "/v1/runs/stuck")
		return cmp.Or(err, unknown, model.Differ("the runs", [2]chain.Status{run.Status, nested.Status}, [2]chain.Status{chain.Running, chain.Running}))
	})
	c.post("/v1/runs/outer/cancel", nil, "has ended already")
	c.awaitEnd("outer")
	c.must(model.Differ("the nested runs", c.awaitEnd("stuck"), before+1))
}
