package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/daemon"
)

func travelAgency(t *testing.T) string {
	t.Helper()
	example, err := os.ReadFile("../../examples/travel-agency/freshet.yaml")
	must(t, err)
	// The schedule would add a run to a test that is running at that hour.
	return strings.Replace(string(example), `schedule: "0 22 * * *"`, "", 1)
}

// file is dated back, so that no load waits for its writer to go on.
func (p *project) file(name, content string) {
	p.t.Helper()
	path, longAgo := filepath.Join(p.Dir, name), time.Now().Add(-time.Hour)
	must(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(p.t, os.WriteFile(path, []byte(content), 0o600))
	must(p.t, os.Chtimes(path, longAgo, longAgo))
}

// chainRun gives the newest run of nightly.
func (s *server) chainRun(wait string) chain.Run {
	s.t.Helper()
	return into[chain.Run](s.t, s.call(http.MethodGet, "/v1/runs/nightly?wait="+wait, ""))
}

// The bookings of an evening overlap, so the rows tell in which order they arrived: 0 to 1999 by web before the chain,
// 1000 to 3999 in the file, and 3000 to 4999 by web while it runs.
func eveningsBookings(evening, first, end int, layout string) string {
	var text strings.Builder
	for id := first; id < end; id++ {
		fmt.Fprintf(&text, layout+"\n", id, id%3, evening)
	}
	return text.String()
}

const (
	bookedBefore = `{"id": %d, "agency": "A%d", "travellers": %d, "amount": 1, "currency": "EUR"}`
	bookedInFile = `%d;A%d;Oslo;%d;10,00`
	bookedDuring = `{"id": %d, "agency": "A%d", "travellers": %d, "amount": 100, "currency": "EUR"}`
)

func TestTheNightlyChainIsKilledDuringEachStep(t *testing.T) {
	onEachEngine(t, travelAgency(t), func(t *testing.T, p *project) {
		s := p.serve()
		s.call(http.MethodPost, "/v1/sources/fx/records?wait=active", `{"currency": "EUR", "rate": 1}`)
		// A kill that comes too late for its step is tried again on the next evening.
		evening := 1
		for victim := 0; victim < 5 && !t.Failed(); evening++ {
			if evening > 25 {
				t.Fatal("no kill has hit step", victim+1)
			}
			p.file(fmt.Sprintf("inbox/%02d.csv", evening), "id;agency;destination;travellers;amount\n"+eveningsBookings(evening, 1000, 4000, bookedInFile))
			s.call(http.MethodPost, pushPath, eveningsBookings(evening, 0, 2000, bookedBefore))
			s.call(http.MethodPost, "/v1/chains/nightly/run", "")
			pushed := false
			follow := func(until int) {
				for run := s.chainRun("0s"); !t.Failed() && run.Steps[until].Status == chain.Pending; run = s.chainRun("0s") {
					if !pushed && run.Steps[0].Status == chain.Green && until != 1 {
						pushed = s.call(http.MethodPost, pushPath, eveningsBookings(evening, 3000, 5000, bookedDuring)).status == http.StatusOK
					}
				}
			}
			follow(victim)
			s.kill()
			var killed chain.Run
			must(t, json.Unmarshal([]byte(p.run(0, "chain", "show", "nightly", "--json")), &killed))
			if killed.Steps[victim].Status == chain.Running {
				victim++
			}

			s = p.serve()
			if follow(4); !pushed {
				s.push(eveningsBookings(evening, 3000, 5000, bookedDuring))
			}
			run := s.chainRun("2m")
			equal(t, "the run", run.ID+" "+string(run.Status), fmt.Sprint("c-nightly-", evening, " green"))
			s.push("")
			s.expect("select min(id), max(id), count(*), amount_eur, travellers from bookings group by 4, 5 order by 1",
				fmt.Sprintf(`[[0,999,1000,"1.00",%d],[1000,2999,2000,"10.00",%[1]d],[3000,4999,2000,"100.00",%[1]d]]`, evening))
			s.expect("select agency, bookings, amount_eur from revenue order by 1", `[["A0",1667,"73694.00"],["A1",1667,"73703.00"],["A2",1666,"73603.00"]]`)
		}
		status := into[api.Status](t, s.call(http.MethodGet, "/v1/status", ""))
		loads := status.Transfers[slices.IndexFunc(status.Transfers, func(t daemon.TransferStatus) bool { return t.Name == "agencies" })]
		equal(t, "the records from files", loads.Applied, int64(3000*(evening-1)))
	})
}

func TestABadEveningFileTurnsTheChainRedAndLeavesRealTimeRunning(t *testing.T) {
	onEachEngine(t, travelAgency(t)+"alerts: {webhook: '${ALERTS}'}", func(t *testing.T, p *project) {
		alerts := make(chan string, 100)
		hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var m struct{ Alert, State string }
			_ = json.NewDecoder(r.Body).Decode(&m) // what is unreadable fails the comparison
			alerts <- m.Alert + " " + m.State
		}))
		defer hook.Close()
		wantAlerts := func(want string) {
			t.Helper()
			got := []string{<-alerts, <-alerts, <-alerts}
			equal(t, "the alerts", strings.Join(slices.Sorted(slices.Values(got)), "; "), want)
		}
		p.env = append(p.env, "ALERTS="+hook.URL)
		s := p.serve()
		s.call(http.MethodPost, "/v1/sources/fx/records?wait=active", `{"currency": "EUR", "rate": 1}`)
		p.file("inbox/1.csv", "id;agency;destination;travellers;amount\n1;A;Oslo;1;10,50\n2;A;Oslo;1;on request\n")
		contains(t, p.run(1, "chain", "run", "nightly"), "t-agencies-1 is red", "freshet chain resume c-nightly-1")
		wantAlerts("chain_failed firing; red firing; stacked firing")
		s.push(fmt.Sprintf(bookedBefore, 3, 0, 1))
		s.expect("select id from bookings", "[[3]]")
		contains(t, p.run(0, "status"), "chain nightly: run c-nightly-1 has failed at step transfer-agencies", "freshet errors list agencies")

		p.run(0, "errors", "edit", "agencies", "2", "amount=20")
		p.run(0, "request", "release", "t-agencies-1")
		p.run(0, "chain", "resume", "c-nightly-1")
		wantAlerts("chain_failed resolved; red resolved; stacked resolved")
		s.expect("select agency, amount_eur from revenue order by 1", `[["A","30.50"],["A0","1.00"]]`)
		s.stop()
		equal(t, "further alerts", len(alerts), 0)
	})
}

func TestAServerKeepsSchedulesAndRepeatsAnInterruptedCommand(t *testing.T) {
	p := embedded(t, `
chains:
  nightly:
    schedule: "@every 1s"
    steps:
      - command: [sh, -c, "echo first $FRESHET_RUN >> log"]
      - command: [sh, -c, "echo second $FRESHET_RUN >> log; echo > begun; test -e done || exec sleep 600"]
`)
	must(t, syscall.Mkfifo(filepath.Join(p.Dir, "begun"), 0o600))
	s := p.serve()
	p.read("begun")
	p.run(0, "chain", "disable", "nightly")
	s.stop()
	contains(t, p.run(0, "status"), "run c-nightly-1 has been interrupted")
	p.file("done", "")
	s = p.serve()
	p.read("begun")
	equal(t, "the run", into[chain.Run](t, s.call(http.MethodGet, "/v1/runs/c-nightly-1?wait=1m", "")).Status, chain.Green)
	equal(t, "the commands", strings.Join(strings.Split(p.read("log"), "\n")[:3], "; "), "first c-nightly-1; second c-nightly-1; second c-nightly-1")
}

func TestAStepThatCallsFreshetNeedsAServer(t *testing.T) {
	p := embedded(t, "")
	p.write(fmt.Sprintf("chains: {c: {steps: [{command: [%q, chain, list]}]}}", p.command().Path))
	contains(t, p.run(1, "chain", "run", "c"), "a step of its chain can call freshet only if")
	p.serve()
	p.run(0, "chain", "resume", "c")
}
