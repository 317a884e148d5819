package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"freshet/internal/alert"
)

// These steps reach outside Freshet, so one that is interrupted happens again. Both pass on the run and the step, by
// which the other side can tell.

func (d doing) webhook(ctx context.Context) (string, error) {
	const defaultTimeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.Timeout, defaultTimeout))
	defer cancel()
	about := struct {
		Chain  string   `json:"chain"`
		Run    string   `json:"run"`
		Step   string   `json:"step"`
		Failed []string `json:"failed_steps"`
	}{d.Run.Chain, d.Run.ID, d.ID, []string{}}
	for _, failed := range d.Run.Failed() {
		about.Failed = append(about.Failed, failed.ID)
	}
	body, err := json.Marshal(about)
	if err != nil {
		return "", err
	}
	headers := map[string]string{"Idempotency-Key": d.Run.ID + "/" + url.PathEscape(d.ID)}
	for name, value := range d.Headers {
		headers[http.CanonicalHeaderKey(name)] = value
	}
	return "it was answered", alert.Post(ctx, d.URL, headers, cmp.Or(d.Body, string(body)))
}

// ProjectVariable gives a command the folder of the project whose chain runs it.
const ProjectVariable = "FRESHET_PROJECT"

func (d doing) command(ctx context.Context) (string, error) {
	const grace = 3 * time.Second
	var output tail
	command := exec.CommandContext(ctx, d.Arguments[0], d.Arguments[1:]...)
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = d.Project.Dir, &output, &output, grace
	command.Env = append(command.Environ(), "FRESHET_CHAIN="+d.Run.Chain, "FRESHET_RUN="+d.Run.ID, "FRESHET_STEP="+d.ID,
		ProjectVariable+"="+d.Project.Dir)
	// In a group of its own, all that it has started can be ended with it.
	command.SysProcAttr = tiedToParent(&syscall.SysProcAttr{Setpgid: true})
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	runtime.LockOSThread() // the tie is to the thread
	defer runtime.UnlockOSThread()
	err := command.Run()
	if ctx.Err() != nil && command.Process != nil {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // there may be nobody left
	}
	said := output.lines(d.Project.Conceal)
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) { // that is a success which has left something running
		return "", errors.New(strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", d.Arguments[0], err, said)))
	}
	return said, nil
}

// tail keeps the end of what a command writes.
type tail struct{ text []byte }

func (t *tail) Write(text []byte) (int, error) {
	const kept = 64 << 10
	t.text = append(t.text, text...)
	t.text = t.text[max(len(t.text)-kept, 0):]
	return len(text), nil
}

// lines gives the last few. It conceals before it cuts, so that no part of a secret is left.
func (t *tail) lines(conceal func(string) string) string {
	const mostLines, mostBytes = 10, 2000
	text := strings.TrimSpace(conceal(string(t.text)))
	lines := strings.Split(strings.ToValidUTF8(text[max(len(text)-mostBytes, 0):], ""), "\n")
	return strings.Join(lines[max(len(lines)-mostLines, 0):], "\n")
}
