package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/backup"
)

func (s *session) backup() *cobra.Command {
	return &cobra.Command{
		Use: "backup DIR", Short: "Copy all the project's data into a new folder, while it runs", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			s.leavePlan = true
			connected, err := s.connect(c.Context())
			if err != nil {
				return err
			}
			folder, err := backup.Save(c.Context(), args[0], func() (io.ReadCloser, error) {
				response, err := connected.Stream(c.Context(), http.MethodPost, api.BackupPath, nil)
				if err != nil {
					return nil, err
				}
				return response.Body, nil
			})
			if err := errors.Join(err, connected.close()); err != nil {
				return err
			}
			return s.result(folder.Summary(), "Wrote %s to %s.\n", describeBackup(folder.Summary()), args[0])
		},
	}
}

func describeBackup(b backup.Summary) string {
	return fmt.Sprintf("the backup of %s (%s, %s, %s)", moment(b.TakenAt), count(int64(b.Tables), "table"), count(b.Rows, "row"),
		humanize.Bytes(uint64(b.Bytes))) //nolint:gosec // it is a size
}

func (s *session) restore() *cobra.Command {
	var onlyVerify bool
	command := &cobra.Command{
		Use: "restore DIR", Short: "Fill a project that has no data from a backup, on either engine", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if os.Getenv(urlVariable) != "" && !onlyVerify {
				return usage("a restore runs in the project's folder, with no server; unset %s", urlVariable)
			}
			folder, err := backup.Open(c.Context(), args[0])
			if err != nil {
				return err
			} else if onlyVerify {
				return s.result(folder.Summary(), "Nothing is missing or damaged in %s.\n", describeBackup(folder.Summary()))
			}
			restored, err := app.Restore(c.Context(), s.dir, folder)
			if err != nil {
				return fmt.Errorf("nothing was restored: %w", err)
			}
			return s.result(restored, "%s", describeRestore(restored))
		},
	}
	command.Flags().BoolVar(&onlyVerify, "verify", false, "only check that the backup is complete and undamaged")
	return command
}

func describeRestore(r app.Restored) string {
	lines := []string{fmt.Sprintf("Restored %s on %s.", describeBackup(r.Backup), r.Engine)}
	for _, change := range r.Changes {
		lines = append(lines, fmt.Sprintf("Since the backup, %s %s was %s.", change.Kind, change.Name, change.Action))
	}
	var stopped []string
	for _, s := range r.Sources {
		switch {
		case s.Gap != "":
			lines = append(lines, fmt.Sprintf("Source %s: %s", s.Name, s.Gap))
		case s.Unknown != "":
			lines = append(lines, fmt.Sprintf("Source %s could not be checked for a gap: %s", s.Name, s.Unknown))
		default:
			lines = append(lines, fmt.Sprintf("Source %s has no gap, and can go on where it was.", s.Name))
		}
		if s.Stopped {
			stopped = append(stopped, shellWord(s.Name))
		}
	}
	for _, note := range r.Notes {
		lines = append(lines, "Note: "+note)
	}
	if len(stopped) > 0 {
		lines = append(lines, "Real time is stopped for pulled sources. Once the project that the backup is of no longer runs, "+
			"and any gap is mended: freshet realtime start "+strings.Join(stopped, " "))
	}
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return strings.Join(lines, "\n") + "\n"
}
