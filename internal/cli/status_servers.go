package cli

import (
	"fmt"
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

func serverProblems(servers []cluster.Server) (problems string) {
	for _, s := range servers {
		cause, remedy := "", ""
		switch s.State {
		case cluster.Differs:
			cause = "its project differs from the one that has been applied (" + s.Differs + "), so it does no work"
			remedy = "give it the same files and variables, and it follows by itself"
		case cluster.Silent:
			cause, remedy = "it does not answer", "the others take over its work within ten seconds"
		case cluster.Lost:
			cause = "it has been silent for " + seconds(s.Silence) + ", and its work has been taken over"
			remedy = "if it still runs, it joins again by itself; otherwise start it"
		default:
			continue
		}
		problems += fmt.Sprintf("server %s: %s\n  %s\n", harmless(s.Name), harmless(cause), remedy)
	}
	return problems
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
