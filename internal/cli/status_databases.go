package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"freshet/internal/daemon"
)

func connectionOf(source daemon.SourceStatus) string {
	if source.Pulling == nil {
		return "source/" + source.Name
	}
	return source.Pulling.Connection
}

// sourceNotes has what a user should know of a source that reads a database.
func sourceNotes(source daemon.SourceStatus) (lines string) {
	p := source.Pulling
	if p == nil {
		return ""
	}
	if p.Copy != nil && p.Copy.Waiting != "" {
		lines = fmt.Sprintf("source %s: its copy waits for %s\n", source.Name, harmless(p.Copy.Waiting))
	}
	for _, note := range p.Notes {
		lines += fmt.Sprintf("source %s: %s\n", source.Name, harmless(note))
	}
	return lines
}

// databaseTable is empty if no source reads a database.
func databaseTable(sources []daemon.SourceStatus) string {
	t, pulled := newTable("SOURCE", "CONNECTION", "STATE", "READ UP TO", ">LOG KEPT"), false
	for _, s := range sources {
		p := s.Pulling
		if p == nil {
			continue
		}
		state, retained := p.State, ""
		if p.Copy != nil && p.State == daemon.Copying {
			if state += " " + count(p.Copy.Rows, "row"); p.Copy.Expected > p.Copy.Rows {
				state += " of about " + number(p.Copy.Expected)
			}
			state += " (" + harmless(p.Copy.Why) + ")"
		}
		if p.RetainedLog != nil {
			retained = humanize.Bytes(uint64(*p.RetainedLog))
		}
		t.add(s.Name, p.Connection, state, moment(p.FreshAsOf), retained)
		pulled = true
	}
	if !pulled {
		return ""
	}
	return "\n" + t.String()
}
