package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"freshet/internal/api"
)

// process is a command that runs until it is stopped.
type process struct {
	cmd    *exec.Cmd
	stdout io.Reader
	log    strings.Builder // to be read once it has ended
}

func launch(cmd *exec.Cmd) (p *process, err error) {
	p = &process{cmd: cmd}
	cmd.Stderr = &p.log
	if p.stdout, err = cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return p, cmd.Start()
}

var serveArgs = []string{"serve", "--json", "--listen", "127.0.0.1:0"}

// ready waits for a server to print its URL.
func (p *process) ready() (string, error) {
	var printed struct{ URL string }
	if err := json.NewDecoder(p.stdout).Decode(&printed); err != nil || printed.URL == "" {
		return "", errors.Join(errors.New("the server did not start"), p.end(syscall.SIGKILL), errors.New(p.log.String()))
	}
	return printed.URL, nil
}

// end sends a signal and waits. It does nothing to a process that it has ended before.
func (p *process) end(signal syscall.Signal) error {
	if p.cmd.ProcessState != nil {
		return nil
	}
	_ = p.cmd.Process.Signal(signal) // if it has ended by itself, Wait says how
	return p.cmd.Wait()
}

func (p *process) kill() { _ = p.end(syscall.SIGKILL) }

// server is a running freshet serve.
type server struct {
	*process
	t          *testing.T
	url, token string
}

func (p *project) launch(args ...string) *process {
	p.t.Helper()
	started, err := launch(p.command(args...))
	must(p.t, err)
	p.t.Cleanup(func() {
		if started.kill(); p.t.Failed() && started.log.Len() > 0 {
			p.t.Logf("the server's log:\n%.3000s", &started.log)
		}
	})
	return started
}

func (p *project) serve() *server {
	p.t.Helper()
	started := p.launch(serveArgs...)
	url, err := started.ready()
	must(p.t, err)
	token, err := os.ReadFile(p.dataFile("token"))
	must(p.t, err)
	return &server{started, p.t, url, strings.TrimSpace(string(token))}
}

func (s *server) stop() {
	s.t.Helper()
	must(s.t, s.end(syscall.SIGTERM))
}

type answer struct {
	status int
	header http.Header
	body   string
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// try makes a call. The headers come in pairs of name and value.
func (s *server) try(method, path string, body io.Reader, headers ...string) (answer, error) {
	request, err := http.NewRequest(method, s.url+path, body)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}, errors.Join(err, response.Body.Close())
}

func (s *server) call(method, path, body string, headers ...string) answer {
	s.t.Helper()
	a, err := s.try(method, path, strings.NewReader(body), headers...)
	if err != nil {
		s.t.Errorf("%s %s: %v", method, path, err)
	}
	return a
}

// into decodes an answer that has to be a success.
func into[T any](t *testing.T, a answer) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &value); err != nil || a.status != http.StatusOK {
		t.Errorf("the answer is %d %.1000s (%v)", a.status, a.body, err)
	}
	return value
}

// refused checks that an answer is a problem document whose detail has the given parts.
func refused(t *testing.T, a answer, status int, parts ...string) {
	t.Helper()
	var problem struct {
		Status        int
		Title, Detail string
	}
	err := json.Unmarshal([]byte(a.body), &problem)
	if kind := a.header.Get("Content-Type"); err != nil || a.status != status || problem.Status != status ||
		problem.Title == "" || kind != "application/problem+json" {
		t.Errorf("the answer is %d %s %.500s, want a problem with status %d", a.status, kind, a.body, status)
		return
	}
	contains(t, problem.Detail, parts...)
}

const (
	pushPath = "/v1/sources/web/records"
	waitPath = pushPath + "?wait=active"
)

// push pushes to the source web, and returns once queries see it.
func (s *server) push(body string, headers ...string) api.Receipt {
	s.t.Helper()
	return into[api.Receipt](s.t, s.call(http.MethodPost, waitPath, body, headers...))
}

func (s *server) ask(sql string) answer {
	s.t.Helper()
	body, _ := json.Marshal(api.Query{SQL: sql})
	return s.call(http.MethodPost, "/v1/query", string(body))
}

// rows gives a query's rows, as the server wrote them.
func (s *server) rows(sql string) string {
	s.t.Helper()
	return string(into[struct{ Rows json.RawMessage }](s.t, s.ask(sql)).Rows)
}

func (s *server) expect(sql, rows string) {
	s.t.Helper()
	equal(s.t, sql, s.rows(sql), rows)
}
