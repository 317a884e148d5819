package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
)

func (s *session) monitor() *cobra.Command {
	return &cobra.Command{
		Use: "monitor", Short: "Print a link that opens the running server's monitor, once", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			s.leaveDue = true
			connected, err := s.connect(c.Context())
			if err != nil {
				return err
			} else if connected.local != nil {
				return errors.Join(fmt.Errorf("no server is running this project; start one with %s serve", s.program()), connected.close())
			}
			link, err := signInLink(c.Context(), connected.Client)
			if err != nil {
				return err
			}
			url := strings.TrimSuffix(connected.URL, "/") + link.Path
			return s.result(map[string]string{"url": url}, "%s\n", url)
		},
	}
}

func signInLink(ctx context.Context, server *api.Client) (link api.SignInLink, _ error) {
	answer, err := server.Post(ctx, api.SignInLinksPath, struct{}{})
	if err != nil {
		return link, err
	}
	return link, json.Unmarshal(answer, &link)
}
