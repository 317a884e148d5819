package odp

import (
	"context"
	"io"
	"net/http"
	"slices"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/staging"
)

// Subscription is what a source has in its SAP system, which queues changes for it until it is ended.
type Subscription struct {
	position
	project    *project.Project
	connection *project.Connection // nil if the project no longer has it
	heir       string              // another source that reads the same queue now
}

// SubscriptionOf gives nil for a source that has none.
func SubscriptionOf(ctx context.Context, log *staging.Staging, p *project.Project, source string) (*Subscription, error) {
	mark, err := log.Mark(ctx, source)
	s := &Subscription{position: decodePosition(mark.Position), project: p}
	if err != nil || !s.Tracked {
		return nil, err
	} else if c := p.Connection(s.Connection); c != nil && project.IsService(c.URL) {
		s.connection = c
	}
	if i := slices.IndexFunc(p.Sources, func(other *project.Source) bool {
		return other.Name != source && other.HasDeltaQueue() && other.Pull.Table.Value == s.EntitySet && s.connection != nil &&
			other.Pull.Connection.URL == s.connection.URL && other.Pull.Connection.Logon == s.connection.Logon
	}); i >= 0 {
		s.heir = p.Sources[i].Name
	}
	return s, nil
}

// Fate says what End does.
func (s *Subscription) Fate() string {
	subject := "its subscription to " + s.EntitySet
	switch {
	case s.heir != "":
		return subject + " stays, since source " + s.heir + " has it now"
	case s.connection == nil:
		return subject + " stays, since the project no longer has connection " + s.Connection + "; end it in SAP, with transaction ODQMON"
	default:
		return subject + " is ended"
	}
}

// End ends it, where the project can and nothing else needs it.
func (s *Subscription) End(ctx context.Context) error {
	if s.heir != "" || s.connection == nil {
		return nil
	}
	service, err := connect(s.project, s.connection)
	if err == nil {
		defer service.close()
		var described *Metadata
		if described, err = service.metadata(ctx); err == nil {
			err = service.terminate(ctx, described, s.EntitySet)
		}
	}
	if err != nil {
		return problem.New(problem.Conflict, "nothing was dropped, since the subscription to %s cannot be ended: %w; try again, "+
			"or leave connection %q out of the file and end it in SAP, with transaction ODQMON", s.EntitySet, err, s.Connection)
	}
	return nil
}

func (s *service) terminate(ctx context.Context, m *Metadata, set string) error {
	if found, _ := m.typeOf(set); found.Name == "" {
		return nil // it has gone with its set
	}
	c := call{address: s.at(m.terminator(set), "$format", "json"), accept: "application/json", patience: patienceForMetadata}
	if err := s.get(ctx, c, func(io.Reader) error { return nil }); !hasStatus(err, http.StatusGone) {
		return err
	}
	return nil
}
