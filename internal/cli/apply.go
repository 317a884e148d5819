package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/plan"
)

func (s *session) apply() *cobra.Command {
	var how api.Manner
	command := &cobra.Command{
		Use: "apply", Short: "Make the running server take the edited project", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if how.DryRun && os.Getenv(urlVariable) == "" && !app.IsServed(s.dir) {
				return s.previewAlone(c.Context())
			}
			s.leavePlan = true
			_, err := call(c, s, "/v1/apply", how, func(applied api.Applied) error { return s.printf("%s", describeApplied(applied)) })
			return err
		},
	}
	command.Flags().BoolVar(&how.DryRun, "dry-run", false, "show what would change, and change nothing")
	addInterruptFlag(command, &how)
	return command
}

func addInterruptFlag(command *cobra.Command, how *api.Manner) {
	command.Flags().BoolVar(&how.Interrupt, "interrupt", false, "end the calls that use what changes, in place of waiting for them")
}

// previewAlone does not open the project, which would create its data.
func (s *session) previewAlone(ctx context.Context) error {
	bound, err := app.Check(ctx, s.dir)
	if err != nil {
		return err
	}
	applied := api.Applied{DryRun: true, Changes: bound.Changes()}
	return s.result(applied, "%s", describeApplied(applied))
}

func describeApplied(applied api.Applied) string {
	changes := count(int64(len(applied.Changes)), "change")
	switch {
	case len(applied.Changes) == 0:
		return "Nothing has changed.\n" + describeProblems(api.Status{Servers: applied.Differing})
	case applied.DryRun:
		return describeChanges(applied.Changes) + "\n" + changes + " would be made. Nothing was changed.\n"
	default:
		return describeChanges(applied.Changes) + "\nApplied " + changes + ".\n" + describeProblems(api.Status{Servers: applied.Differing})
	}
}

func describeChanges(changes []plan.Change) string {
	var text strings.Builder
	for _, change := range changes {
		text.WriteString(change.Kind + " " + change.Name + ": " + string(change.Action) + "\n")
		for _, line := range change.Details() {
			text.WriteString("  " + harmless(line) + "\n")
		}
	}
	return text.String()
}

func describeHolding(held plan.Holding) string {
	if held.From != "" {
		return held.Kind + " " + held.Name + " (from " + held.From + " to " + held.To + ")"
	}
	return held.Kind + " " + held.Name
}
