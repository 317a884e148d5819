package conformance

import (
	"fmt"
	"strings"

	"freshet/internal/daemon"
	"freshet/internal/sqltext"
	"freshet/internal/store"
)

func (w *world) checkInvariants() {
	w.Helper()
	status := w.status()
	for _, one := range status.Transfers {
		w.checkAccounts(one, status.Sources)
	}
	for i, s := range w.app.Transfers().Plan.Stores {
		w.checkLog(s, status.Stores[i].Rows)
	}
}

// checkAccounts makes sure that no record has vanished.
func (w *world) checkAccounts(status daemon.TransferStatus, sources []daemon.SourceStatus) {
	w.Helper()
	t, err := w.app.Transfers().Plan.Transfer(status.Name)
	w.must(err)
	requests, err := w.app.Transfers().Requests(w.ctx, t, 0, 100_000)
	w.must(err)
	for _, r := range requests {
		var sum int64
		for _, part := range []int64{r.Applied, r.Filtered, r.Failed, r.Held, r.Waiting, r.Superseded, r.Discarded, r.Retried, r.Undone, r.Fetched} {
			if sum += part; part < 0 {
				w.Errorf("request %s has a negative count: %+v", r.ID, r.Counts)
			}
		}
		w.equal(fmt.Sprintf("the sum of %+v in %s", r.Counts, r.ID), sum, r.Records)
	}
	inState := map[string]int64{}
	for _, entry := range w.entries(status.Name) {
		inState[entry.State]++
	}
	w.equal("failed and held entries of "+status.Name, [2]int64{inState["failed"], inState["held"]}, [2]int64{status.Failed, status.Held})
	for _, source := range sources {
		pruned, err := w.app.Transfers().Staging.Pruned(w.ctx, source.Name)
		w.must(err)
		if deliveredOnce := status.Undone == 0 && !t.Spec.Full && pruned == 0; source.Name == status.From && deliveredOnce {
			w.equal("records taken and due in "+status.Name, status.Records+status.Due, source.Records)
		}
	}
}

// checkLog replays the change log, and compares it and the history with the current rows.
func (w *world) checkLog(s *store.Store, count int64) {
	w.Helper()
	name, fields := sqltext.Name(s.Name), make([]string, len(s.Fields))
	for i, field := range s.Fields {
		fields[i] = sqltext.Name(field.Name)
	}
	columns := strings.Join(fields, ", ")
	current := lines(w.query("select * from " + name).Table)
	w.equal("the number of rows in "+name, int64(len(current)), count)

	copies, versions := map[string]int{}, 0
	for _, line := range lines(w.query("select _sign, " + columns + " from changes." + name + " order by _seq, _sign").Table) {
		if sign, row, _ := strings.Cut(line, " "); sign == "1" {
			copies[row]++
			versions++
		} else if copies[row]--; copies[row] < 0 {
			w.Errorf("the change log of %s takes back %q, which it never had", name, row)
		}
	}
	var replayed, open []string
	for row, n := range copies {
		for range n {
			replayed = append(replayed, row)
		}
	}
	w.equal("the replayed change log of "+name, sorted(replayed), sorted(current))

	history := lines(w.query("select _to >= _from, " + columns + " from history." + name).Table)
	for _, line := range history {
		if ended, row, _ := strings.Cut(line, " "); ended == "null" {
			open = append(open, row)
		} else if ended != "true" {
			w.Errorf("version %q of %s ends before it begins", row, name)
		}
	}
	w.equal("the open versions of "+name, sorted(open), sorted(current))
	w.equal("the number of versions of "+name, len(history), versions)
}
