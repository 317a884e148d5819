package cli

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/daemon"
)

func (s *session) realtime() *cobra.Command {
	turn := func(use, short string, on bool) *cobra.Command {
		return &cobra.Command{
			Use: use + " [SOURCE…]", Short: short, Long: short + ".\nWithout SOURCE it takes all that have a real-time transfer.",
			RunE: func(c *cobra.Command, args []string) error {
				var chosen api.Sources
				for _, name := range args {
					chosen.Sources = append(chosen.Sources, strings.TrimPrefix(name, "source/"))
				}
				_, err := call(c, s, api.RealtimePath(on), chosen, func(switched []daemon.Switched) error {
					text := ""
					for _, one := range switched {
						text += "Source " + one.Describe(on) + ".\n"
					}
					return s.printf("%s", cmp.Or(text, "No source has a real-time transfer.\n"))
				})
				return err
			},
		}
	}
	return group("realtime", "Start or stop real time for sources",
		turn("start", "Put sources on daemons, and wait until they have caught up", true),
		turn("stop", "Take sources off their daemons, and close their requests; pushes are still staged", false))
}

func (s *session) daemon() *cobra.Command {
	show := func(daemons []daemon.Listing) error { return s.printf("%s", daemonTable(daemons)) }
	turn := func(use, short string) *cobra.Command {
		return &cobra.Command{
			Use: use + " NUMBER", Short: short, Args: cobra.ExactArgs(1),
			RunE: func(c *cobra.Command, args []string) error {
				_, err := call(c, s, "/v1/daemons/"+url.PathEscape(args[0])+"/"+use, struct{}{}, show)
				return err
			},
		}
	}
	list := &cobra.Command{
		Use: "list", Short: "List the daemons, with their sources", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			s.leaveDue = true
			_, err := call(c, s, "/v1/daemons", nil, show)
			return err
		},
	}
	return group("daemon", "List, start and stop daemons", list,
		turn("start", "Start a daemon"), turn("stop", "Stop a daemon; its sources stay on it, and their requests stay open"))
}

func seconds(n float64) string {
	return time.Duration(n * float64(time.Second)).Round(time.Millisecond).String()
}

func daemonTable(daemons []daemon.Listing) *table {
	columns := []string{"DAEMON", "STATE", ">PERIOD", ">RECYCLE", "SOURCES"}
	if slices.ContainsFunc(daemons, func(d daemon.Listing) bool { return d.Server != "" }) {
		columns = append(columns, "SERVER")
	}
	t := newTable(columns...)
	for _, d := range daemons {
		const mostListed = 8
		state, sources := "stopped", strings.Join(d.Sources[:min(len(d.Sources), mostListed)], ", ")
		if d.Running {
			state = "running"
		}
		if more := len(d.Sources) - mostListed; more > 0 {
			sources += " and " + strconv.Itoa(more) + " more"
		}
		t.add([]string{strconv.Itoa(d.Number), state, seconds(d.Period), seconds(d.Recycle), sources, d.Server}[:len(columns)]...)
	}
	return t
}
