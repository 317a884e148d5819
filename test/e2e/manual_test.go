package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/rogpeppe/go-internal/txtar"

	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

// page is one of the manual, with what testdata/manual.txtar has for it.
type page struct {
	name, text string
	fixtures   map[string]string
}

func pages(t *testing.T) (all []page) {
	archive, err := txtar.ParseFile("testdata/manual.txtar")
	must(t, err)
	fixtures := map[string]string{}
	for _, file := range archive.Files {
		for name := range strings.FieldsSeq(file.Name) {
			fixtures[name] = string(file.Data)
		}
	}
	paths, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		must(t, err)
		all = append(all, page{strings.TrimSuffix(filepath.Base(path), ".md"), string(text), fixtures})
	}
	return all
}

func (pg page) fixture(extension string) string { return pg.fixtures[pg.name+extension] }

func (pg page) blocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(pg.text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// project lays a piece of YAML over the page's fixture.
func (pg page) project(t *testing.T, piece string) string {
	var base, over map[string]any
	must(t, yaml.Unmarshal([]byte(pg.fixture(".yaml")), &base))
	must(t, yaml.Unmarshal([]byte(piece), &over))
	if len(base) == 0 {
		return piece
	}
	var merge func(into, from map[string]any)
	merge = func(into, from map[string]any) {
		for key, value := range from {
			below, _ := into[key].(map[string]any)
			if above, ok := value.(map[string]any); ok && below != nil {
				merge(below, above)
			} else {
				into[key] = value
			}
		}
	}
	merge(base, over)
	merged, err := yaml.Marshal(base)
	must(t, err)
	return string(merged)
}

// servers starts those that the page names. It gives their addresses in place of the page's.
func (pg page) servers(t *testing.T) (*strings.Replacer, []string) {
	var swaps, env []string
	for kind, address := range map[string]string{sourcetest.Postgres: "postgres://user:password@localhost/shop", sourcetest.MariaDB: "mysql://user:password@localhost/shop"} {
		if tables := pg.fixture(".sql"); tables != "" && strings.Contains(pg.text, address) {
			db := sourcetest.New(t, kind)
			db.Run("%s", tables)
			if swaps = append(swaps, address, db.URL); kind == sourcetest.Postgres {
				env = append(env, "SHOP_URL="+db.URL)
			}
		}
	}
	if strings.Contains(pg.text, "WAREHOUSE_URL") {
		env = append(env, "WAREHOUSE_URL="+enginetest.Postgres(t).URL)
	}
	if pg.name == "odp" {
		service, items, _ := salesService()
		items.Properties = append(items.Properties, "VKORG String")
		url := serveSAP(t, service)
		swaps = append(swaps, "https://sap.example.com/sap/opu/odata/sap/ZSALES_SRV", url,
			"https://USER:PASSWORD@HOST/sap/opu/odata/sap/ZSALES_SRV", strings.Replace(url, "//", "//freshet:"+sapPassword+"@", 1))
	}
	return strings.NewReplacer(swaps...), append(env, "SAP_PASSWORD="+sapPassword)
}

func TestTheManualsProjectsAreSound(t *testing.T) {
	t.Parallel()
	for _, pg := range pages(t) {
		for _, piece := range pg.blocks("yaml") {
			t.Run(pg.name, func(t *testing.T) {
				if pg.name == "project-file" {
					onEachEngine(t, piece, func(_ *testing.T, p *project) { p.run(0, "check") })
					return
				}
				p := embedded(t, "")
				swaps, env := pg.servers(t)
				p.env = append(p.env, env...)
				p.write(swaps.Replace(pg.project(t, piece)))
				p.run(0, "check")
			})
		}
	}
}

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	notRun := regexp.MustCompile(`(?m)^(\w+=\S+ \\\n +)?(make|go|git|sudo|docker|tar|source) .*\n`) // packaging/try covers building and installing
	for _, pg := range pages(t) {
		commands := notRun.ReplaceAllString(strings.Join(pg.blocks("sh"), ""), "")
		if strings.TrimSpace(commands) == "" {
			continue
		}
		t.Run(pg.name, func(t *testing.T) {
			p := embedded(t, pg.project(t, ""))
			swaps, env := pg.servers(t)
			p.certify("chain.pem", "key.pem")
			script := exec.CommandContext(t.Context(), "bash", "-c", pg.fixtures["prelude"]+swaps.Replace(pg.fixture(".sh")+commands))
			examples, err := filepath.Abs("../../examples")
			must(t, err)
			script.Dir, script.Env = p.Dir, slices.Concat(os.Environ(), env, []string{"EXAMPLES=" + examples})
			printed, err := script.CombinedOutput()
			if err != nil || pg.fixture(".out") == "" {
				t.Fatalf("the commands give %v, and manual.txtar expects %q:\n%s", err, pg.fixture(".out"), printed)
			}
			contains(t, string(printed), strings.Split(strings.TrimSpace(pg.fixture(".out")), "\n")...)
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	anchors, all := map[string]bool{}, pages(t)
	for _, pg := range all {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(pg.text, -1) {
			words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
			anchors[pg.name+".md#"+strings.ReplaceAll(words, " ", "-")] = true
		}
	}
	for _, pg := range all {
		folder := map[bool]string{true: "../..", false: "../../docs"}[pg.name == "README"]
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(pg.text, -1) {
			if link[1] == "" {
				link[1] = pg.name + ".md"
			}
			if _, err := os.Stat(filepath.Join(folder, link[1])); err != nil || link[2] != "" && !anchors[filepath.Base(link[1])+link[2]] {
				t.Errorf("%s has a link to %s%s", pg.name, link[1], link[2])
			}
		}
		if readme := all[len(all)-1]; pg.name != readme.name && !strings.Contains(readme.text, "(docs/"+pg.name+".md)") {
			t.Errorf("the README does not list %s", pg.name)
		}
	}
}
