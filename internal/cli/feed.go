package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/feed"
)

func subscriberPath(args []string) string {
	return storePath(args[0]) + "/subscribers/" + url.PathEscape(args[1])
}

func (s *session) feed() *cobra.Command {
	return group("feed", "Read stores' changes, and look after their subscribers", s.feedList(), s.feedRead(), s.feedNotify(), s.feedRemove())
}

func (s *session) feedList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the subscribers with their lag", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			s.leaveDue = true
			_, err := call(c, s, "/v1/subscribers", nil, func(all []feed.Subscriber) error {
				if len(all) == 0 {
					return s.printf("There are no subscribers. A first read makes one: freshet feed read STORE NAME\n")
				}
				return s.printf("%s%s", describeProblems(api.Status{Subscribers: all}), subscriberTable(all))
			})
			return err
		},
	}
}

func subscriberTable(all []feed.Subscriber) *table {
	t := newTable("SUBSCRIBER", "STORE", "STATE", ">LAG", ">DUE", "LAST MOVED", "NOTIFIED")
	for _, one := range all {
		moved, notified := "never", ""
		if !one.MovedAt.IsZero() {
			moved = moment(one.MovedAt)
		}
		if one.Notified {
			notified = "by URL"
		}
		t.add(one.Name, one.Store, one.State, seconds(one.Lag), number(one.Due), moved, notified)
	}
	return t
}

func (s *session) feedRead() *cobra.Command {
	var after string
	var limit int
	var wait time.Duration
	var all, follow bool
	command := &cobra.Command{
		Use: "read STORE SUBSCRIBER", Short: "Read a page of a store's feed", Args: cobra.ExactArgs(2),
		Long: "Prints a line of JSON for each record, and the token to go on with on standard error. With --json it prints a line\n" +
			"for each page, token included. Without --after the feed starts with the store's current rows.",
		RunE: func(c *cobra.Command, args []string) error {
			question := url.Values{"subscriber": {args[1]}, "after": {after}, "wait": {wait.String()}}
			if c.Flags().Changed("limit") {
				question.Set("limit", fmt.Sprint(limit))
			}
			if follow {
				question.Set("wait", "30s")
			}
			err := s.readFeed(c.Context(), args[0], question, follow || wait > 0, func(page api.FeedPage) bool { return follow || all && page.More })
			if token := question.Get("after"); token != "" && !s.json && (err == nil || token != after) {
				fmt.Fprintf(os.Stderr, "To confirm these records and go on: freshet feed read %s %s --after %s\n", args[0], args[1], token)
			}
			return err
		},
	}
	command.Flags().StringVar(&after, "after", "", "the `token` of the last page, which confirms it")
	command.Flags().IntVar(&limit, "limit", 10_000, "the most records in a page")
	command.Flags().DurationVar(&wait, "wait", 0, "how long to wait for a record")
	command.Flags().BoolVar(&all, "all", false, "read page after page, until there is no more")
	command.Flags().BoolVar(&follow, "follow", false, "read on as records arrive, until interrupted")
	return command
}

// readFeed prints pages for as long as goOn says, and leaves the token of the last in the question.
func (s *session) readFeed(ctx context.Context, store string, question url.Values, waits bool, goOn func(api.FeedPage) bool) (err error) {
	connected, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, connected.close()) }()
	if waits && connected.local != nil {
		return fmt.Errorf("no server is running, so nothing could arrive while this waits; start one: %s serve", s.program())
	}
	for {
		var page api.FeedPage
		raw, err := connected.Get(ctx, storePath(store)+"/feed?"+question.Encode())
		if waits && ctx.Err() != nil {
			return nil
		} else if err == nil {
			err = json.Unmarshal(raw, &page)
		}
		if err == nil {
			err = s.printPage(raw, page)
		}
		if err != nil {
			return err
		}
		if question.Set("after", page.Token); !goOn(page) {
			return nil
		}
	}
}

func (s *session) printPage(raw []byte, page api.FeedPage) error {
	values := page.Records
	if s.json {
		values = []json.RawMessage{raw}
	}
	lines := bytes.NewBuffer(slices.Grow([]byte{}, len(raw)))
	for _, value := range values {
		if err := json.Compact(lines, value); err != nil { // a field of type json may have line breaks
			return err
		}
		lines.WriteByte('\n')
	}
	_, err := lines.WriteTo(s.out)
	return err
}

func (s *session) feedNotify() *cobra.Command {
	var off bool
	command := &cobra.Command{
		Use: "notify STORE SUBSCRIBER (URL | --off)", Short: "Have a URL called whenever a subscriber has something to read", Args: cobra.RangeArgs(2, 3),
		RunE: func(c *cobra.Command, args []string) error {
			body, outcome := api.Notification{URL: strings.Join(args[2:], "")}, "Subscriber %s of store %s is notified from now on.\n"
			if off == (body.URL != "") {
				return usage("give either a URL or --off")
			} else if off {
				outcome = "Subscriber %s of store %s is no longer notified.\n"
			}
			s.leaveDue = true
			_, err := call(c, s, subscriberPath(args)+"/notify", body, func(done api.Subscription) error { return s.printf(outcome, done.Subscriber, done.Store) })
			return err
		},
	}
	command.Flags().BoolVar(&off, "off", false, "end the notifications")
	return command
}

func (s *session) feedRemove() *cobra.Command {
	return &cobra.Command{
		Use: "remove STORE SUBSCRIBER", Short: "End a subscription, so that nothing is kept for it", Args: cobra.ExactArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			s.leaveDue = true
			_, err := call(c, s, subscriberPath(args)+"/remove", struct{}{}, func(done api.Subscription) error {
				return s.printf("Subscriber %s of store %s is removed.\n", done.Subscriber, done.Store)
			})
			return err
		},
	}
}
