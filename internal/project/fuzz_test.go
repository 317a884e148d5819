package project

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Any file is a project, or has mistakes that name it.
func FuzzRead(f *testing.F) {
	examples, _ := filepath.Glob("../../examples/*/" + FileName) // the pattern is sound
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add("sources:\n  a: &a {push: {}, fields: {id: bigint}}\n  b: {<<: *a, key: [id]}\nstores: {s: !!map {key: id}}\nmemory: |\n  1GB\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") { // which would read whatever files it names
			return
		} else if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := Read(dir)
		if _, ok := errors.AsType[Mistakes](err); err == nil && p == nil || err != nil && (!ok || !strings.Contains(err.Error(), FileName)) {
			t.Fatalf("got %v, %v", p, err)
		}
	})
}
