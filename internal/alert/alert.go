// Package alert sends word of trouble to a webhook: once when it starts, and once when it ends.
//
// Others say which troubles there are now. This package keeps which have been told, and a queue of messages, in the
// control database, so that neither a restart nor a receiver that is down loses or repeats an alert.
package alert

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"freshet/internal/control"
	"freshet/internal/lifecycle"
)

// Kind is a sort of trouble.
type Kind string

// The kinds.
const (
	Red         Kind = "red"
	Lag         Kind = "lag"
	Stacked     Kind = "stacked"
	RetainedLog Kind = "retained_log"
	ChainFailed Kind = "chain_failed"
	ChainLate   Kind = "chain_late"
)

// Trouble is something that is wrong now. It leaves the machine, so it has none of users' values.
type Trouble struct {
	Kind                  Kind
	Subject, Text, Remedy string
	// OnlyGoesOn keeps an alert from ending, and starts none.
	OnlyGoesOn bool
}

// message is the body of a call of the webhook.
type message struct {
	ID      string    `json:"id"`
	Kind    Kind      `json:"alert"`
	State   string    `json:"state"`
	Subject string    `json:"subject"`
	Text    string    `json:"text"`
	Remedy  string    `json:"remedy,omitempty"`
	Since   time.Time `json:"since"`
	At      time.Time `json:"at"`
}

const (
	firing   = "firing"
	resolved = "resolved"
)

// Service outlasts a change of plan.
type Service struct {
	db      *control.DB
	webhook func() string // empty while the project has none

	queued, stirred       lifecycle.Bell
	reporting, delivering sync.Mutex
}

// New makes a service. Nothing is delivered until Run or Deliver.
func New(db *control.DB, webhook func() string) *Service {
	return &Service{db: db, webhook: webhook, queued: lifecycle.NewBell(), stirred: lifecycle.NewBell()}
}

// IsOn is false if there is nobody to tell, and then nothing needs to be reported.
func (s *Service) IsOn() bool { return s.webhook() != "" }

// Report takes all the troubles of some kinds that there are now.
func (s *Service) Report(ctx context.Context, troubles []Trouble, kinds ...Kind) error {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	started, err := control.Collect(ctx, control.Select(s.db, "select kind, subject, text, since from alerts order by since, kind, subject"),
		func(m *message) []any { return []any{&m.Kind, &m.Subject, &m.Text, control.Time(&m.Since)} })
	if err != nil {
		return err
	}
	var news []message
	now := control.Now()
	for _, m := range started {
		if slices.Contains(kinds, m.Kind) && !slices.ContainsFunc(troubles, m.isAbout) {
			m.State, m.Text = resolved, "Resolved: "+m.Text
			news = append(news, m)
		}
	}
	for _, t := range troubles {
		if !t.OnlyGoesOn && !slices.ContainsFunc(started, func(m message) bool { return m.isAbout(t) }) {
			news = append(news, message{Kind: t.Kind, State: firing, Subject: t.Subject, Text: t.Text, Remedy: t.Remedy, Since: now})
		}
	}
	if len(news) == 0 {
		return nil
	}
	defer s.queued.Ring()
	return s.db.Write(ctx, func(tx control.Tx) error {
		for _, m := range news {
			m.ID, m.At = rand.Text(), now
			if err := m.queue(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m message) isAbout(t Trouble) bool { return t.Kind == m.Kind && t.Subject == m.Subject }

func (m message) queue(ctx context.Context, tx control.Tx) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if m.State == firing {
		_, err = tx.Exec(ctx, "insert into alerts values ($1, $2, $3, $4)", string(m.Kind), m.Subject, m.Text, m.Since.UnixMicro())
	} else {
		_, err = tx.Exec(ctx, "delete from alerts where kind = $1 and subject = $2", string(m.Kind), m.Subject)
	}
	if err == nil {
		_, err = tx.Exec(ctx, "insert into alert_messages select coalesce(max(number), 0) + 1, $1, '' from alert_messages", string(body))
	}
	return err
}
