package cli

import (
	"github.com/dustin/go-humanize"

	"freshet/internal/daemon"
)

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
