package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"freshet/internal/api"
)

type statusReport struct {
	Running bool   `json:"running"`
	URL     string `json:"url,omitempty"`
	api.Status
}

func (s *session) status() *cobra.Command {
	var watch bool
	command := &cobra.Command{
		Use: "status", Short: "Show lag and state, and what is not moving", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			for s.leaveDue = true; ; {
				report, err := s.fetchStatus(c.Context())
				if err == nil {
					err = s.result(report, "%s%s", clearScreen(watch), s.describeStatus(report))
				}
				if !watch || err != nil && c.Context().Err() == nil {
					return err
				}
				select {
				case <-time.After(time.Second):
				case <-c.Context().Done():
					return nil
				}
			}
		},
	}
	command.Flags().BoolVar(&watch, "watch", false, "show it again every second")
	return command
}

func clearScreen(watch bool) string {
	if info, err := os.Stdout.Stat(); watch && err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return "\x1b[H\x1b[2J"
	}
	return ""
}

func (s *session) fetchStatus(ctx context.Context) (report statusReport, err error) {
	connected, err := s.connect(ctx)
	if err != nil {
		return report, err
	}
	if report.Running = connected.local == nil; report.Running {
		report.URL = connected.URL
	}
	raw, err := connected.Get(ctx, "/v1/status")
	if err := errors.Join(err, connected.close()); err != nil {
		return report, err
	}
	return report, json.Unmarshal(raw, &report.Status)
}

func (s *session) describeStatus(report statusReport) string {
	server := "The server is running at " + report.URL + ".\n"
	if others := runningServers(report.Servers); !report.Running && others > 0 {
		server = "No server is running in this folder; the warehouse has " + count(others, "server") + ".\n"
	} else if !report.Running {
		server = "No server is running, so nothing can be pushed. Start it: " + s.program() + " serve\n"
	}
	sources := newTable("SOURCE", ">RECORDS", ">INVALID", "OPEN REQUEST")
	for _, source := range report.Sources {
		sources.add(source.Name, number(source.Records), number(source.Invalid), source.OpenRequest)
	}
	transfers := newTable("TRANSFER", "FROM", "TO", "STATE", ">LAG", ">DUE", ">APPLIED", ">FILTERED", ">FAILED", ">HELD", ">RETRIED")
	for _, t := range report.Transfers {
		transfers.add(t.Name, t.From, t.To, t.State, seconds(t.Lag),
			number(t.Due), number(t.Applied), number(t.Filtered), number(t.Failed), number(t.Held), number(t.Retried))
	}
	stores := newTable("STORE", "KIND", ">ROWS", "FRESH AS OF")
	for _, store := range report.Stores {
		stores.add(store.Name, store.Kind, number(store.Rows), moment(store.FreshAsOf))
	}
	problems := describeProblems(report.Status)
	for _, c := range report.Chains {
		if run := c.Last; run != nil && !run.Status.IsOver() && !report.Running && runningServers(report.Servers) == 0 {
			problems += fmt.Sprintf("chain %s: run %s has been interrupted\n  it goes on when the server starts, or with: freshet chain resume %[2]s\n", c.Name, run.ID)
		}
	}
	if problems != "" {
		problems = "\n" + problems
	}
	text := fmt.Sprintf("%s%s\n%s%s\n%s\n%s", server, problems, sources, databaseTable(report.Sources), transfers, stores)
	if len(report.Subscribers) > 0 {
		text += "\n" + subscriberTable(report.Subscribers).String()
	}
	if len(report.Servers) > 1 {
		text += "\n" + serverTable(report.Servers, report.Chains).String()
	}
	if len(report.Daemons) > 1 {
		text += "\n" + daemonTable(report.Daemons).String()
	}
	if len(report.Chains) > 0 {
		text += "\n" + chainTable(report.Chains).String()
	}
	return text
}

func describeProblems(status api.Status) string {
	var text strings.Builder
	for _, p := range status.Problems() {
		if p.Name != "" {
			text.WriteString(p.Kind + " " + harmless(p.Name))
			if len(p.Others) > 0 {
				text.WriteString(" and " + count(int64(len(p.Others)), "other"))
			}
			text.WriteString(": ")
		}
		if text.WriteString(harmless(p.Cause) + "\n"); p.Remedy != "" {
			text.WriteString("  " + p.Remedy + "\n")
		}
	}
	return text.String()
}
