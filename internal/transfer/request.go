package transfer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/store"
)

// RequestPrefix starts the id of every transfer request.
const RequestPrefix = "t-"

// Status is where a transfer's request stands.
type Status string

// The statuses.
const (
	Open    Status = "open"
	Waiting Status = "waiting" // for release, or for activation
	Green   Status = "green"
	Red     Status = "red"
	Undone  Status = "undone"
)

// Kind says what a request did.
type Kind string

// The kinds. The first three take records from the input.
const (
	Realtime Kind = "realtime"
	Standard Kind = "standard"
	Fetched  Kind = "fetched"
	Retry    Kind = "retry"
	// Replay has the records that an undo or a rebuild found wanting, although they had passed before.
	Replay Kind = "replay"
)

// takingKinds is the condition that a request takes records from the input.
const takingKinds = "kind in ('realtime', 'standard', 'fetched')"

// Message is something that a request has to say about some of its records.
type Message struct {
	Text    string `json:"text"`
	Records int64  `json:"records"`
}

// Request is a run of a transfer's records with one status.
type Request struct {
	Transfer      *plan.Transfer
	ID            string
	Number        int64
	Kind          Kind
	Status        Status
	SourceRequest string // empty unless it follows a source in real time
	RulesVersion  int
	OpenedAt      time.Time
	ClosedAt      time.Time
	Messages      []Message
	Counts

	Extent    store.Extent
	Variables Values
	Span      store.Range // positions in the input
	Numbers   store.Range // of its records
	Released  bool        // by an operator
	DueAgain  bool        // it is undone, and its records have yet to be delivered once more

	transferID    int // as it was read
	sourceRequest int64
	reachedBefore int64    // the transfer's position
	shift         int64    // see batch
	judged        int64    // the last record of a standard request's packages so far
	base          int64    // the store's last activation before the request's first
	stored        []string // the row as it is in the table; nil if it is not there yet
}

// RequestID is what users call a transfer's request.
func RequestID(t *plan.Transfer, number int64) string {
	return fmt.Sprint(RequestPrefix, t.Name, "-", number)
}

func numberOf(requestID string) int64 {
	number, _ := strconv.ParseInt(requestID[strings.LastIndex(requestID, "-")+1:], 10, 64) // RequestID wrote it
	return number
}

// IsPending reports whether it is a standard request that has not been activated, and may still be.
func (r *Request) IsPending() bool {
	return r.Kind == Standard && r.Status != Green && r.Status != Undone
}

// Takes reports whether the request takes records from the input, as opposed to trying some again.
func (r *Request) Takes() bool { return r.Kind != Retry && r.Kind != Replay }

func (r *Request) stretch() stretch { return stretch{r.Span, r.Extent, r.Numbers.After, r.Numbers} }

func (r *Request) note(text string, records int64) {
	if i := slices.IndexFunc(r.Messages, func(m Message) bool { return m.Text == text }); i >= 0 {
		r.Messages[i].Records += records
	} else if records > 0 {
		r.Messages = append(r.Messages, Message{text, records})
	}
}

// stoppedAt starts the message of a request that turns red.
const stoppedAt = "stopped at "

// stop turns the request red, and names the first of the records that have failed.
func (r *Request) stop(failed errorstack.Failures) {
	r.stopAt(fmt.Sprintf("record %d: %s", failed.First.Record, failed.First.Fault.Reason), failed.Count)
}

func (r *Request) stopAt(what string, records int64) {
	r.Messages = slices.DeleteFunc(r.Messages, func(m Message) bool { return m.Text == stoppedAt+what })
	r.Status, r.Messages = Red, append(r.Messages, Message{stoppedAt + what, records})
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

// Awaits gives the command that a pending request is waiting for, or "" if nothing is in its way.
func (r *Request) Awaits() string {
	switch t := r.Transfer; {
	case r.RulesVersion != t.Version || r.Status == Open:
		return "freshet transfer " + t.Name
	case r.Status == Red || t.Spec.ManualStatus && !r.Released:
		return "freshet request release " + r.ID
	case t.Spec.ManualActivation:
		return "freshet activate " + t.To.Name
	default:
		return ""
	}
}

// ReleaseRemedy says how a request is mended whose records have failed.
func ReleaseRemedy(t *plan.Transfer, request string) string {
	return fmt.Sprintf("see freshet errors list %s, edit or discard the records, then: freshet request release %s", t.Name, request)
}

// RedRemedy says how a red request is mended.
func (r *Request) RedRemedy() string {
	remedy := ReleaseRemedy(r.Transfer, r.ID)
	if r.Failed == 0 {
		remedy = "to load it all the same: freshet request release " + r.ID
	}
	if r.Kind == Standard {
		remedy += "; or else undo it, or its source's request, with freshet request undo"
	}
	return remedy
}
