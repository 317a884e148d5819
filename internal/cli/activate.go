package cli

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
)

func storePath(name string) string {
	return "/v1/stores/" + url.PathEscape(strings.TrimPrefix(name, "store/"))
}

func (s *session) activate() *cobra.Command {
	return &cobra.Command{
		Use: "activate STORE", Short: "Activate the requests that wait for a store, in order", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			run, err := call(c, s, storePath(args[0])+"/activate", struct{}{}, func(run api.Run) error {
				return s.showRun(run, "No request is waiting.")
			})
			return redIf(run.Status, err)
		},
	}
}
