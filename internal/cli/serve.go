package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// served is a server that is ready. With --json it is the result.
type served struct {
	app     *app.App
	URL     string `json:"url"`
	Monitor string `json:"monitor"`       // a link that signs in once
	SQL     string `json:"sql,omitempty"` // the address for the PostgreSQL protocol
	Folder  string `json:"folder,omitempty"`
}

func (s *session) serve() *cobra.Command {
	var on app.Listening
	var certFile, keyFile string
	command := &cobra.Command{
		Use: "serve", Short: "Run the project: take pushes, run the transfers, answer queries", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			if (certFile == "") != (keyFile == "") {
				return usage("--tls-cert and --tls-key go together")
			} else if certFile != "" {
				if on.TLS, err = app.LoadTLS(certFile, keyFile); err != nil {
					return err
				}
			}
			return s.runServer(c.Context(), on, s.announce)
		},
	}
	command.Flags().StringVar(&on.HTTP, "listen", defaultAddress, "the `address` to listen on")
	command.Flags().StringVar(&on.SQL, "sql-listen", "", "the `address` at which to answer SQL over the PostgreSQL protocol")
	command.Flags().StringVar(&certFile, "tls-cert", "", "serve TLS with the certificate chain in this PEM `file`")
	command.Flags().StringVar(&keyFile, "tls-key", "", "the PEM `file` with the certificate's key")
	s.logging.addFlags(command)
	return command
}

func (s *session) announce(server served) {
	text := fmt.Sprintf("Freshet is serving at %s\n\nOpen the monitor (the link works once; %s monitor makes another):\n  %s\n",
		server.URL, s.program(), server.Monitor)
	sources := server.app.Transfers().Plan.Sources
	if i := slices.IndexFunc(sources, func(s *plan.Source) bool { return s.Spec.Files == nil && s.Spec.Pull == nil }); i >= 0 {
		text += fmt.Sprintf("\nPush records:\n  %s\n", s.pushCommand(server.URL, sources[i].Name, "--data-binary @records.ndjson"))
	}
	if server.SQL != "" {
		text += fmt.Sprintf("\nQuery with psql, or any tool for PostgreSQL:\n  %s\n", s.psqlCommand(server.SQL))
	}
	_ = s.result(server, "%s", text) // a server needs nobody to listen
}

func (s *session) runServer(ctx context.Context, on app.Listening, ready func(served)) error {
	running, a, err := app.Reach(ctx, s.dir, app.Open)
	if err != nil {
		return err
	}
	if running != nil {
		return fmt.Errorf("a server is running this project already, at %s; stop it first", running.URL)
	}
	a.LimitMemory()
	_ = project.WriteSchema(s.dir) // only editors miss it
	return errors.Join(a.Serve(ctx, on, func(url string) {
		link, err := signInLink(ctx, a.Client())
		if err != nil { // as on a full disk, which is no reason not to answer queries
			slog.Warn("there is no link for the monitor; sign in with a token", "error", err)
		}
		ready(served{app: a, URL: url, SQL: a.SQLAddress(), Monitor: url + link.Path})
	}), a.Close())
}

// pushCommand is a command to paste. It names the token's file, so that the token itself stays out of logs.
func (s *session) pushCommand(url, source, data string) string {
	return fmt.Sprintf(`curl -H "Authorization: Bearer $(cat %s)" '%s/v1/sources/%s/records?wait=active' %s`, s.tokenFile(), url, source, data)
}

func (s *session) psqlCommand(address string) string {
	return fmt.Sprintf(`PGPASSWORD="$(cat %s)" psql %s`, s.tokenFile(), shellWord("postgres://"+auth.Owner+"@"+address+"/freshet"))
}

func (s *session) tokenFile() string {
	return shellWord(filepath.Join(s.dir, project.DataFolder, auth.OwnerFile))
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
