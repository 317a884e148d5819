package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"freshet/internal/testpg/child"
)

// plainProject leaves every setting at its default.
const plainProject = `sources:
  web:
    push: {}
    fields:
%s
stores:
  bookings:
    key: [id]
transfers:
  web: {from: web, to: bookings}
`

const (
	pushPath   = "/v1/sources/web/records"
	ndjsonType = "application/x-ndjson"
)

type freshet struct {
	binary, dir string
	settings    string // the lines of the project that are not about its objects
	data        dataset
	api         endpoint
	process     *child.Process
	*peakSampler
}

func startFreshet(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	return startProject(ctx, plainProject, dir, data, opts)
}

// startProject takes a project with a place for the dataset's fields.
func startProject(ctx context.Context, pattern, dir string, data dataset, opts options) (*freshet, error) {
	if _, err := exec.LookPath(opts.freshetPath); err != nil {
		return nil, notInstalledError{fmt.Errorf("there is no program %s; run `make build`", opts.freshetPath)}
	}
	settings := opts.settings
	if opts.memory != "" {
		settings += "memory: " + opts.memory + "\n"
	}
	project := strings.Replace(pattern, "%s", joinColumns(data.columns(), "      {name}: {type}", "\n"), 1) + settings
	if err := os.WriteFile(filepath.Join(dir, "freshet.yaml"), []byte(project), 0o600); err != nil {
		return nil, err
	}
	port, err := child.FreePort()
	if err != nil {
		return nil, err
	}
	f := &freshet{binary: opts.freshetPath, dir: dir, settings: settings, data: data, api: newEndpoint("tcp", fmt.Sprintf("127.0.0.1:%d", port), rand.Text())}

	cmd := exec.Command(f.binary, "-C", dir, "serve", "--listen", f.api.address)
	cmd.Env = append(os.Environ(), "FRESHET_TOKEN="+f.api.token)
	if f.process, err = child.Start(ctx, cmd, filepath.Join(dir, "log"), f.api.ready); err != nil {
		return nil, err
	}
	f.peakSampler = startPeakSampler(f.process.PID(), filepath.Join(dir, ".freshet"))
	return f, nil
}

func (f *freshet) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	if err := pushAll(ctx, bodies, f.Push); err != nil {
		return err
	}
	return f.Settle(ctx)
}

func (f *freshet) Push(ctx context.Context, body []byte) error {
	_, err := f.post(ctx, pushPath, ndjsonType, body)
	return err
}

func (f *freshet) Settle(ctx context.Context) error {
	_, err := f.post(ctx, pushPath+"?wait=active", ndjsonType, nil)
	return err
}

func (f *freshet) LoadFile(ctx context.Context, path string) error {
	return f.command(ctx, "load", "web", path)
}

// command runs one of Freshet's commands, which finds the server.
func (f *freshet) command(ctx context.Context, args ...string) error {
	output, err := exec.CommandContext(ctx, f.binary, append([]string{"-C", f.dir}, args...)...).CombinedOutput()
	if err != nil {
		return f.process.Explain(fmt.Errorf("freshet %s: %w: %s", strings.Join(args, " "), err, output))
	}
	return nil
}

func (f *freshet) Query(ctx context.Context, sql string) (answer, error) {
	request, err := json.Marshal(map[string]string{"sql": sql})
	if err != nil {
		return nil, err
	}
	response, err := f.post(ctx, "/v1/query", "application/json", request)
	if err != nil {
		return nil, err
	}
	var result struct {
		Rows [][]json.RawMessage `json:"rows"`
	}
	if err := json.Unmarshal(response, &result); err != nil {
		return nil, fmt.Errorf("answer to %q: %w", sql, err)
	}
	rows := make(answer, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(bytes.Trim(value, `"`))) // no text in the dataset needs escaping
		}
	}
	return rows, nil
}

func (f *freshet) post(ctx context.Context, path, contentType string, body []byte) ([]byte, error) {
	response, err := f.api.call(ctx, http.MethodPost, path, contentType, body)
	return response, f.process.Explain(err)
}

func (f *freshet) Version(ctx context.Context) (string, error) {
	output, err := exec.CommandContext(ctx, f.binary, "version").Output()
	if err != nil {
		return "", fmt.Errorf("%s version: %w", f.binary, err)
	}
	return strings.Join(strings.Fields(string(output)), " "), nil
}

func (f *freshet) Close() error {
	f.stopSampling()
	f.api.client.CloseIdleConnections()
	return f.process.Stop(syscall.SIGTERM)
}
