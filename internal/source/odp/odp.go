// Package odp reads SAP's operational delta queues through their OData v2 services.
//
// A service forgets a delta once a later token has been used. So a whole delta goes into a draft, which is staged in
// one commit with its token, and only a stored token is ever used.
package odp

import (
	"context"
	"fmt"
	"net"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/source"
)

// Kind is the source.Kind.
type Kind struct{}

var _ source.Kind = Kind{}

// Describe implements source.Kind.
func (Kind) Describe(ctx context.Context, outline *project.Project, c *project.Connection, _ project.Tables) (project.Tables, error) {
	described, err := Discover(ctx, outline, c)
	if err != nil {
		return nil, err
	}
	tables := project.Tables{}
	for _, pull := range outline.Pulls {
		if pull.Connection == c {
			tables[pull.TableID()] = described.Table(pull.Table.Value, pull.ODP.Properties())
		}
	}
	return tables, nil
}

// Discover asks a connection's service what it has.
func Discover(ctx context.Context, p *project.Project, c *project.Connection) (*Metadata, error) {
	s, err := connect(p, c)
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.metadata(ctx)
}

// Check implements source.Kind. It reads no rows: even a few of them make SAP run the whole extractor.
func (Kind) Check(ctx context.Context, stream source.Stream) (findings []source.Finding, _ error) {
	spec := stream.Sources[0].Spec
	note := func(warning bool, text string) {
		findings = append(findings, source.Finding{At: spec.At, Warning: warning, Text: fmt.Sprintf("source %q: %s", spec.Name, text)})
	}
	if refused := spec.Pull.Found.Refused; refused != nil {
		note(false, refused.Reason)
		return findings, nil
	}
	s, err := connect(stream.Project, stream.Connection())
	if err != nil {
		return nil, err
	}
	defer s.close()
	if host := s.root.Hostname(); s.root.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		note(true, "its credentials and records cross the network unencrypted; use https://")
	}
	if spec.HasDeltaQueue() && len(spec.Key) == 0 {
		note(true, "the key in the metadata is not the business key, so a row that stops matching a filter stays in its store; add key")
	}
	_, err = s.metadata(ctx) // what is known of the set may be from earlier
	return findings, err
}

// Scan implements source.Kind. It does not track changes, so the subscription stays as it is.
func (Kind) Scan(ctx context.Context, p *project.Project, spec *project.Source, visit func(*format.Row) error) error {
	s, err := connect(p, spec.Pull.Connection)
	if err != nil {
		return err
	}
	defer s.close()
	described, err := s.metadata(ctx)
	if err != nil {
		return err
	}
	rows := newRowReader(spec)
	_, err = s.readPages(ctx, s.firstRead(spec.Pull, described), preference(spec.Pull, false), func(object []byte) error {
		row, err := rows.read(object)
		if err != nil {
			return err
		}
		return visit(row)
	})
	return err
}

// NewReader implements source.Kind.
func (Kind) NewReader(stream source.Stream) source.Reader {
	return &reader{Pulled: stream.Sources[0], stream: stream, turn: make(chan struct{}, 1)}
}
