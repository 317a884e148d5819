package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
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
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			each(t, s.project(), func(w *world) {
				m := newModel(s, 0)
				for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
					for _, cut := range []cutting{{0, 0}, {0.4, 0.4}} {
						(&history{world: w, model: m, seed: seed, cutting: cut, flawed: map[int64][]string{}}).run()
					}
				}
			})
		})
	}
}

type history struct {
	*world
	*model
	cutting
	seed   uint64
	story  []string
	flawed map[int64][]string // by record: the fields to edit

	requests  []sourceRequest // that have not been undone
	unclosed  []sent
	discarded []int64
}

type sourceRequest struct {
	id      string
	records []sent
}

func (h *history) run() {
	const shortestRound = 14
	rounds := 2
	if testing.Short() {
		rounds = 1
	}
	random, cuts := rand.New(rand.NewPCG(h.seed, 0)), rand.New(rand.NewPCG(h.seed, 1))
	for range rounds {
		var units [][]sent
		for range shortestRound + random.IntN(shortestRound) {
			units = append(units, h.unit(random))
		}
		h.send(cuts, units)
		for mends := random.IntN(4); mends > 0 && len(h.stack) > 0; mends-- {
			h.mend(random)
		}
		for undos := random.IntN(3); undos > 0 && len(h.requests) > 0; undos-- {
			h.undo(random)
		}
	}
	// This leaves all empty for the next history.
	if len(h.stack) > 0 {
		h.drop(h.stack...)
	}
	var deletes [][]sent
	for id := range keys {
		deletes = append(deletes, []sent{{mode: "delete", values: values{"id": fmt.Sprint(id)}}})
	}
	h.send(cuts, deletes)
}

func (h *history) send(cuts *rand.Rand, units [][]sent) {
	var pushes, records []string
	for i, unit := range units {
		for j := range unit {
			h.taken++
			unit[j].number, records = h.taken, append(records, unit[j].String())
		}
		if h.siblings {
			h.mendInAdvance(unit)
		}
		h.take(unit)
		h.unclosed = append(h.unclosed, unit...)
		// A lone before image ends its push, or it would pair with the next record.
		last := i == len(units)-1
		if !last && unit[len(unit)-1].mode != "before" && cuts.Float64() >= h.cutting.push {
			continue
		}
		pushes, records = append(pushes, strings.Join(records, "; ")), nil
		if last || cuts.Float64() < h.activation {
			h.pushTogether("src", pushes...)
			h.story, pushes = append(h.story, fmt.Sprintf("up to record %d: %s", h.taken, strings.Join(pushes, " / "))), nil
			if last || cuts.Float64() < 0.5 {
				h.requests, h.unclosed = append(h.requests, sourceRequest{h.closeRequest("src"), h.unclosed}), nil
			}
		}
	}
	if h.siblings {
		h.mendSiblings(cuts)
	}
	h.compare()
}

func flaws(r sent) []string {
	return slices.DeleteFunc([]string{"v", "s"}, func(field string) bool {
		value, has := r.values[field]
		return has && value != unreadable && value != unlucky && value != noNumber || !has && r.removes()
	})
}

func (h *history) mendInAdvance(unit []sent) {
	for _, r := range unit {
		h.flawed[r.number] = flaws(r)
		for _, field := range flaws(r) {
			r.values[field] = "3"
		}
	}
}

func (h *history) mendSiblings(random *rand.Rand) {
	for _, name := range pick(random, []string{"t", "sibling"}, []string{"sibling", "t"}) {
		entries := h.entries(name)
		for _, entry := range entries {
			for _, field := range h.flawed[entry.ID] {
				h.edit(name, entry.ID, field, "3")
			}
		}
		h.story = append(h.story, fmt.Sprint("mend and retry ", name, ": ", states(entries)))
		h.world.retry(name)
	}
}

func (h *history) mend(random *rand.Rand) {
	chosen := h.stack[random.IntN(len(h.stack))]
	if random.IntN(3) > 0 {
		chosen = h.stack[max(slices.IndexFunc(h.stack, func(r sent) bool { return r.state == "failed" }), 0)]
	}
	if random.IntN(3) == 0 {
		h.drop(chosen)
		return
	}
	for _, field := range flaws(chosen) {
		chosen.values[field] = "3"
		h.edit("t", chosen.number, field, "3")
	}
	h.story = append(h.story, fmt.Sprint("edit and retry ", chosen.number, ": ", chosen))
	if random.IntN(2) == 0 {
		h.world.retry("t", chosen.number)
	} else {
		h.world.retry("t")
	}
	h.model.retry()
	h.compare()
}

func (h *history) drop(records ...sent) {
	var ids []int64
	for _, r := range records {
		ids = append(ids, r.number)
	}
	h.story = append(h.story, fmt.Sprint("discard ", ids))
	h.discard("t", ids...)
	h.discarded = append(h.discarded, ids...)
	h.stack = slices.DeleteFunc(h.stack, func(r sent) bool { return slices.Contains(ids, r.number) })
	h.model.retry()
	h.compare()
}

// undo withdraws a request, after which the model starts again and never sees it. At times the store is rebuilt first,
// which has to change nothing.
func (h *history) undo(random *rand.Rand) {
	if random.IntN(4) == 0 {
		h.story = append(h.story, "rebuild")
		h.equal("what a rebuild changes", changes(h.rebuild("dst")), "dst +0 ~0 -0")
	}
	chosen := random.IntN(len(h.requests))
	h.story = append(h.story, fmt.Sprint("undo ", h.requests[chosen].id, ", from record ", h.requests[chosen].records[0].number))
	h.world.undo(h.requests[chosen].id)
	h.requests = slices.Delete(h.requests, chosen, chosen+1)
	*h.model = *newModel(h.shape, h.taken)
	for _, request := range h.requests {
		h.take(slices.DeleteFunc(slices.Clone(request.records), func(r sent) bool { return slices.Contains(h.discarded, r.number) }))
	}
	if h.siblings { // entries that the request had superseded are back, and were never mended
		h.mendSiblings(random)
	}
	if h.partial { // an entry may have failed for what it borrowed from the request
		h.world.retry("t")
	}
	h.compare()
}

func (h *history) compare() {
	h.wantQuery("select "+strings.Join(h.columns(), ", ")+" from dst", h.current())
	h.wantStack("t", h.states())
	h.wantQuery("select g, members, total, low, high, x from groups",
		h.selected("select g, count(*), sum(v), min(v), max(n), sum(cast(v as double precision)) from dst group by g"))
	if h.Failed() {
		h.Fatalf("-seed %d, cut by %+v:\n%s\n%+v", h.seed, h.cutting, strings.Join(h.story, "\n"), h.status().Transfers)
	}
}
