package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/joho/godotenv"
)

const dotenvName = ".env"

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

func (r *reader) readDotenv() {
	var err error
	r.dotenv, err = godotenv.Read(filepath.Join(r.project.Dir, dotenvName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The parser's error would quote the file, secrets and all.
		r.fail(Place{File: dotenvName}, "the file cannot be read; check its permissions, and that each line is NAME=value")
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
			if value, set = r.dotenv[name]; !set {
				r.fail(n.at, "%s is not set; set it in the environment or in %s", match, dotenvName)
			}
		}
		return value
	})
	return text, r.failures == failures
}

// shown gives a value for a message. What came from the environment may be a secret, so it is shown as it was written.
func (r *reader) shown(text Text) string { return cmp.Or(r.written[text.Value], text.Value) }
