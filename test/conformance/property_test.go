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
				m := &model{shape: s, rows: map[string]values{}, days: map[string]*[lastDay + 1]*sent{}}
				for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
					for _, cut := range []cutting{{0, 0}, {0.4, 0.4}} {
						(&history{world: w, model: m, seed: seed, cutting: cut}).run()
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
	seed  uint64
	story []string
}

func (h *history) run() {
	const longestRound = 24
	rounds := 3
	if testing.Short() {
		rounds = 1
	}
	random, cuts := rand.New(rand.NewPCG(h.seed, 0)), rand.New(rand.NewPCG(h.seed, 1))
	for range rounds {
		var units [][]sent
		for range 1 + random.IntN(longestRound) {
			units = append(units, h.unit(random))
		}
		h.send(cuts, units)
		for mends := random.IntN(4); mends > 0 && len(h.stack) > 0; mends-- {
			h.mend(random)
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
		h.take(unit)
		// A lone before image ends its push, or it would pair with the next record.
		last := i == len(units)-1
		if !last && unit[len(unit)-1].mode != "before" && cuts.Float64() >= h.cutting.push {
			continue
		}
		pushes, records = append(pushes, strings.Join(records, "; ")), nil
		if last || cuts.Float64() < h.activation {
			h.pushTogether("src", pushes...)
			h.story, pushes = append(h.story, fmt.Sprintf("up to record %d: %s", h.taken, strings.Join(pushes, " / "))), nil
		}
	}
	h.compare()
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
	for _, field := range []string{"v", "s"} {
		if value := chosen.values[field]; slices.Contains([]string{unreadable, unlucky, noNumber, ""}, value) && !(value == "" && chosen.removes()) {
			chosen.values[field] = "3"
			h.edit("t", chosen.number, field, "3")
		}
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
	h.stack = slices.DeleteFunc(h.stack, func(r sent) bool { return slices.Contains(ids, r.number) })
	h.model.retry()
	h.compare()
}

func (h *history) compare() {
	h.wantQuery("select "+strings.Join(h.columns(), ", ")+" from dst", h.current())
	h.wantStack("t", h.model.states())
	h.wantQuery("select g, members, total, low, high, x from groups",
		h.selected("select g, count(*), sum(v), min(v), max(n), sum(cast(v as double precision)) from dst group by g"))
	if h.Failed() {
		h.Fatalf("-seed %d, cut by %+v:\n%s\n%+v", h.seed, h.cutting, strings.Join(h.story, "\n"), h.status().Transfers)
	}
}
