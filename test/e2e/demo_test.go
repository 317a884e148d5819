package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestDemoPrintsCommandsThatWork(t *testing.T) {
	needPrograms(t, "curl", "psql")
	p := embedded(t, "")
	temporary := t.TempDir()
	p.env = append(p.env, "TMPDIR="+temporary)
	demo := p.launch("demo", "--listen", "127.0.0.1:0", "--sql-listen", "127.0.0.1:0")
	printed := ""
	for lines := bufio.NewScanner(demo.stdout); lines.Scan() && !strings.HasPrefix(lines.Text(), "Ctrl-C"); {
		if command, ok := strings.CutPrefix(lines.Text(), "  "); ok {
			if strings.Contains(command, " psql ") {
				command += ` -X -c '\dv'`
			}
			output, err := exec.CommandContext(t.Context(), "sh", "-c", strings.TrimSuffix(command, " --watch")).CombinedOutput()
			if printed += string(output); err != nil {
				t.Errorf("%s: %v\n%s", command, err, output)
			}
		}
	}
	contains(t, printed, "The server is running", `"records":1,"invalid":0`, "Lisbon", "on request", "1 file, 5 records", "| view |")
	must(t, demo.end(syscall.SIGINT))
	left, err := os.ReadDir(temporary)
	must(t, err)
	equal(t, "folders left", len(left), 0)
	equal(t, "log", regexp.MustCompile(`.* INFO .*\n`).ReplaceAllString(demo.log.String(), ""), "")
}
