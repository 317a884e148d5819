package e2e

import (
	"os"
	"regexp"
	"testing"
)

func TestTheManualsProjectsAreSound(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"project-file", "daemons"} {
		t.Run(name, func(t *testing.T) { checkExample(t, "../../docs/"+name+".md") })
	}
}

func checkExample(t *testing.T, path string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)
	if example == nil {
		t.Fatal("the page has no project")
	}
	onEachEngine(t, string(example[1]), func(_ *testing.T, p *project) { p.run(0, "check") })
}
