package plan_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

const scene = `
sources:
  web: {push: {}, fields: &fields {id: bigint, agency: text, amount: "decimal(12,2)", day: date, doc: json}}
  keyed: {push: {}, key: [id], fields: *fields}
  imaged: {push: {}, key: [id], negated: [], fields: *fields}
  sap: {push: {}, mode_field: M, fields: *fields}
  part: {push: {}, key: [id], partial: true, fields: *fields}
stores:
  rows: {key: [id], fields: *fields}
  names: {key: [agency], fields: {agency: text, rate: double}}
  rates: {key: [agency], valid: [first, last], fields: {agency: text, first: date, last: date, rate: double}}
  log: {kind: append, fields: *fields}
  sums: {kind: aggregate, key: [agency], fields: {agency: text, amount: "decimal(20,2)"}}
`

// In a case, «wrong|right» has the two forms of the project.
var twins = regexp.MustCompile(`«([^|»]*)\|([^»]*)»`)

// Each case in the file is the words of a mistake, and under them the indented lines that continue the scene.
func TestMistakesAndTheirSoundTwins(t *testing.T) {
	file, err := os.ReadFile("testdata/mistakes.txt")
	must(t, err)
	onEachEngine(t, func(t *testing.T, d data) {
		for one := range strings.SplitSeq(string(file), "\n\n") {
			words, lines, _ := strings.Cut(one, "\n")
			t.Run(words, func(t *testing.T) {
				yaml := scene + regexp.MustCompile(`(?m)^  `).ReplaceAllString(lines, "")
				d.refuses(t, twins.ReplaceAllString(yaml, "$1"), words)
				if _, err := d.bind(t, twins.ReplaceAllString(yaml, "$2")); err != nil {
					t.Errorf("the sound twin is refused: %v", err)
				}
			})
		}
	})
}

func TestEverySettingTogether(t *testing.T) {
	yaml, err := os.ReadFile("testdata/everything.yaml")
	must(t, err)
	onEachEngine(t, func(t *testing.T, d data) {
		d.install(t, string(yaml))
		for _, transfer := range d.install(t, string(yaml)).Transfers {
			if transfer.Version != 1 {
				t.Errorf("transfer %q has version %d, and has not changed", transfer.Name, transfer.Version)
			}
		}
	})
}
