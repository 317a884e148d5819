package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"freshet/internal/project"
)

var notInVariables = regexp.MustCompile(`[^A-Z0-9_]+`)

// keepSecret puts a connection's URL into the folder's .env, which only its owner can read and git ignores. It gives the
// name of the variable, which is one that has no other value there or in the environment.
func keepSecret(dir, connection, url string) (variable string, _ error) {
	path := filepath.Join(dir, project.DotenvName)
	present, err := godotenv.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // the parser's error would quote the file
		return "", fmt.Errorf("%s cannot be read; check its permissions, and that each line is NAME=value", path)
	}
	stem := notInVariables.ReplaceAllString(strings.ToUpper(connection), "_")
	isTaken := func() bool {
		inFile, isInFile := present[variable]
		set, isSet := os.LookupEnv(variable)
		return isInFile && inFile != url || isSet && set != url
	}
	variable = stem + "_URL"
	for n := 2; isTaken(); n++ {
		variable = fmt.Sprint(stem, "_", n, "_URL")
	}
	line := variable + "='" + url + "'"
	if strings.Contains(url, "'") {
		line, _ = godotenv.Marshal(map[string]string{variable: url}) // it never fails
	}
	if read, err := godotenv.Unmarshal(line); err != nil || read[variable] != url {
		return "", errors.New("the URL has characters that .env cannot hold; write them as %XX")
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	} else if err := addLine(filepath.Join(dir, ".gitignore"), project.DotenvName, 0o666); err != nil {
		return "", err
	} else if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) || present[variable] == url {
		return variable, err
	}
	return variable, addLine(path, line, 0o600)
}

// addLine appends a line to a file that does not have it.
func addLine(path, line string, mode fs.FileMode) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || slices.Contains(strings.Split(string(content), "\n"), line) {
		return err
	}
	if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		line = "\n" + line
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
