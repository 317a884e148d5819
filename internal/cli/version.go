package cli

import (
	"github.com/spf13/cobra"

	"freshet/internal/app"
)

func (s *session) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return s.result(map[string]string{"version": app.Version}, "freshet %s\n", app.Version)
		},
	}
}
