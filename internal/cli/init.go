package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"freshet/examples"
	"freshet/internal/project"
)

func (s *session) init() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a small project to start from", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			path := filepath.Join(s.dir, project.FileName)
			if err := writeProject(s.dir, examples.Smallest); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is there already; edit it, or choose another folder with -C", path)
			} else if err != nil {
				return err
			}
			return s.result(map[string]string{"file": path}, "Wrote %s. Next: %s serve\n", path, s.program())
		},
	}
}

// writeProject never replaces a project file.
func writeProject(dir string, content []byte) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, project.FileName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
