package e2e

import (
	"os"
	"regexp"
	"testing"
)

func TestTheManualsProjectIsSound(t *testing.T) {
	page, err := os.ReadFile("../../docs/project-file.md")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)
	if example == nil {
		t.Fatal("the page has no project")
	}
	onEachEngine(t, string(example[1]), func(_ *testing.T, p *project) { p.run(0, "check") })
}
