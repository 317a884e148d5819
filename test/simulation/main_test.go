// Package simulation has an operator work on whole projects while an adversary does harm, and compares the outcome
// with a model.
//
// A project is made of parts. Each has some objects, a model of what they should hold, and the acts that senders and
// operators do to them. After each act the project has to reach the model by itself. One adversary fails each commit in
// turn (faults_test.go), and the other kills the real binary at random moments (kills_test.go).
//
// The seed decides all records and acts. Which goroutine gets to a commit first it cannot decide.
package simulation

import (
	"flag"
	"log/slog"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"freshet/internal/warehouse/enginetest"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the records, the acts and the harm")
	deep     = flag.Bool("deep", false, "fail each commit in every manner, on each engine and within each act")
	binary   = flag.String("binary", "", "the freshet to kill")
	kills    = flag.Int("kills", 1000, "how often at least, on both engines together")
	patience = flag.Duration("patience", time.Minute, "how long a project may take to catch up")
	logs     = flag.Bool("logs", false, "show the whole story, and Freshet's log")
)

func TestMain(m *testing.M) {
	if flag.Parse(); !*logs {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
	debug.SetGCPercent(400) // each start makes much garbage
	enginetest.Main(m)
}

// scene is the parts of one project.
type scene []func(*world) part

// scenes are small, because a project is opened again after each crash.
var scenes = map[string]scene{
	"postings": {newPostings, newPruning},
	"nights":   {newNights, newPruning},
	"bulk":     {newBulk},
	"chains":   {newChains, newAccess},
	"changes":  {newChanges},
	"mirror":   {newMirror},
	"extracts": {newPolled, newQueue},
}

var engines = map[string]func(*testing.T) enginetest.Site{
	"duckdb":   func(t *testing.T) enginetest.Site { return enginetest.Embedded(t) },
	"postgres": func(t *testing.T) enginetest.Site { return enginetest.Postgres(t) },
}

// playAll plays scenes on both engines, and reports whether all have come to their end. They run all at once whatever
// -parallel says, since they wait for back-offs much of the time.
func playAll(t *testing.T, scenes map[string]scene, play func(t *testing.T, site enginetest.Site, s scene)) (whole bool) {
	var playing sync.WaitGroup
	ended := make(chan bool, len(engines)*len(scenes))
	for engine, newSite := range engines {
		for name, s := range scenes {
			playing.Go(func() {
				t.Run(name+"-"+engine, func(t *testing.T) {
					play(t, newSite(t), s)
					ended <- true
				})
			})
		}
	}
	playing.Wait()
	return len(ended) == cap(ended)
}
