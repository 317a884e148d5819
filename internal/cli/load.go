package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/source/files"
)

func (s *session) load() *cobra.Command {
	var load api.Load
	command := &cobra.Command{
		Use: "load SOURCE [FILE…]", Short: "Load files or what a database has, and wait until the real-time transfers have taken it",
		Long: "Load stages each file as one request, in the order of their names. Without FILE it takes the files that the\n" +
			"source's path matches. A file that has been loaded is left alone until its content changes.\n" +
			"For a source that reads a database it stages what is new there, or with --full all rows again.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			s.loads = true
			for _, file := range args[1:] {
				path, err := filepath.Abs(file)
				if err != nil {
					return err
				}
				load.Files = append(load.Files, path)
			}
			if load.Files = slices.Compact(slices.Sorted(slices.Values(load.Files))); load.Full && len(load.Files) > 1 {
				return usage("--full takes one file, which has all that the source holds, and not %d", len(load.Files))
			}
			connected, err := s.connect(c.Context())
			if err != nil {
				return err
			}
			l := loader{connected.Client, "/v1/sources/" + url.PathEscape(strings.TrimPrefix(args[0], "source/")), newProgress()}
			loaded, err := l.load(c.Context(), load)
			l.progress.end()
			if err := errors.Join(err, connected.close()); err != nil {
				return err
			}
			if loaded.Error != "" {
				fmt.Fprintln(os.Stderr, "freshet:", strings.Join(harmlessLines(loaded.Error), "\n"))
			}
			return redIf(loaded.Status, s.result(loaded, "%s", describeLoad(loaded)))
		},
	}
	command.Flags().BoolVar(&load.Full, "full", false, "the one file, the newest match or the table has all that the source holds: rows that it lacks are deleted")
	command.Flags().BoolVar(&load.Again, "again", false, "load files that have been loaded before, too")
	return command
}

func harmlessLines(text string) (lines []string) {
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, harmless(line))
	}
	return lines
}

func describeLoad(loaded api.Loaded) string {
	if len(loaded.Files) == 0 {
		return "There is nothing new to load.\n"
	}
	t, hints := newTable("FROM", "REQUEST", "STATUS", ">RECORDS", ">FAILED", ">HELD"), ""
	for _, f := range loaded.Files {
		if f.Duplicate {
			f.Status, hints = "loaded before", "To repeat a file that was loaded before, add --again.\n"
		}
		t.add(f.File, f.Request, f.Status, number(f.Records), number(f.Failed), number(f.Held))
	}
	if loaded.Failed > 0 {
		hints += "The failed records are on the error stack; see freshet status.\n"
	} else if loaded.Invalid > 0 {
		hints += "Some records do not convert; see freshet request show " + loaded.Request + ".\n"
	}
	return t.String() + hints
}

// loader makes the calls of one load.
type loader struct {
	client   *api.Client
	source   string // the start of its routes
	progress *progress
}

// load names the files to a server on this machine, and sends them to any other.
func (l loader) load(ctx context.Context, load api.Load) (api.Loaded, error) {
	if os.Getenv(urlVariable) == "" || len(load.Files) == 0 {
		body, err := json.Marshal(load)
		if err != nil {
			return api.Loaded{}, err
		}
		return l.call(ctx, "/load?progress=true", bytes.NewReader(body))
	}
	all := api.NothingLoaded()
	if err := files.CheckNames(load.Files); err != nil {
		return all, err
	}
	var stall error // the last answer tells how the transfers stand
	for _, path := range load.Files {
		one, err := l.send(ctx, path, load)
		if err != nil && len(all.Files) == 0 {
			return all, err
		} else if err != nil {
			all.Fail(err)
			break
		}
		for _, file := range one.Files {
			all.Add(file)
		}
		if stall = nil; one.Error != "" {
			stall = errors.New(one.Error)
		}
	}
	if stall != nil {
		all.Fail(stall)
	}
	return all, nil
}

func (l loader) send(ctx context.Context, path string, load api.Load) (_ api.Loaded, err error) {
	file, err := files.Open(ctx, path, path, files.NamedQuiet)
	if err != nil {
		return api.Loaded{}, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	parameters := url.Values{"file": {path}, "full": {fmt.Sprint(load.Full)}, "again": {fmt.Sprint(load.Again)}, "progress": {"true"}}
	loaded, err := l.call(ctx, "/files?"+parameters.Encode(), &upload{file: file, content: file.Content(), name: path, progress: l.progress})
	if err != nil {
		err = cmp.Or(file.Unchanged(), err)
	}
	return loaded, err
}

// upload ends with an error if the file has changed, so that the server never gets the whole of it.
type upload struct {
	file     *files.File
	content  *io.SectionReader
	name     string
	sent     int64
	progress *progress
}

func (u *upload) Read(to []byte) (int, error) {
	n, err := u.content.Read(to)
	u.sent += int64(n)
	if u.progress.show("sending "+filepath.Base(u.name), u.sent, u.content.Size()); errors.Is(err, io.EOF) {
		err = cmp.Or(u.file.Unchanged(), err)
	}
	return n, err
}

// call follows the events of one call to its end.
func (l loader) call(ctx context.Context, route string, body io.Reader) (api.Loaded, error) {
	response, err := l.client.Stream(ctx, http.MethodPost, l.source+route, body)
	if err != nil {
		return api.Loaded{}, err
	}
	defer func() { _ = response.Body.Close() }() // the last event has told all
	for events := json.NewDecoder(response.Body); ; {
		var event api.LoadEvent
		switch err := events.Decode(&event); {
		case err != nil:
			return api.Loaded{}, fmt.Errorf("the load was interrupted (%w); each file is staged wholly or not at all, "+
				"and freshet request list shows which", err)
		case event.Loaded != nil:
			return *event.Loaded, nil
		case event.Error != "":
			return api.Loaded{}, errors.New(event.Error)
		case event.Step == "copying":
			l.progress.showRows("copying "+event.File, event.Done, event.Size)
		case event.File != "":
			l.progress.show(event.Step+" "+filepath.Base(event.File), event.Done, event.Size)
		default:
			l.progress.show(event.Step, 0, 0)
		}
	}
}
