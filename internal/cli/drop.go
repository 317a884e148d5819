package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/plan"
	"freshet/internal/project"
)

func (s *session) drop() *cobra.Command {
	var given consent
	var order api.Drop
	command := &cobra.Command{
		Use: "drop NAME…", Short: "Remove an object's data", Args: cobra.MinimumNArgs(1),
		Long: "An object that is left out of the project is dropped for good. A store that is in it is created anew, as the\n" +
			"file has it now, and loaded again. Where a name is ambiguous, write source/NAME, store/NAME or transfer/NAME.\n" +
			"Dropping a connection that is no longer read removes its replication slot and publications from its database.\n" +
			"Dropping an odp source ends its subscription.",
		RunE: func(c *cobra.Command, args []string) error {
			s.leavePlan, order.Names = true, args
			return s.confirm(c.Context(), given, "Drop this data? It cannot be undone.", func(dryRun bool) error {
				order.DryRun = dryRun
				_, err := call(c, s, "/v1/drop", order, s.showDropped)
				return err
			})
		},
	}
	given.addFlags(command)
	addInterruptFlag(command, &order.Manner)
	return command
}

func (s *session) showDropped(dropped api.Dropped) error {
	text, others := "Dropped:\n", "\nApplied with it:\n"
	if dropped.DryRun {
		text, others = "This would be dropped:\n", "\nThis would be applied with it:\n"
	}
	for _, loss := range dropped.Objects {
		text += "  " + describeHolding(loss.Holding) + ": " + describeContents(loss.Kind, loss.Contents) + "\n"
		for _, note := range loss.Notes {
			text += "    " + note + "\n"
		}
	}
	if len(dropped.Changes) > 0 {
		text += others + indented(describeChanges(dropped.Changes))
	}
	return s.printf("%s", text)
}

func describeContents(kind string, c plan.Contents) string {
	switch kind {
	case plan.StoreKind:
		return count(c.Rows, "row") + ", " + count(c.Versions, "version")
	case project.ConnectionKind:
		return "its place in the database's log"
	case plan.SourceKind:
		return count(c.Staged, "staged record") + ", " + count(c.Requests, "request")
	default:
		return count(c.Stacked, "stacked record") + ", " + count(c.Requests, "request")
	}
}

func indented(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString("  " + line)
	}
	return lines.String()
}
