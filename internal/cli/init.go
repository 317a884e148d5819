package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"freshet/examples"
	"freshet/internal/project"
)

func (s *session) init() *cobra.Command {
	var from, authorities string
	var poll bool
	command := &cobra.Command{
		Use: "init", Short: "Write a project to start from: a small one, or one that reads a file or a database", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			path := filepath.Join(s.dir, project.FileName)
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s is there already; edit it, or choose another folder with -C", path)
			}
			scheme, _, _ := strings.Cut(from, ":")
			isDatabase := slices.Contains(project.Schemes, scheme) && scheme != from || project.IsService(from)
			switch {
			case project.IsService(from) && poll:
				return usage("--poll says how to read a database, and this is the URL of a service; leave it out")
			case !project.IsService(from) && c.Flags().Changed("ca-file"):
				return usage("--ca-file is for a service; give its https:// URL with --from")
			case !isDatabase && strings.Contains(from, "://"): // it is not shown, since it may have a password
				return usage("--from takes a file, or a URL that starts with postgres://, mysql://, sqlite:, sqlserver://, hdb:// or https://")
			case !isDatabase && poll:
				return usage("--poll says how to read a database; give its URL with --from")
			case !isDatabase && c.Flags().Changed("from"):
				return s.initFromFile(c, from, path)
			}
			for _, name := range readingFlags {
				if c.Flags().Changed(name) {
					return usage("--%s says how to read a file; name it with --from", name)
				}
			}
			if project.IsService(from) {
				return s.initFromService(c.Context(), from, authorities, path)
			} else if isDatabase {
				return s.initFromDatabase(c.Context(), from, poll, path)
			} else if err := writeProject(s.dir, examples.Smallest); err != nil {
				return err
			}
			return s.result(map[string]string{"file": path}, "Wrote %s. Next: %s serve\n", path, s.program())
		},
	}
	command.Flags().StringVar(&from, "from", "", "the URL of a database or an ODP service, or a `file`: CSV, TSV, JSON, Parquet, Arrow or xlsx")
	command.Flags().BoolVar(&poll, "poll", false, "poll a PostgreSQL database, in place of reading its log")
	command.Flags().StringVar(&authorities, "ca-file", "", "a PEM `file` with the authority that has signed the service's certificate")
	command.Flags().String("delimiter", "", "the `character` between the file's cells, or tab")
	command.Flags().String("decimal", "", "the file's decimal `mark`: . or ,")
	command.Flags().String("encoding", "", "the file's `encoding` if it is not Unicode, such as windows-1252")
	command.Flags().String("sheet", "", "the `name` of the workbook's sheet")
	command.Flags().String("date-format", "", "the `format` of the file's dates, such as DD/MM/YYYY")
	return command
}

var readingFlags = []string{"delimiter", "decimal", "encoding", "sheet", "date-format"}

// writeProject never replaces a project file.
func writeProject(dir string, content []byte) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, project.FileName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte(project.SchemaLine), content...))
	return errors.Join(err, file.Close(), project.MakeDataFolder(dir), project.WriteSchema(dir))
}
