package cli

import (
	"strings"

	"freshet/internal/chain"
	"freshet/internal/cluster"
)

func runningServers(servers []cluster.Server) (running int64) {
	for _, s := range servers {
		if s.URL != "" && s.State == cluster.Running {
			running++
		}
	}
	return running
}

func serverTable(servers []cluster.Server, chains []chain.Overview) *table {
	t := newTable("SERVER", "STATE", "RELEASE", "STARTED", "RUNS")
	for _, s := range servers {
		name, runs := s.Name, s.Runs
		if s.URL == "" {
			name += " (a command)"
		}
		for _, c := range chains {
			if c.Last != nil && c.Last.Status == chain.Running && c.Last.Server == s.Name && s.State != cluster.Lost {
				runs = append(runs, c.Last.ID)
			}
		}
		t.add(name, s.State, s.Release, moment(s.StartedAt), strings.Join(runs, ", "))
	}
	return t
}
