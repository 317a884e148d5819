package transfer

import (
	"context"

	"freshet/internal/control"
	"freshet/internal/errorstack"
)

// Counts say what became of a request's records. All but Warnings add up to Records.
type Counts struct {
	Records    int64 `json:"records"`
	Applied    int64 `json:"applied"`
	Filtered   int64 `json:"filtered" doc:"Turned down by the filter, or older than their row's version"`
	Failed     int64 `json:"failed" doc:"On the error stack, with a reason"`
	Held       int64 `json:"held" doc:"On the error stack, behind a failed record of their group"`
	Waiting    int64 `json:"waiting" doc:"Waiting for their request to be released or activated"`
	Superseded int64 `json:"superseded"`
	Discarded  int64 `json:"discarded" doc:"Discarded from the error stack, or erased before they took effect"`
	Retried    int64 `json:"retried" doc:"Taken off the error stack by a retry request, which counts them further"`
	Undone     int64 `json:"undone"`
	Fetched    int64 `json:"fetched" doc:"Marked as fetched, and not transferred"`
	Warnings   int64 `json:"warnings" doc:"Records that missed a check that only warns"`
}

var countColumns = []string{
	"records", "applied", "filtered", "failed", "held", "waiting", "superseded", "discarded", "retried", "undone", "fetched", "warnings",
}

// each has the counts in the order of countColumns.
func (c *Counts) each() []*int64 {
	return []*int64{
		&c.Records, &c.Applied, &c.Filtered, &c.Failed, &c.Held, &c.Waiting, &c.Superseded, &c.Discarded, &c.Retried,
		&c.Undone, &c.Fetched, &c.Warnings,
	}
}

// Add adds other counts to these.
func (c *Counts) Add(other Counts) {
	for i, count := range other.each() {
		*c.each()[i] += *count
	}
}

func (c *Counts) in(state errorstack.State) *int64 {
	return map[errorstack.State]*int64{
		errorstack.Failed: &c.Failed, errorstack.Held: &c.Held, errorstack.Waiting: &c.Waiting,
		errorstack.Retried: &c.Retried, errorstack.Superseded: &c.Superseded, errorstack.Discarded: &c.Discarded,
	}[state]
}

// deduct takes records from the first of some counts, and from the next if that has too few.
func deduct(records int64, counts ...*int64) {
	for _, count := range counts {
		part := min(records, *count)
		*count, records = *count-part, records-part
	}
}

// Totals adds up the counts of each transfer's requests, so that they have each record as often as it was taken.
func Totals(ctx context.Context, from control.Reader) (map[int]Counts, error) {
	type total struct {
		transfer int
		replayed int64
		Counts
	}
	query := "select transfer, cast(coalesce(sum(records) filter (where kind = 'replay'), 0) as bigint)"
	for _, column := range countColumns {
		query += ", cast(sum(" + column + ") as bigint)"
	}
	query += " from freshet.requests where kind <> 'retry' group by transfer"
	totals, err := control.Collect(ctx, control.Select(from, query), func(t *total) []any {
		targets := []any{&t.transfer, &t.replayed}
		for _, count := range t.each() {
			targets = append(targets, count)
		}
		return targets
	})
	byID := map[int]Counts{}
	for _, t := range totals {
		t.Records -= t.replayed
		deduct(t.replayed, &t.Applied, &t.Filtered, &t.Retried, &t.Undone)
		byID[t.transfer] = t.Counts
	}
	return byID, err
}
