package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"freshet/internal/app"
	"freshet/internal/project"
)

func (s *session) check() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Validate the project, its SQL and its connections, and list all problems at once", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			bound, err := app.Check(c.Context(), s.dir)
			if err != nil {
				return err
			}
			result := struct {
				OK        bool             `json:"ok"`
				Problems  project.Mistakes `json:"problems"`
				Warnings  project.Mistakes `json:"warnings"`
				Sources   int64            `json:"sources"`
				Stores    int64            `json:"stores"`
				Transfers int64            `json:"transfers"`
				Views     int64            `json:"views"`
			}{
				true, project.Mistakes{}, append(project.Mistakes{}, bound.Project.Notes...),
				int64(len(bound.Sources)), int64(len(bound.Stores)), int64(len(bound.Transfers)), int64(len(bound.Views)),
			}
			for _, view := range bound.Views {
				if view.Direct != nil {
					result.Transfers++
				}
			}
			if !s.json && result.Warnings.Err() != nil {
				for _, warning := range result.Warnings {
					warning.Message = "warning: " + warning.Message
					fmt.Fprintln(os.Stderr, harmless(warning.String()))
				}
			}
			return s.result(result, "The project is sound: %s, %s, %s, %s.\n", count(result.Sources, "source"),
				count(result.Transfers, "transfer"), count(result.Stores, "store"), count(result.Views, "view"))
		},
	}
}
