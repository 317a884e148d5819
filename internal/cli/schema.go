package cli

import (
	"github.com/spf13/cobra"

	"freshet/internal/project"
)

func (s *session) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the project file's JSON Schema, for editors", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return s.printf("%s", project.Schema()) },
	}
}
