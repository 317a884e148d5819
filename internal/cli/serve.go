package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/app"
	"freshet/internal/auth"
	"freshet/internal/plan"
	"freshet/internal/project"
)

const defaultAddress = "127.0.0.1:7070"

func (s *session) serve() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use: "serve", Short: "Run the project: take pushes, run the transfers, answer queries", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return s.runServer(c.Context(), address, func(a *app.App, url string) {
				text := fmt.Sprintf("Freshet is serving at %s\n", url)
				sources := slices.DeleteFunc(slices.Clone(a.Transfers().Plan.Sources), func(s *plan.Source) bool { return s.Spec.Files != nil || s.Spec.Pull != nil })
				if len(sources) > 0 {
					text += fmt.Sprintf("\nPush records:\n  %s\n", s.pushCommand(url, sources[0].Name, "--data-binary @records.ndjson"))
				}
				_ = s.result(map[string]string{"url": url}, "%s", text) // a server needs nobody to listen
			})
		},
	}
	command.Flags().StringVar(&address, "listen", defaultAddress, "the `address` to listen on")
	return command
}

func (s *session) runServer(ctx context.Context, address string, ready func(a *app.App, url string)) error {
	running, a, err := app.Reach(ctx, s.dir, app.Open)
	if err != nil {
		return err
	}
	if running != nil {
		return fmt.Errorf("a server is running this project already, at %s; stop it first", running.URL)
	}
	a.LimitMemory()
	return errors.Join(a.Serve(ctx, address, func(url string) { ready(a, url) }), a.Close())
}

// pushCommand is a command to paste. It names the token's file, so that the token itself stays out of logs.
func (s *session) pushCommand(url, source, data string) string {
	token := shellWord(filepath.Join(s.dir, project.DataFolder, auth.OwnerFile))
	return fmt.Sprintf(`curl -H "Authorization: Bearer $(cat %s)" '%s/v1/sources/%s/records?wait=active' %s`, token, url, source, data)
}

// program is how the user calls Freshet on this project.
func (s *session) program() string {
	if s.dir == "." {
		return shellWord(os.Args[0])
	}
	return shellWord(os.Args[0]) + " -C " + shellWord(s.dir)
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=,-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
