package conformance

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// fromManual gives a project from the page on moving to real time.
func fromManual(t *testing.T, number int) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/to-real-time.md")
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)[number][1]
}

func TestASecondSourceBesideTheNightlyLoad(t *testing.T) {
	each(t, fromManual(t, 0), func(w *world) {
		const view = "select id, amount, _store from orders"
		w.file("inbox/1.csv", "id,amount,changed_at\n1,10,2027-01-01 09:00:00\n2,20,2027-01-01 10:00:00\n")
		w.wantChain("nightly", "green")
		w.push("live", `{"id": 2, "amount": 21, "changed_at": "2027-01-02 09:00:00"}; {"id": 3, "amount": 30, "changed_at": "2027-01-02 10:00:00"}`)
		w.wantQuery(view, "1 10.00 loaded_orders; 2 21.00 live_orders; 3 30.00 live_orders")

		// The evening's file is written before order 3 changes again, and order 4 is placed.
		w.file("inbox/2.csv", "id,amount,changed_at\n2,21,2027-01-02 09:00:00\n3,30,2027-01-02 10:00:00\n")
		w.push("live", `{"id": 3, "amount": 31, "changed_at": "2027-01-02 21:00:00"}; {"id": 4, "amount": 40, "changed_at": "2027-01-02 21:30:00"}`)
		w.wantChain("nightly", "green")
		w.wantQuery(view, "1 10.00 loaded_orders; 2 21.00 loaded_orders; 3 31.00 live_orders; 4 40.00 live_orders")
	})
}

func TestSwitchingASourceOverWithNoGapAndNoRepeat(t *testing.T) {
	each(t, fromManual(t, 1), func(w *world) {
		const total = "select amount from balances"
		w.push("postings", "account=1 amount=1")
		w.wantChain("nightly", "green")
		w.requests("postings", "account=1 amount=10")
		w.push("postings", "account=1 amount=100") // in a request that is open
		w.wantQuery(total, "1.00")

		w.rewrite("    type: standard\n", "")
		w.wantRefusal("/v1/apply", nil, "runs in real time")
		flow, _, _ := strings.Cut(w.project, "chains:")
		w.write(flow)
		w.apply()
		w.wantQuery(total, "111.00")
		w.push("postings", "account=1 amount=1000")
		w.wantQuery(total, "1111.00")

		w.write(fromManual(t, 1))
		w.apply()
		w.push("postings", "account=1 amount=10000")
		w.wantQuery(total, "1111.00")
		w.wantChain("nightly", "green")
		w.wantQuery(total, "11111.00")
	})
}
