package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"freshet/test/model"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random history")
	histories = flag.Uint64("histories", 1, "the number of random histories for each shape of project")
)

// cutting gives the chances that a push ends after a record, and that an activation ends after a push.
type cutting struct{ push, activation float64 }

// TestRandomHistories compares Freshet with the model. Each history is run several times, cut in different ways.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for name, s := range model.Shapes {
		t.Run(name, func(t *testing.T) {
			each(t, s.Project(), func(w *world) {
				m := model.New(s)
				for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
					for _, cut := range []cutting{{0, 0}, {0.4, 0.4}} {
						(&history{world: w, Model: m, seed: seed, cutting: cut, flawed: map[int64][]string{}}).run()
					}
				}
			})
		})
	}
}

type history struct {
	*world
	*model.Model
	cutting
	seed   uint64
	story  []string
	flawed map[int64][]string // by record: the fields to edit

}

func (h *history) run() {
	const shortestRound = 14
	rounds := 2
	if testing.Short() {
		rounds = 1
	}
	random, cuts := rand.New(rand.NewPCG(h.seed, 0)), rand.New(rand.NewPCG(h.seed, 1))
	for range rounds {
		var units [][]model.Record
		for range shortestRound + random.IntN(shortestRound) {
			units = append(units, h.Unit(random))
		}
		h.send(cuts, units)
		for mends := random.IntN(4); mends > 0 && len(h.Stack) > 0; mends-- {
			h.mend(random)
		}
		for undos := random.IntN(3); undos > 0 && len(h.Requests()) > 0; undos-- {
			h.undo(random)
		}
	}
	// This leaves all empty for the next history.
	if len(h.Stack) > 0 {
		h.drop(h.Stack...)
	}
	h.send(cuts, model.Deletes())
}

func (h *history) send(cuts *rand.Rand, units [][]model.Record) {
	var pushes, records []string
	for i, unit := range units {
		for j, r := range unit {
			if records = append(records, r.String()); h.Siblings {
				h.flawed[h.Taken+1+int64(j)] = r.Mend()
			}
		}
		h.Receive(unit)
		last := i == len(units)-1
		if !last && !model.EndsPush(unit) && cuts.Float64() >= h.cutting.push {
			continue
		}
		pushes, records = append(pushes, strings.Join(records, "; ")), nil
		if last || cuts.Float64() < h.activation {
			h.pushTogether("src", pushes...)
			h.story, pushes = append(h.story, fmt.Sprintf("up to record %d: %s", h.Taken, strings.Join(pushes, " / "))), nil
			if last || cuts.Float64() < 0.5 {
				h.Label(h.closeRequest("src"))
			}
		}
	}
	if h.Siblings {
		h.mendSiblings(cuts)
	}
	h.compare()
}

func (h *history) mendSiblings(random *rand.Rand) {
	for _, name := range model.Pick(random, []string{"t", "sibling"}, []string{"sibling", "t"}) {
		entries := h.entries(name)
		for _, entry := range entries {
			for _, field := range h.flawed[entry.ID] {
				h.edit(name, entry.ID, field, model.Mended)
			}
		}
		h.story = append(h.story, fmt.Sprint("mend and retry ", name, ": ", states(entries)))
		h.retry(name)
	}
}

func (h *history) mend(random *rand.Rand) {
	chosen := h.Stacked(random)
	if random.IntN(3) == 0 {
		h.drop(chosen)
		return
	}
	for _, field := range chosen.Mend() {
		h.edit("t", chosen.Number, field, model.Mended)
	}
	h.story = append(h.story, fmt.Sprint("edit and retry ", chosen.Number, ": ", chosen))
	if random.IntN(2) == 0 {
		h.retry("t", chosen.Number)
	} else {
		h.retry("t")
	}
	h.Retry()
	h.compare()
}

func (h *history) drop(records ...model.Record) {
	var ids []int64
	for _, r := range records {
		ids = append(ids, r.Number)
	}
	h.story = append(h.story, fmt.Sprint("discard ", ids))
	h.discard("t", ids...)
	h.Discard(ids...)
	h.compare()
}

// undo withdraws a request, after which the model starts again and never sees it. At times the store is rebuilt first,
// which has to change nothing.
func (h *history) undo(random *rand.Rand) {
	if random.IntN(4) == 0 {
		h.story = append(h.story, "rebuild")
		h.equal("what a rebuild changes", changes(h.rebuild("dst")), "dst +0 ~0 -0")
	}
	chosen := model.Pick(random, h.Requests()...)
	h.story = append(h.story, "undo "+chosen)
	h.world.undo(chosen)
	h.Withdraw(chosen)
	if h.Siblings { // entries that the request had superseded are back, and were never mended
		h.mendSiblings(random)
	}
	if h.Partial { // an entry may have failed for what it borrowed from the request
		h.retry("t")
	}
	h.compare()
}

func (h *history) compare() {
	h.wantQuery("select "+strings.Join(h.Columns(), ", ")+" from dst", h.Rows())
	h.wantStack("t", h.States())
	h.wantQuery(model.Groups, h.selected(model.GroupsAsked))
	if h.Failed() {
		h.Fatalf("-seed %d, cut by %+v:\n%s\n%+v", h.seed, h.cutting, strings.Join(h.story, "\n"), h.status().Transfers)
	}
}
