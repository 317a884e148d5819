package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"freshet/internal/problem"
)

// candidate is a file as a look at its folder found it.
type candidate struct {
	path     string
	name     string // by which it is recognised and shown
	stamp    string
	modified time.Time
}

// temporary matches the names that programs give to files and folders that they are still working on.
var temporary = regexp.MustCompile(`(?i)(^|/)(\.|~\$)|(\.(part|partial|filepart|tmp|temp|crdownload|download|swp)|~)$`)

// pattern splits the source's path into the folder that it starts from, and the rest.
func (l *Loader) pattern() (folder, rest string) {
	folder, rest = doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(l.settings.Path.Value)))
	return l.absolute(filepath.FromSlash(folder)), rest
}

func (l *Loader) shownPattern() string {
	return cmp.Or(l.settings.Path.Template, l.settings.Path.Value)
}

// matches gives the files that the source's path matches, in order. A folder that is not there yet has none.
func (l *Loader) matches() (found []candidate, err error) {
	if !l.HasPath() {
		return nil, nil
	}
	folder, rest := l.pattern()
	paths, err := doublestar.Glob(os.DirFS(folder), rest, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, problem.New(problem.Invalid, "the files of %s cannot be listed: %w", l.shownPattern(), err)
	}
	folders := map[string]string{}
	for _, path := range paths {
		if temporary.MatchString(path) && path != rest {
			continue
		}
		path = filepath.Join(folder, filepath.FromSlash(path))
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist): // it has just been moved away
		case err != nil:
			return nil, unopened(l.nameOf(path, folders), err)
		case info.Mode().IsRegular():
			found = append(found, candidate{path, l.nameOf(path, folders), stampOf(info), info.ModTime()})
		case info.IsDir() && len(paths) == 1 && filepath.Base(path) == rest:
			return nil, problem.New(problem.Invalid, "the path %s is a folder; add a pattern for its files, such as /*.csv", l.shownPattern())
		}
	}
	return inOrder(found), nil
}

// named looks at all the files before any is loaded, so that a slip in one name loads none.
func (l *Loader) named(paths []string) (found []candidate, _ error) {
	folders := map[string]string{}
	for _, path := range paths {
		path = l.absolute(path)
		name := l.nameOf(path, folders)
		info, err := statFile(path, name)
		if err != nil {
			return nil, err
		}
		found = append(found, candidate{path, name, stampOf(info), info.ModTime()})
	}
	return inOrder(found), nil
}

func inOrder(found []candidate) []candidate {
	slices.SortFunc(found, func(a, b candidate) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(found, func(a, b candidate) bool { return a.name == b.name })
}

// Confine refuses paths that the source's own does not match. Its answer does not tell whether they exist.
func (l *Loader) Confine(paths []string) error {
	found, err := l.matches()
	for _, path := range paths {
		if err == nil && !slices.ContainsFunc(found, func(c candidate) bool { return c.path == l.absolute(path) }) {
			err = problem.New(problem.Forbidden, "%s is not among the files that the path of source %q matches; "+
				"send its content instead, as freshet load does with FRESHET_URL", path, l.source.Name)
		}
	}
	return err
}

func (l *Loader) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.dir, path)
}

// nameOf gives one name to all the ways of reaching a file's folder. Within the project's folder it is relative, so
// that moving the project loads nothing again. Folders keeps the links that have been followed.
func (l *Loader) nameOf(path string, folders map[string]string) string {
	folder, base := filepath.Split(path)
	if folders[folder] == "" {
		folders[folder] = realPath(folder)
	}
	name := filepath.Join(folders[folder], base)
	if relative, err := filepath.Rel(l.dir, name); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	return asText(filepath.ToSlash(name))
}

// nameOfCopy takes a copy that was sent from this very machine for the file itself.
func (l *Loader) nameOfCopy(path string) string {
	if filepath.IsAbs(path) {
		return l.nameOf(path, map[string]string{})
	}
	return asText(path)
}

// asText spells out the bytes of a name that a database cannot keep as text.
func asText(name string) string {
	if utf8.ValidString(name) && !strings.Contains(name, "\x00") {
		return name
	}
	return strings.Trim(strconv.Quote(name), `"`)
}

// realPath makes a path absolute and follows its links, as far as that is possible.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}
