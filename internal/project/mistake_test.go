package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each file in testdata is a project in which a comment `#! message` follows the line that has that mistake.
func TestMistakes(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no test files", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var want []string
			faulty := 0
			for i, text := range strings.Split(string(content), "\n") {
				if message, ok := strings.CutPrefix(text, "#! "); ok {
					want = append(want, fmt.Sprintf("%s:%d: %s", FileName, faulty, message))
				} else {
					faulty = i + 1
				}
			}
			if _, err := readFiles(t, string(content)); fmt.Sprint(err) != strings.Join(want, "\n") {
				t.Errorf("got\n%v\nwant\n%s", err, strings.Join(want, "\n"))
			}
		})
	}
}
