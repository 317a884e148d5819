package simulation

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"freshet/internal/warehouse/enginetest"
)

// excused has the points at which no commit has to be failed, with the reasons.
var excused = map[string]string{
	"plan.Plan.IsInstalled":      "it only reads",
	"trace.tracer.staged":        "it only reads",
	"transfer.Runner.Simulate":   "it always rolls back",
	"retention.Keeper.pruneSome": "it only holds the stores, while staging.Staging.Prune commits",
	"cdc.session.takeOver":       "it only makes sure that the server has not been replaced",
	"app.change.commit":          "it only numbers a plan that changes nothing in the warehouse",
	"chain.Scheduler.disown":     "it comes at a shutdown, and each crash shows what happens without it",
	"backup.Databases.begin#2":   "it takes a process that starts at the same moment as a restore",
	"auth.Tokens.redeem":         "it only uses up a link to the monitor, which the operator has no browser for",
}

// onOneEngine has the points that the other engine does not have.
var onOneEngine = map[string]bool{"control.scrubSQLite": true}

func TestEachCommitFailsInTurn(t *testing.T) {
	all, err := findPoints()
	if err != nil {
		t.Fatal(err)
	}
	played, shared := maps.Clone(scenes), &ledger{dealt: map[fault]bool{}}
	if *deep { // each of its faults takes a whole restore
		played["restoring"] = scene{newPushing, newRestoring}
	}
	whole := playAll(t, played, func(t *testing.T, site enginetest.Site, parts scene) {
		w := newWorld(t, site, parts)
		s := &saboteur{world: w, points: all, ledger: shared, chance: rand.New(rand.NewPCG(*seed, 1)), met: map[occasion]bool{}}
		w.play(s, func() bool { return false })
	})
	failed := map[string][]manner{}
	for f := range shared.dealt {
		failed[f.point] = append(failed[f.point], f.manner)
	}
	t.Logf("seed %d: %d commits failed, at %d of %d points", *seed, len(shared.dealt), len(failed), len(all))
	if whole {
		wantAllReached(t, slices.Sorted(maps.Values(all)), failed)
	}
}

func wantAllReached(t *testing.T, names []string, failed map[string][]manner) {
	for _, name := range names {
		missed := slices.DeleteFunc(slices.Clone(manners), func(m manner) bool { return slices.Contains(failed[name], m) })
		if len(missed) > 0 && excused[name] == "" && (*deep || !strings.HasPrefix(name, "backup.")) {
			t.Errorf("with -seed %d the commit in %s has not met %q; add an act that makes it change something, or excuse it", *seed, name, missed)
		}
	}
	for name := range excused {
		if !slices.Contains(names, name) {
			t.Errorf("%s is excused, and is no commit point", name)
		}
	}
}
