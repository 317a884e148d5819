package conformance

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"freshet/internal/alert"
	"freshet/internal/api"
)

// wantAlerts compares the alerts that have arrived since it was last asked.
func (w *world) wantAlerts(hook *receiver, want string) {
	w.Helper()
	w.must(w.app.Finish(w.ctx))
	var got []string
	for len(hook.bodies) > 0 {
		body := <-hook.bodies
		var m struct{ Alert, State, Subject string }
		w.must(json.Unmarshal([]byte(body), &m))
		if got = append(got, m.Alert+" "+m.Subject+" "+m.State); strings.Contains(body, "private") {
			w.Errorf("an alert has a record's value: %s", body)
		}
	}
	w.equal("the alerts", strings.Join(got, "; "), want)
}

func (w *world) alertTo(lag string) *receiver {
	w.Helper()
	hook := newReceiver(w.T)
	w.apply("sources:", "alerts: {webhook: '"+hook.URL+"', lag: "+lag+"}\nsources:")
	return hook
}

func TestRedRequestsAndStackedRecordsAlertOnce(t *testing.T) {
	each(t, simple("", "", "errors: {max: 1}"), func(w *world) {
		hook := w.alertTo("1h")
		w.push("src", "id=1 v=private")
		w.wantAlerts(hook, "stacked transfer/t firing")
		w.push("src", "id=2 v=private")
		w.wantAlerts(hook, "red transfer/t firing")
		w.reopen()
		w.wantAlerts(hook, "")

		hook.status.Store(http.StatusBadGateway)
		w.discard("t", 2)
		w.release("t-t-1")
		w.wantAlerts(hook, "")
		w.discard("t", 1)
		w.wantAlerts(hook, "")
		w.reopen()
		backlog := get[api.Status](w, "/v1/status").Undelivered
		w.equal("the backlog", *backlog, alert.Backlog{Messages: 2, Cause: "the webhook answers 502 Bad Gateway"})
		hook.status.Store(http.StatusOK)
		w.reopen()
		w.wantAlerts(hook, "red transfer/t resolved; stacked transfer/t resolved")
	})
}

func TestAFailedDeliveryDoesNotNameTheHost(t *testing.T) {
	hook := newReceiver(t)
	hook.Close()
	if err := alert.Post(t.Context(), hook.URL, nil, ""); err == nil || !strings.Contains(err.Error(), "dial tcp HOST:") {
		t.Errorf("the error is %v", err)
	}
}

func TestLagAlertsAreQuietWhileAChainHasStoppedTheSource(t *testing.T) {
	each(t, simple("", "", "")+"\nchains: {stop: {steps: [{stop_realtime: [src]}]}}", func(w *world) {
		hook := w.alertTo("1ms")
		w.wantChain("stop", "green")
		w.push("src", "id=1")
		w.wantAlerts(hook, "")
		w.realtime(true)
		w.realtime(false)
		w.push("src", "id=2")
		w.wantAlerts(hook, "lag transfer/t firing")
		w.realtime(true)
		w.wantAlerts(hook, "lag transfer/t resolved")
	})
}
