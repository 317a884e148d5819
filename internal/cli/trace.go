package cli

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/trace"
)

func (s *session) trace() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use: "trace STORE KEY…", Short: "Follow one key from its arrival through each store", Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			parameters := url.Values{"key": args[1:], "limit": {fmt.Sprint(limit)}}
			_, err := call(c, s, storePath(args[0])+"/trace?"+parameters.Encode(), nil, s.showStory)
			return err
		},
	}
	command.Flags().IntVar(&limit, "limit", 100, "the most events from one source, error stack or store")
	return command
}

func (s *session) showStory(story trace.Story) error {
	events := newTable("WHEN", "WHERE", "WHAT", "REQUEST", ">ID", "VALUES")
	for _, e := range story.Events {
		id := ""
		if e.ID > 0 {
			id = fmt.Sprint(e.ID)
		}
		events.add(moment(e.At), e.Kind+" "+e.Name, e.What, e.Request, id, strings.TrimSpace(string(e.Values)+"  "+e.Reason))
	}
	text := events.String()
	if len(story.Events) == 0 {
		text = "Nothing is known of this key.\n"
	}
	for _, gap := range story.Gaps {
		text += "Left out: " + gap + ".\n"
	}
	return s.printf("%s", text)
}
