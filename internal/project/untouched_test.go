package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"freshet/internal/project"
)

func TestAnyEditOfTheFilesIsNoticed(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(project.FileName, `include: ["flow*.yaml"]`)
	for _, edit := range [][2]string{
		{"flow.yaml", "views: {a: {sql: select 1}}"},
		{"flow.yaml", "views: {a: {sql: select 2}}"},
		{".env", "A=1"},
		{".env", "A=2"},
		{project.FileName, `include: ["flow?.yaml"]`},
	} {
		read, err := project.Read(dir)
		if err != nil || !read.IsUntouched() {
			t.Fatalf("before %q it is not untouched (%v)", edit, err)
		}
		if write(edit[0], edit[1]); read.IsUntouched() {
			t.Errorf("%q is not noticed", edit)
		}
	}
}
