package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

func TestMetricsSayWhatStatusSays(t *testing.T) {
	p := embedded(t, bookings+"chains: {nightly: {steps: [{assert: 1 = 2}]}}")
	s := p.serve()
	s.push(records(1, 3) + `{"id": 1, "amount": "x"}` + records(1, 1))
	s.call(http.MethodGet, "/v1/stores/bookings/feed?subscriber=crm", "")
	s.call(http.MethodPost, pushPath, "", "Authorization", "")
	p.run(1, "chain", "run", "nightly")
	scraped := s.call(http.MethodGet, "/metrics", "").body
	contains(t, scraped, `freshet_source_records_total{source="web"} 5`, `freshet_source_invalid_records_total{source="web"} 1`,
		`freshet_transfer_stacked_records{state="failed",transfer="web"} 1`, `freshet_transfer_stacked_records{state="held",transfer="web"} 1`,
		`freshet_transfer_state{state="current",transfer="web"} 1`, `freshet_transfer_problem{transfer="web"} 1`,
		`freshet_transfer_lag_seconds{transfer="web"} 0`, `freshet_store_rows{store="bookings"} 3`,
		`freshet_store_fresh_as_of_timestamp_seconds{store="bookings"} `, `freshet_chain_last_run{chain="nightly",status="red"} 1`,
		`freshet_subscriber_due_records{store="bookings",subscriber="crm"} 3`, "process_resident_memory_bytes",
		`freshet_http_request_duration_seconds_count{code="200",route="POST /v1/sources/{name}/records"} 1`,
		`freshet_http_request_duration_seconds_count{code="401",route="POST /v1/sources/{name}/records"} 1`)
	flaws, err := promlint.New(strings.NewReader(scraped)).Lint()
	if err != nil || len(flaws) > 0 {
		t.Errorf("Prometheus finds %v, %v", flaws, err)
	}
}

func TestTheLogIsJSONAndHasEveryCallAtDebug(t *testing.T) {
	p := embedded(t, bookings)
	contains(t, p.run(2, "serve", "--log-format", "xml"), "text or json")
	started := p.launch(append(serveArgs, "--log-level", "debug")...)
	_, err := started.ready()
	must(t, err)
	p.run(0, "query", "select 'a value'")
	(&server{process: started, t: t}).stop()
	for line := range strings.Lines(started.log.String()) {
		equal(t, line, json.Valid([]byte(line)) && !strings.Contains(line, "a value") && !strings.Contains(line, "code="), true)
	}
	contains(t, started.log.String(), "the server has started", `"level":"DEBUG","msg":"a call has ended","method":"POST","path":"/v1/query"`)
}

func TestTheShellCompletesNames(t *testing.T) {
	p := embedded(t, bookings+"chains: {nightly: {steps: [{assert: 1 = 1}]}}")
	complete := func() {
		for line, want := range map[string]string{
			"load ": "web\n:4", "load web ": ":0", "erase ": "bookings\n:4", "errors list ": "web\n:4", "chain run ": "nightly\n:4",
			"show ": "bookings\nweb\n:4", "transfer ": "web\n:4", "token create a --store ": "bookings\n:4", "erase bookings ": ":4",
			"errors list web --state ": "failed\nheld\n:4",
		} {
			got, _, _ := strings.Cut(p.run(0, strings.Split("__complete "+line, " ")...), "\nCompletion ended")
			equal(t, line, got, want)
		}
	}
	complete()
	_, err := os.Stat(p.dataFile(""))
	equal(t, "completion has left the data alone", os.IsNotExist(err), true)
	p.serve()
	complete()
	contains(t, p.run(0, "completion", "bash"), "__complete")
}
