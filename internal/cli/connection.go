package cli

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/auth"
)

// urlVariable names a server that may be on another machine.
const urlVariable = "FRESHET_URL"

// connection is the way to a project's API.
type connection struct {
	*api.Client
	local *app.App // nil if a server runs
	// tidy is what has to be done before the project is closed, since no server is there to do it in the background.
	tidy func() error
}

// connect finds the server, or else opens the project.
func (s *session) connect(ctx context.Context) (*connection, error) {
	if url := os.Getenv(urlVariable); url != "" {
		if !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://") {
			return nil, usage("FRESHET_URL has to start with http:// or https://")
		}
		return &connection{Client: &api.Client{URL: url, Token: os.Getenv(auth.EnvironmentVariable)}}, nil
	}
	open := app.Open
	if s.leavePlan {
		open = app.OpenData
	}
	client, local, err := app.Reach(ctx, s.dir, open)
	if local == nil {
		return &connection{Client: client}, err
	}
	c := &connection{local.Client(), local, func() (err error) {
		if (s.changes || s.loads) && ctx.Err() == nil {
			err = local.Finish(ctx)
		}
		if s.loads && err == nil && ctx.Err() == nil {
			_, err = local.Client().Post(ctx, prunePath, struct{}{})
		}
		return err
	}}
	if local.LimitMemory(); !s.leaveDue && !s.leavePlan {
		local.Start()
		if err := local.Daemon().Settle(ctx); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

func (c *connection) close() error {
	if c.local == nil {
		return nil
	}
	if err := c.tidy(); err != nil {
		slog.Error("what a server would do after the command has failed", "error", err) // the command's own work is done
	}
	return c.local.Close()
}

// call makes one call of the API and prints its answer: as it is with --json, and otherwise through show. A call with
// a body is a POST.
func call[T any](c *cobra.Command, s *session, path string, body any, show func(T) error) (answer T, err error) {
	connected, err := s.connect(c.Context())
	if err != nil {
		return answer, err
	}
	var raw []byte
	if body == nil {
		raw, err = connected.Get(c.Context(), path)
	} else {
		raw, err = connected.Post(c.Context(), path, body)
		s.changes = err == nil && path != queryPath && !s.leaveDue && !s.leavePlan && !s.previews
	}
	if err := errors.Join(err, connected.close()); err != nil {
		return answer, err
	}
	if s.json {
		if _, err := s.out.Write(raw); err != nil {
			return answer, err
		}
	}
	if err := json.Unmarshal(raw, &answer); err != nil || s.json {
		return answer, err
	}
	return answer, show(answer)
}
