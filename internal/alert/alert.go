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

	"freshet/internal/cluster"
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
	member  *cluster.Member
	webhook func() string // empty while the project has none

	queued, stirred lifecycle.Bell
	delivering      sync.Mutex
}

// New makes a service. Nothing is delivered until Run or Deliver.
func New(member *cluster.Member, webhook func() string) *Service {
	s := &Service{db: member.DB, member: member, webhook: webhook, queued: lifecycle.NewBell(), stirred: lifecycle.NewBell()}
	member.Listen(topicStirred, func(string) { s.stirred.Ring() })
	member.Follow(topicQueued, func(ctx context.Context) {
		var untried bool // those that have failed keep their pauses
		const query = "select failure = '' from alert_messages order by number limit 1"
		if _, _ = control.Select(s.db, query).Find(ctx, &untried); untried { // after a failure it looks again
			s.queued.Ring()
		}
	})
	return s
}

const topicQueued, topicStirred cluster.Topic = "alerts", "troubles"

// IsOn is false if there is nobody to tell, and then nothing needs to be reported.
func (s *Service) IsOn() bool { return s.webhook() != "" }

// Report takes all the troubles of some kinds that there are now. Servers take turns at it, so that none reports what
// it has found before another's report.
func (s *Service) Report(ctx context.Context, find func(control.Reader) ([]Trouble, error), kinds ...Kind) error {
	var news []message
	err := s.member.Write(ctx, "alerts", func(ctx context.Context, tx control.Tx) error {
		troubles, err := find(tx)
		if err == nil {
			news, err = newsOf(ctx, tx, troubles, kinds)
		}
		for _, m := range news {
			if m.ID, m.At = rand.Text(), control.Now(); err == nil {
				err = m.queue(ctx, tx)
			}
		}
		return err
	})
	if len(news) > 0 {
		s.queued.Ring()
		s.member.Tell(topicQueued, "")
	}
	return err
}

func newsOf(ctx context.Context, from control.Reader, troubles []Trouble, kinds []Kind) ([]message, error) {
	started, err := control.Collect(ctx, control.Select(from, "select kind, subject, text, since from alerts order by since, kind, subject"),
		func(m *message) []any { return []any{&m.Kind, &m.Subject, &m.Text, control.Time(&m.Since)} })
	if err != nil {
		return nil, err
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
	return news, nil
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
