package cli

import (
	"github.com/spf13/cobra"

	"freshet/internal/retention"
)

const prunePath = "/v1/prune"

func (s *session) prune() *cobra.Command {
	return &cobra.Command{
		Use: "prune", Short: "Delete now what retention no longer keeps; a server does that by itself", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			_, err := call(c, s, prunePath, struct{}{}, func(pruned retention.Pruned) error {
				if pruned.Paused {
					return s.printf("Pruning is paused while a backup is being taken.\n")
				}
				return s.printf("Pruned %s and %s. Moved %s aside.\n",
					count(pruned.Staged, "staged record"), count(pruned.Versions, "old version"), count(pruned.Moved, "version"))
			})
			return err
		},
	}
}
