package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// systemCall is the beginning or the end of one. strace holds a thread at both, so its order is the order of causes.
type systemCall struct {
	name, file string // a path, or socket:[inode]
	thread     string
	data       []byte
	last       int64 // its last argument: the offset of a pwrite64, the length of an ftruncate
	ended      bool  // and has succeeded
}

// underStrace has the project's commands traced from now on, on a disk that takes 20 ms for each fsync, so that whatever
// does not wait for one overtakes it. The function that it gives reads the trace of a command that has ended.
func (p *project) underStrace() (read func() []systemCall) {
	p.t.Helper()
	if _, err := exec.LookPath("strace"); err != nil && os.Getenv("CI") == "" {
		p.t.Skip("strace is not installed; run scripts/install-test-servers")
	}
	path := filepath.Join(p.t.TempDir(), "trace")
	p.under = []string{
		"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "-y", "-x", "--string-limit=70000", "--output=" + path, "--signal=none",
		"--trace=read,write,pwrite64,ftruncate,fsync,fdatasync", "--inject=fsync,fdatasync:delay_enter=20000",
	}
	return func() []systemCall {
		trace, err := os.ReadFile(path)
		must(p.t, err)
		return parseTrace(p.t, string(trace))
	}
}

var (
	callBegins = regexp.MustCompile(`^(\w+)\(\d+<([^>]*)>`)
	callEnds   = regexp.MustCompile(`(\d*) ?\) += (\d+)( \(DELAYED\))?$`)
)

func parseTrace(t *testing.T, trace string) (calls []systemCall) {
	unfinished := map[string]string{} // by thread
	for line := range strings.SplitSeq(trace, "\n") {
		thread, text, _ := strings.Cut(line, " ")
		text, isCut := strings.CutSuffix(strings.TrimSpace(text), " <unfinished ...>")
		isResumed := strings.HasPrefix(text, "<... ")
		if isCut {
			unfinished[thread] = text
		} else if _, rest, _ := strings.Cut(text, " resumed>"); isResumed {
			text = unfinished[thread] + rest
		}
		head := callBegins.FindStringSubmatch(text)
		if head == nil {
			continue
		}
		call := systemCall{name: head[1], file: head[2], thread: thread}
		if from, to := strings.IndexByte(text, '"'), strings.LastIndexByte(text, '"'); from >= 0 {
			data, err := strconv.Unquote(text[from : to+1])
			must(t, err)
			call.data = []byte(data)
		}
		if !isResumed {
			calls = append(calls, call)
		}
		if tail := callEnds.FindStringSubmatch(text[max(len(text)-60, 0):]); tail != nil && !isCut {
			result, _ := strconv.Atoi(tail[2]) // it is digits
			call.last, _ = strconv.ParseInt(tail[1], 10, 64)
			call.data, call.ended = call.data[:min(result, len(call.data))], true
			calls = append(calls, call)
		}
	}
	return calls
}
