package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/htmlindex"
)

// Files is a source whose records come in files.
type Files struct {
	Path    Text // a pattern, from the project's folder; without one, files are named to the command
	IfEmpty IfEmpty
	Reading
}

// IfEmpty says what a load does that finds no file, or one without records.
type IfEmpty string

// The choices.
const (
	EmptyIsOK  IfEmpty = "ok"
	EmptyFails IfEmpty = "fail"
)

// Reading has the settings for what a file does not tell by itself. The zero value leaves all to the file.
type Reading struct {
	Delimiter rune
	Decimal   rune // '.' or ','
	Encoding  string
	Sheet     string
}

func (r *reader) files(n node) *Files {
	f := &Files{IfEmpty: EmptyIsOK}
	r.read(n, settings{
		"path": func(n node) {
			if f.Path = r.text(n); !doublestar.ValidatePattern(filepath.ToSlash(f.Path.Value)) {
				r.fail(n.at, "path %q is not a pattern like inbox/*.csv", r.shown(f.Path))
			}
		},
		"delimiter": func(n node) {
			if n.shape == scalar && (n.text == "\t" || n.text == " ") { // other settings are read without their spaces
				f.Delimiter = rune(n.text[0])
			} else {
				parsed(r, &f.Delimiter, parseDelimiter)(n)
			}
		},
		"decimal":  parsed(r, &f.Decimal, parseDecimalMark),
		"encoding": parsed(r, &f.Encoding, parseEncoding),
		"sheet":    into(&f.Sheet, r.plain),
		"if_empty": parsed(r, &f.IfEmpty, oneOf(EmptyIsOK, EmptyFails)),
	})
	return f
}

// ParseReading takes the settings from elsewhere than the project file, by name. An empty one is left out.
func ParseReading(setting func(name string) string) (Reading, error) {
	reading := Reading{Sheet: setting("sheet")}
	err := errors.Join(
		parseGiven(&reading.Delimiter, "delimiter", setting, parseDelimiter),
		parseGiven(&reading.Decimal, "decimal", setting, parseDecimalMark),
		parseGiven(&reading.Encoding, "encoding", setting, parseEncoding),
	)
	return reading, err
}

func parseGiven[T any](target *T, name string, setting func(string) string, parse func(string) (T, error)) (err error) {
	if text := setting(name); text != "" {
		if *target, err = parse(text); err != nil {
			return fmt.Errorf("%s %q %w", name, text, err)
		}
	}
	return nil
}

func parseDelimiter(text string) (rune, error) {
	if strings.EqualFold(text, "tab") || text == `\t` {
		return '\t', nil
	}
	delimiter, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsAny(text, "\"\x00\r\n") || delimiter == utf8.RuneError {
		return 0, errors.New("is not one character other than a quote or a line break; write a tab as tab")
	}
	return delimiter, nil
}

func parseDecimalMark(text string) (rune, error) {
	if text != "." && text != "," {
		return 0, errors.New(`is not "." or ","`)
	}
	return rune(text[0]), nil
}

func parseEncoding(name string) (string, error) {
	if _, err := htmlindex.Get(name); err != nil {
		return "", errors.New("is not an encoding like windows-1252, iso-8859-15 or shift_jis")
	}
	return name, nil
}
