package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
)

// RequestPrefix starts the id of every transfer request.
const RequestPrefix = "t-"

// Status is where a transfer's request stands.
type Status string

// The statuses.
const (
	Open  Status = "open"
	Green Status = "green"
	Red   Status = "red"
)

// The kinds of request.
const (
	realtimeKind = "realtime"
	retryKind    = "retry"
)

// Counts say what became of a request's records. All but Warnings add up to Records.
type Counts struct {
	Records    int64 `json:"records"`
	Applied    int64 `json:"applied"`
	Filtered   int64 `json:"filtered" doc:"Turned down by the filter, or older than their row's version"`
	Failed     int64 `json:"failed" doc:"On the error stack, with a reason"`
	Held       int64 `json:"held" doc:"On the error stack, behind a failed record of their group"`
	Waiting    int64 `json:"waiting" doc:"Valid, and waiting for their red request to be released"`
	Superseded int64 `json:"superseded"`
	Discarded  int64 `json:"discarded"`
	Retried    int64 `json:"retried" doc:"Taken off the error stack by a retry request, which counts them further"`
	Warnings   int64 `json:"warnings" doc:"Records that missed a check that only warns"`
}

var countColumns = []string{
	"records", "applied", "filtered", "failed", "held", "waiting", "superseded", "discarded", "retried", "warnings",
}

// each has the counts in the order of countColumns.
func (c *Counts) each() []*int64 {
	return []*int64{
		&c.Records, &c.Applied, &c.Filtered, &c.Failed, &c.Held, &c.Waiting, &c.Superseded, &c.Discarded, &c.Retried, &c.Warnings,
	}
}

func (c *Counts) add(other Counts) {
	for i, count := range other.each() {
		*c.each()[i] += *count
	}
}

func (c *Counts) in(state errorstack.State) *int64 {
	return map[errorstack.State]*int64{errorstack.Failed: &c.Failed, errorstack.Held: &c.Held, errorstack.Waiting: &c.Waiting}[state]
}

// Message is something that a request has to say about some of its records.
type Message struct {
	Text    string `json:"text"`
	Records int64  `json:"records"`
}

// Request is a run of a transfer's records with one status.
type Request struct {
	ID            string
	Kind          string
	Status        Status
	SourceRequest string // empty unless it follows a source in real time
	RulesVersion  int
	OpenedAt      time.Time
	ClosedAt      time.Time
	Messages      []Message
	Counts

	number, sourceRequest int64
	stored                []string // the row as it is in the table; nil if it is not there yet
}

// RequestID is what users call a transfer's request.
func RequestID(t *plan.Transfer, number int64) string {
	return fmt.Sprint(RequestPrefix, t.Name, "-", number)
}

func (r *Request) note(text string, records int64) {
	if i := slices.IndexFunc(r.Messages, func(m Message) bool { return m.Text == text }); i >= 0 {
		r.Messages[i].Records += records
	} else if records > 0 {
		r.Messages = append(r.Messages, Message{text, records})
	}
}

// stoppedAt starts the message of a request that turns red.
const stoppedAt = "stopped at record"

// stop turns the request red, and names the first of the records that have failed.
func (r *Request) stop(failed []errorstack.Candidate) {
	text := fmt.Sprintf("%s %d: %s", stoppedAt, failed[0].Record, failed[0].Fault.Reason)
	r.Messages = slices.DeleteFunc(r.Messages, func(m Message) bool { return m.Text == text })
	r.Status, r.Messages = Red, append(r.Messages, Message{text, int64(len(failed))})
}

// StoppedAt gives the message with which the request last turned red.
func (r *Request) StoppedAt() string {
	for _, message := range slices.Backward(r.Messages) {
		if strings.HasPrefix(message.Text, stoppedAt) {
			return message.Text
		}
	}
	return ""
}

// changing are the columns of a request that can change, in the order of Request.row.
var changing = append([]string{"status", "rules_version", "closed_at", "messages"}, countColumns...)

func (r *Request) row() []string {
	messages, _ := json.Marshal(r.Messages) // texts and numbers always encode
	closedAt := "null"
	if !r.ClosedAt.IsZero() {
		closedAt = fmt.Sprint(r.ClosedAt.UnixMicro())
	}
	values := []string{sqltext.String(string(r.Status)), fmt.Sprint(r.RulesVersion), closedAt, sqltext.String(string(messages))}
	for _, count := range r.each() {
		values = append(values, fmt.Sprint(*count))
	}
	return values
}

func (r *Request) save(ctx context.Context, tx control.Tx, t *plan.Transfer) error {
	values := r.row()
	statement := fmt.Sprintf("insert into freshet.requests (transfer, number, id, kind, source_request, opened_at, %s) "+
		"values (%d, %d, %s, '%s', %d, %d, %s)", strings.Join(changing, ", "),
		t.ID, r.number, sqltext.String(r.ID), r.Kind, r.sourceRequest, r.OpenedAt.UnixMicro(), strings.Join(values, ", "))
	if r.stored != nil {
		var assignments []string
		for i, was := range r.stored {
			if was != values[i] {
				assignments = append(assignments, changing[i]+" = "+values[i])
			}
		}
		if len(assignments) == 0 {
			return nil
		}
		statement = fmt.Sprintf("update freshet.requests set %s where transfer = %d and number = %d",
			strings.Join(assignments, ", "), t.ID, r.number)
	}
	_, err := tx.Exec(ctx, statement)
	return err
}

func selectRequests(ctx context.Context, from control.Reader, t *plan.Transfer, clauses string) ([]Request, error) {
	type row struct {
		Request
		messages string
	}
	query := fmt.Sprintf("select number, id, kind, source_request, opened_at, %s from freshet.requests where transfer = %d %s",
		strings.Join(changing, ", "), t.ID, clauses)
	rows, err := control.Collect(ctx, control.Select(from, query), func(r *row) []any {
		targets := []any{
			&r.number, &r.ID, &r.Kind, &r.sourceRequest, control.Time(&r.OpenedAt),
			&r.Status, &r.RulesVersion, control.Time(&r.ClosedAt), &r.messages,
		}
		for _, count := range r.each() {
			targets = append(targets, count)
		}
		return targets
	})
	requests := make([]Request, len(rows))
	for i, r := range rows {
		if err := json.Unmarshal([]byte(r.messages), &r.Messages); err != nil {
			return nil, fmt.Errorf("the messages of request %s: %w", r.ID, err)
		}
		if r.sourceRequest > 0 {
			r.SourceRequest = staging.RequestID(t.From.Name, r.sourceRequest)
		}
		r.stored = r.row()
		requests[i] = r.Request
	}
	return requests, err
}

// FindRequest reads one of a transfer's requests.
func FindRequest(ctx context.Context, from control.Reader, t *plan.Transfer, number int64) (*Request, error) {
	requests, err := selectRequests(ctx, from, t, fmt.Sprint("and number = ", number))
	if err == nil && len(requests) == 0 {
		err = problem.New(problem.NotFound, "there is no request %s; see freshet request list", RequestID(t, number))
	}
	if err != nil {
		return nil, err
	}
	return &requests[0], nil
}

// Request finds one of a transfer's requests.
func (r *Runner) Request(ctx context.Context, t *plan.Transfer, number int64) (request *Request, err error) {
	err = r.Engine.Read(ctx, func(from control.Reader) error {
		request, err = FindRequest(ctx, from, t, number)
		return err
	})
	return request, err
}

// Requests lists a transfer's newest requests, the newest first. With a source's request, it lists those that took it.
func (r *Runner) Requests(ctx context.Context, t *plan.Transfer, sourceRequest int64, limit int) (requests []Request, err error) {
	clauses := fmt.Sprintf("and %d in (0, source_request) order by number desc limit %d", sourceRequest, limit)
	err = r.Engine.Read(ctx, func(from control.Reader) error {
		requests, err = selectRequests(ctx, from, t, clauses)
		return err
	})
	return requests, err
}
