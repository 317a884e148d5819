package conformance

import (
	"strings"
	"testing"

	"freshet/internal/api"
)

func TestSimulate(t *testing.T) {
	each(t, simple("", "", "filter: id < 9, rules: {v: v * 2, s: null}, checks: {positive: v > 0}"), func(w *world) {
		steps := func(trial api.Trial) (string, api.Simulation) {
			simulation := post[api.Simulation](w, "/v1/transfers/t/simulate", trial)
			var shown []string
			for _, step := range simulation.Steps {
				shown = append(shown, step.Step+": "+strings.Join(lines(step.Table), "; "))
			}
			return strings.Join(shown, "\n"), simulation
		}
		w.push("src", "id=1 v=1")
		w.pause()
		w.stage("src", "id=1 v=2; id=9 v=1; id=2 v=-1")
		got, simulation := steps(api.Trial{})
		w.equal("the steps", got, `extract: 2 after 1 2 null; 3 after 9 1 null; 4 after 2 -1 null
filter: 2 after 1 2 null; 4 after 2 -1 null
rules: 2 after 1 4; 4 after 2 -2
checks: 2 after 1 4
activate: before 1 2; after 1 4`)
		w.equal("the counts", simulation.Counts, counts{Records: 3, Applied: 1, Filtered: 1, Failed: 1})
		w.equal("the stack", sorted(lines(simulation.Stacked.Table)), `4 failed check "positive" fails: v = -2`)
		w.wantLog("dst", "v", "new 2")
		w.wantStack("t", "")
		w.wantCounts("t", counts{Records: 1, Applied: 1})

		w.resume()
		got, _ = steps(api.Trial{Request: "s-src-1", Where: "v = 1", Until: "filter"})
		w.equal("a past request", got, "extract: 1 after 1 1 null; 3 after 9 1 null\nfilter: 1 after 1 1 null")
		w.wantLog("dst", "v", "new 2 | before 2; after 4")
	})
}

func TestSimulateFromAStore(t *testing.T) {
	each(t, layered, func(w *world) {
		w.push("src", "id=1 g=a v=1")
		simulation := post[api.Simulation](w, "/v1/transfers/groups/simulate", api.Trial{})
		w.equal("the rules' rows", sorted(lines(simulation.Steps[2].Table)), "2 new a null 1 1 1 1")
		w.wantQuery("select g, n, total from groups", "a 1 1")
	})
}
