package project

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestWrittenKeepsTheLayoutAndTheVariables(t *testing.T) {
	t.Setenv("SECRET", "hush")
	p := mustRead(t, `
warehouse: postgres://user:password@host/db
limits: {query_rows: 5}
transfers:
  a: &shared
    from: web # a comment
    to: rows
    checks:
      "odd name": x in (1, 2)
    sql: |
      select '${SECRET}'
        from package
  b: {<<: *shared, to: 'other'}
`)
	const rest = "checks:\n  \"odd name\": x in (1, 2)\nsql: |\n  select '${SECRET}'\n    from package\n"
	secret := map[string]string{"${SECRET}": "hush"}
	equal(t, p.Written, []Written{
		{SettingsKind, "settings", "limits: {query_rows: 5}\n", map[string]string{}},
		{"transfer", "a", "from: web\nto: rows\n" + rest, secret},
		{"transfer", "b", "to: \"other\"\nfrom: web\n" + rest, secret},
	})
}

// Otherwise an edit could go unseen, and what it touches would run on under the old plan.
func TestWrittenTextReadsBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := node{key: "sql", shape: scalar, text: rapid.StringOf(rapid.SampledFrom([]rune("ab \n\n\t'\"\\#:,{}-|é\u00a0"))).Draw(t, "text")}
		for _, flow := range []bool{false, true} {
			written := node{shape: mapping, children: []node{{key: "rules", shape: mapping, flow: flow, children: []node{text}}, text}}
			if read, mistake := parseYAML("", []byte(written.block(""))); mistake != nil || !same(read, written) {
				t.Fatalf("%q is read as %+v (%v)", written.block(""), read, mistake)
			}
		}
	})
}

func TestDifferences(t *testing.T) {
	for _, c := range [][3]string{
		{"key: [id]\nfields: {a: text}", "fields:\n  a: 'text'\nkey:\n- id", "[]"},
		{"key: [id]\nfields: {a: text, b: date}", "key: [id, a]\nfields: {a: {type: text}, c: time}",
			"[{key [id] [id, a]} {fields.a text {type: text}} {fields.c  time} {fields.b date }]"},
		{"fields: {a: text, b: date}", "fields: {b: date, a: text}", "[{order of fields a, b b, a}]"},
		{"rules: {a: a}", "rules: {a: null}", "[{rules.a a null}]"},
	} {
		equal(t, fmt.Sprint(Differences(c[0], c[1])), c[2])
	}
}
