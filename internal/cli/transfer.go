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
	var simulate bool
	command := &cobra.Command{
		Use: "transfer NAME --simulate", Short: "Show what each step of a transfer does, and write nothing", Args: cobra.ExactArgs(1),
		Example: `  freshet transfer web --simulate
  freshet transfer web --simulate --request s-web-3 --where 'id = 17' --until rules`,
		RunE: func(c *cobra.Command, args []string) error {
			if !simulate {
				return usage("a real-time transfer runs by itself; add --simulate to see what it does")
			}
			if !slices.Contains(transfer.Steps, trial.Until) {
				return usage("--until can be %s, not %q", strings.Join(transfer.Steps, ", "), trial.Until)
			}
			s.leaveDue = true
			_, err := call(c, s, transferPath(args[0])+"/simulate", trial, s.showSimulation)
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVar(&simulate, "simulate", false, "run the steps and roll them back")
	flags.StringVar(&trial.Request, "request", "", "take the records of the request with this `id` (default: those due, or the newest request)")
	flags.StringVar(&trial.Where, "where", "", "take only records whose fields meet this `condition`, in SQL")
	flags.StringVar(&trial.Until, "until", "activate", "the last `step`: "+strings.Join(transfer.Steps, ", "))
	flags.IntVar(&trial.Limit, "limit", 20, "the most rows to show of each step")
	return command
}

func (s *session) showSimulation(simulation api.Simulation) error {
	text := ""
	show := func(stage api.Stage, thing string) {
		text += fmt.Sprintf("%s: %s", stage.Step, count(stage.Count, thing))
		if shown := int64(len(stage.Rows)); shown < stage.Count {
			text += fmt.Sprintf(", of which the first %d", shown)
		}
		if text += "\n"; stage.Count > 0 {
			text += tableOf(stage.Table).String()
		}
		text += "\n"
	}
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
