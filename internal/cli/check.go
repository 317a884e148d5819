package cli

import (
	"github.com/spf13/cobra"

	"freshet/internal/app"
	"freshet/internal/project"
)

func (s *session) check() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Validate the project and its SQL, and list all problems at once", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			bound, err := app.Check(c.Context(), s.dir)
			if err != nil {
				return err
			}
			result := struct {
				OK        bool             `json:"ok"`
				Problems  project.Mistakes `json:"problems"`
				Sources   int64            `json:"sources"`
				Stores    int64            `json:"stores"`
				Transfers int64            `json:"transfers"`
				Views     int64            `json:"views"`
			}{
				true, project.Mistakes{},
				int64(len(bound.Sources)), int64(len(bound.Stores)), int64(len(bound.Transfers)), int64(len(bound.Views)),
			}
			return s.result(result, "The project is sound: %s, %s, %s, %s.\n", count(result.Sources, "source"),
				count(result.Transfers, "transfer"), count(result.Stores, "store"), count(result.Views, "view"))
		},
	}
}
