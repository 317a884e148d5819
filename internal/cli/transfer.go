package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/transfer"
)

func (s *session) transfer() *cobra.Command {
	var trial api.Trial
	var order api.Order
	var simulate bool
	var set []string
	command := &cobra.Command{
		Use: "transfer NAME", Short: "Run a standard transfer, or simulate any", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			order.Set = map[string]string{}
			for _, assignment := range set {
				name, value, ok := strings.Cut(assignment, "=")
				if order.Set[name] = value; !ok {
					return usage("--set takes NAME=VALUE, not %q", assignment)
				}
			}
			if err := checkTransferFlags(c, simulate); err != nil {
				return err
			}
			if s.loads = !simulate; s.loads {
				run, err := call(c, s, transferPath(args[0])+"/run", order, func(run api.Run) error { return s.showRun(run, "Nothing is due.") })
				return redIf(run.Status, err)
			}
			if !slices.Contains(transfer.Steps, trial.Until) {
				return usage("--until can be %s, not %q", strings.Join(transfer.Steps, ", "), trial.Until)
			}
			s.leaveDue, trial.Set = true, order.Set
			_, err := call(c, s, transferPath(args[0])+"/simulate", trial, s.showSimulation)
			return err
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&set, "set", nil, "give a variable a value, as `NAME=VALUE`")
	flags.BoolVar(&order.Close, "close", false, "close the source's open request first, so that it is taken too")
	flags.BoolVar(&order.MarkFetched, "mark-fetched", false, "move the position, and transfer nothing")
	flags.BoolVar(&order.AcceptGap, "accept-gap", false, "go on although the input has been partly pruned")
	flags.BoolVar(&simulate, "simulate", false, "run the steps, show what each does, and roll them back")
	flags.StringVar(&trial.Request, "request", "", "simulate with the records of the request with this `id` (default: those due, or the newest request)")
	flags.StringVar(&trial.Where, "where", "", "simulate only with records whose fields meet this `condition`, in SQL")
	flags.StringVar(&trial.Until, "until", "activate", "the last `step` to simulate: "+strings.Join(transfer.Steps, ", "))
	flags.IntVar(&trial.Limit, "limit", 20, "the most rows to show of each simulated step")
	return command
}

// checkTransferFlags keeps someone who has forgotten --simulate from loading more than they chose.
func checkTransferFlags(c *cobra.Command, simulate bool) error {
	for _, flag := range []string{"request", "where", "until", "limit"} {
		if !simulate && c.Flags().Changed(flag) {
			return usage("--%s is for a simulation; add --simulate", flag)
		}
	}
	for _, flag := range []string{"close", "mark-fetched", "accept-gap"} {
		if simulate && c.Flags().Changed(flag) {
			return usage("--%s changes something, so it does not go with --simulate", flag)
		}
	}
	return nil
}

func (s *session) showRun(run api.Run, ifNone string) error {
	text := ifNone + "\n"
	if len(run.Requests) > 0 {
		text = requestTable(run.Requests).String()
	}
	for _, request := range run.Requests {
		text += describeRequest(request)
	}
	if open := run.LeftOpen; open != nil {
		text += fmt.Sprintf("Request %s is still open, with %s; add --close to take it too.\n", open.ID, count(open.Records, "record"))
	}
	return s.printf("%s", text)
}

func describeStage(stage api.Stage, thing string) string {
	text := count(stage.Count, thing)
	if shown := int64(len(stage.Rows)); shown < stage.Count {
		text += fmt.Sprintf(", of which the first %d", shown)
	}
	if text += "\n"; stage.Count > 0 {
		text += tableOf(stage.Table).String()
	}
	return text + "\n"
}

func (s *session) showSimulation(simulation api.Simulation) error {
	text := ""
	show := func(stage api.Stage, thing string) { text += stage.Step + ": " + describeStage(stage, thing) }
	for _, stage := range simulation.Steps {
		if stage.Step == "activate" {
			show(stage, "change")
		} else if show(stage, "row"); stage.Step == "checks" {
			show(*simulation.Stacked, "record")
		}
	}
	return s.printf("%sThe request would be %s. Of %s: %s. Nothing was written.\n",
		text, simulation.Status, count(simulation.Records, "record"), describeCounts(simulation.Counts))
}
