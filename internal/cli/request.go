package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/transfer"
)

func (s *session) request() *cobra.Command {
	return group("request", "List, show, close, release and undo requests", s.requestList(), s.requestShow(), s.requestClose(), s.requestRelease(), s.requestUndo())
}

func (s *session) requestList() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use: "list [NAME]", Short: "List the newest requests, of all or of one source, transfer or store", Args: cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			parameters := url.Values{"name": args, "limit": {fmt.Sprint(limit)}}
			_, err := call(c, s, "/v1/requests?"+parameters.Encode(), nil, func(requests []api.Request) error {
				return s.printf("%s", requestTable(requests))
			})
			return err
		},
	}
	command.Flags().IntVar(&limit, "limit", 50, "the most requests to list")
	return command
}

func requestTable(requests []api.Request) *table {
	t := newTable("REQUEST", "KIND", "STATUS", "OPENED", "CLOSED", ">RECORDS", "OF THESE", "")
	for _, r := range requests {
		closed, outcome := "", ""
		if r.ClosedAt != nil {
			closed = moment(*r.ClosedAt)
		}
		if r.Counts != nil {
			outcome = describeCounts(*r.Counts)
		} else if r.Invalid != nil && *r.Invalid > 0 {
			outcome = number(*r.Invalid) + " invalid"
		}
		if r.File != "" {
			t.rows[0][len(t.right)-1] = "FILE"
		}
		if r.Full {
			r.File += " (full)"
		}
		t.add(r.ID, r.Kind, r.Status, moment(r.OpenedAt), closed, number(r.Records), outcome, r.File)
	}
	return t
}

func describeCounts(c transfer.Counts) string {
	parts := []string{number(c.Applied) + " applied"}
	for _, part := range []struct {
		n    int64
		what string
	}{
		{c.Filtered, "filtered"}, {c.Failed, "failed"}, {c.Held, "held"}, {c.Waiting, "waiting"},
		{c.Superseded, "superseded"}, {c.Discarded, "discarded"}, {c.Retried, "retried"}, {c.Undone, "undone"},
		{c.Fetched, "marked as fetched"},
	} {
		if part.n > 0 {
			parts = append(parts, number(part.n)+" "+part.what)
		}
	}
	return strings.Join(parts, ", ")
}

func (s *session) requestShow() *cobra.Command {
	var all bool
	var limit, after int64
	command := &cobra.Command{
		Use: "show ID", Short: "Show a request, with the staged records that do not convert", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			parameters := url.Values{"limit": {fmt.Sprint(limit)}, "after": {fmt.Sprint(after)}}
			if all {
				parameters.Set("records", "all")
			}
			_, err := call(c, s, "/v1/requests/"+url.PathEscape(args[0])+"?"+parameters.Encode(), nil, s.showRequest)
			return err
		},
	}
	command.Flags().BoolVar(&all, "records", false, "list the valid staged records too")
	command.Flags().Int64Var(&limit, "limit", 100, "the most records to list")
	command.Flags().Int64Var(&after, "after", 0, "list the records after the one with this `id`")
	return command
}

func (s *session) showRequest(detail api.RequestDetail) error {
	text := requestTable(slices.Concat([]api.Request{detail.Request}, detail.Transfers, detail.Sources)).String()
	if detail.ClosedBy != "" {
		text += "\nClosed by " + detail.ClosedBy + ".\n"
	}
	if detail.RulesVersion > 0 {
		text += fmt.Sprintf("\nVersion %d of the rules ran", detail.RulesVersion)
		if detail.SourceRequest != "" {
			text += ", on " + detail.SourceRequest
		}
		text += ".\n"
	}
	text += describeRequest(detail.Request)
	if len(detail.Staged) > 0 {
		staged := newTable(">ID", "RECORD", "REASON")
		for _, r := range detail.Staged {
			staged.add(fmt.Sprint(r.ID), string(r.Record), r.Reason)
		}
		text += "\n" + staged.String()
	}
	return s.printf("%s", text)
}

// describeRequest gives what does not fit into a table.
func describeRequest(request api.Request) (text string) {
	for _, name := range slices.Sorted(maps.Keys(request.Variables)) {
		text += fmt.Sprintf("$%s = %s\n", name, harmless(*cmp.Or(request.Variables[name], new("NULL"))))
	}
	for _, message := range request.Messages {
		if text += harmless(message.Text); message.Records > 0 {
			text += " (" + count(message.Records, "record") + ")"
		}
		text += "\n"
	}
	if request.Awaits != "" {
		text += fmt.Sprintf("Request %s is not in its store yet. Next: %s\n", request.ID, request.Awaits)
	}
	return text
}

func (s *session) requestClose() *cobra.Command {
	return &cobra.Command{
		Use: "close SOURCE", Short: "Close a source's open request, and those of its transfers", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			name := strings.TrimPrefix(args[0], "source/")
			_, err := call(c, s, "/v1/sources/"+url.PathEscape(name)+"/close", struct{}{}, func(closed api.Closed) error {
				if closed.Request == nil {
					return s.printf("Source %s has no open request.\n", name)
				}
				return s.printf("Closed %s, with %s.\n", closed.Request.ID, count(closed.Request.Records, "record"))
			})
			return err
		},
	}
}

func (s *session) requestRelease() *cobra.Command {
	return &cobra.Command{
		Use: "release ID", Short: "Apply the valid records of a red or waiting request, and let its transfer go on", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			request, err := call(c, s, "/v1/requests/"+url.PathEscape(args[0])+"/release", struct{}{}, func(r api.Request) error {
				return s.showRequest(api.RequestDetail{Request: r})
			})
			return redIf(request.Status, err)
		},
	}
}

// redIf gives a command whose request is red the status of one that has failed.
func redIf(status string, err error) error {
	if err == nil && status == string(transfer.Red) {
		return errRed
	}
	return err
}
