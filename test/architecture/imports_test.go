// Package architecture holds the folders under internal to the order that the manual gives them.
package architecture

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The manual's table is the rule, so the two cannot drift apart.
const manual = "../../docs/architecture.md"

var folderRow = regexp.MustCompile("(?m)^\\| `internal/(\\w+)` \\|")

func TestImportsPointDownTheListOfFolders(t *testing.T) {
	page, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	rank := map[string]int{}
	for i, row := range folderRow.FindAllSubmatch(page, -1) {
		rank[string(row[1])] = i + 1
	}
	imports := 0
	err = fs.WalkDir(os.DirFS("../../internal"), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		folder, _, _ := strings.Cut(path, "/")
		if rank[folder] == 0 {
			t.Errorf("internal/%s is not in %s", folder, manual)
			return fs.SkipDir
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("../../internal", path), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "freshet/internal/"); ours {
				imports++
				if used, _, _ := strings.Cut(imported, "/"); rank[used] < rank[folder] {
					t.Errorf("internal/%s imports %s, which stands above it in %s", path, imported, manual)
				}
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("found %d imports; error: %v", imports, err)
	}
}
