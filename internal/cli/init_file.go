package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/format"
	"freshet/internal/project"
)

// fileProject is a project that loads one file.
type fileProject struct {
	File    string `json:"file"` // the project's
	Source  string `json:"source"`
	Store   string `json:"store"`
	Key     string `json:"key,omitempty"`
	Records int64  `json:"records"`
	Invalid int64  `json:"invalid"`
}

func (s *session) initFromFile(c *cobra.Command, from, path string) error {
	flag := func(name string) string { return c.Flag(name).Value.String() }
	reading, err := project.ParseReading(flag)
	if err != nil {
		return usage("--%w", err)
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it is only read
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return usage("--from takes a file, which %s is not", from)
	}
	content := io.NewSectionReader(file, 0, info.Size())
	sample, err := format.Infer(c.Context(), format.File{Name: from, Content: content, Reading: reading}, flag("date-format"))
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	stem, _, _ := strings.Cut(filepath.Base(from), ".")
	store := format.Identifier(stem, "data")
	if store == "package" { // which transfers' SQL has taken
		store += "s"
	}
	p := fileProject{File: path, Source: store + "_file", Store: store, Key: sample.Key, Records: sample.Records, Invalid: sample.Invalid}
	settings := "      path: " + yamlText(patternFor(s.dir, from)) + "\n"
	for _, name := range readingFlags {
		if flag(name) != "" && name != "date-format" {
			settings += fmt.Sprintf("      %s: %s\n", name, yamlText(flag(name)))
		}
	}
	if err := writeProject(s.dir, p.yaml(settings, sample.Fields)); err != nil {
		return err
	}
	found := count(int64(len(sample.Fields)), "field") + " from " + count(p.Records, "record")
	if p.Invalid > 0 {
		found += ", of which " + number(p.Invalid) + " will go to the error stack"
	}
	return s.result(p, "Wrote %s, with %s. Next:\n  %s load %s\n  %[3]s query 'select * from \"%[5]s\" limit 10'\n",
		path, found, s.program(), p.Source, p.Store)
}

func (p fileProject) yaml(settings string, fields []format.SampleField) []byte {
	text := fmt.Appendf(nil, `# "freshet load %s" reads the file, and a transfer moves its records into a store, which you query with SQL.
# The types hold every value that the file had. After a change, "freshet check" lists whatever is wrong.

sources:
  %[1]s:
    files:
%s    fields:
`, p.Source, settings)
	for _, field := range fields {
		var more string
		if field.Name == p.Key {
			more += ", required: true"
		}
		if field.From != field.Name {
			more += ", from: " + yamlText(field.From)
		}
		if field.Format != "" {
			more += ", format: " + yamlText(field.Format)
		}
		if more == "" {
			text = fmt.Appendf(text, "      %s: %s\n", yamlText(field.Name), field.Type)
		} else {
			text = fmt.Appendf(text, "      %s: {type: %s%s}\n", yamlText(field.Name), yamlText(field.Type.String()), more)
		}
	}
	kind := "# No column is a unique id, so every record is kept. To keep one row for each key, write key: [FIELD] instead.\n" +
		"    kind: append"
	if p.Key != "" {
		kind = fmt.Sprintf("# The key is a guess: %s looks like an id, and in the file it is unique and never empty.\n"+
			"    # A later record with the same key overwrites the row. To keep every record, write kind: append instead.\n"+
			"    key: [%s]", p.Key, yamlText(p.Key))
	}
	return fmt.Appendf(text, "\nstores:\n  %s:\n    %s\n\ntransfers:\n  %[1]s: {from: %[3]s, to: %[1]s}\n", yamlText(p.Store), kind, p.Source)
}

var (
	yamlName         = regexp.MustCompile(`^\pL[\pL\pN_]*$`)
	yamlWord         = regexp.MustCompile(`^(?i:null|true|false)$`)
	patternCharacter = regexp.MustCompile(`[\\*?\[\]{}]`)
)

// yamlText writes text so that the project file reads it back the same. Go's escapes are all YAML's too.
func yamlText(text string) string {
	if yamlName.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// patternFor gives a pattern that matches just the file.
func patternFor(dir, file string) string {
	return patternCharacter.ReplaceAllString(pathFrom(dir, file), `\$0`)
}

// pathFrom gives a file's path from the project's folder if it is in there, and else from the root.
func pathFrom(dir, file string) string {
	if absolute, err := filepath.Abs(file); err == nil {
		file = absolute
	}
	dir, _ = filepath.Abs(dir) // without it, the path stays absolute
	if relative, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(relative) {
		file = relative
	}
	return filepath.ToSlash(file)
}
