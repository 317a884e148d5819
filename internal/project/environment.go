package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// DotenvName is the file in which a ${NAME} is looked up after the environment.
const DotenvName = ".env"

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// substitution is a ${NAME} that was used.
type substitution struct{ name, value string }

func (r *reader) readDotenv() {
	var err error
	r.project.dotenv, err = godotenv.Read(filepath.Join(r.project.Dir, DotenvName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The parser's error would quote the file, secrets and all.
		r.fail(Place{File: DotenvName}, "the file cannot be read; check its permissions, and that each line is NAME=value")
	}
}

// substitute fills in each ${NAME} of a scalar.
func (r *reader) substitute(n node) (text string, ok bool) {
	failures := r.failures
	text = variable.ReplaceAllStringFunc(n.text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			r.fail(n.at, "%s has a ${ that does not start a ${NAME}; for the two characters themselves write $${", n.key)
			return ""
		}
		name := match[2 : len(match)-1]
		value, set := os.LookupEnv(name)
		if !set {
			if value, set = r.project.dotenv[name]; !set {
				r.fail(n.at, "%s is not set; set it in the environment or in %s", match, DotenvName)
			}
		}
		r.project.variables = append(r.project.variables, substitution{match, value})
		return value
	})
	return text, r.failures == failures
}

// shown gives a value for a message. What came from the environment may be a secret, so it is shown as it was written.
func (r *reader) shown(text Text) string { return cmp.Or(r.written[text.Value], text.Value) }

// Conceal puts ${NAME} in place of each value from the environment that a message quotes.
func (p *Project) Conceal(message string) string {
	const shortestSecret = 6 // shorter values are settings such as 100 or EUR, which a message may well have by chance
	longestFirst := func(a, b substitution) int { return cmp.Compare(len(b.value), len(a.value)) }
	for _, used := range slices.SortedFunc(slices.Values(p.variables), longestFirst) {
		value := strings.Trim(used.value, "' \t\r\n")
		// PostgreSQL quotes a name in lower case.
		if quoted, err := regexp.Compile("(?i)" + regexp.QuoteMeta(value)); err == nil && len(value) >= shortestSecret {
			message = quoted.ReplaceAllLiteralString(message, used.name)
		}
	}
	return message
}
