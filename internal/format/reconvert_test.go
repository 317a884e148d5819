package format

import (
	"fmt"
	"testing"

	"freshet/internal/problem"
	"freshet/internal/project"
)

func TestReconvert(t *testing.T) {
	type step struct {
		source string // empty for the one before
		edits  map[string]string
		want   values
	}
	const notation = `negated: n, fields: {n: {type: %s, from: a.n}, day: {type: date, format: DD.MM.YYYY}}`
	for _, c := range []struct {
		name, source, record string
		steps                []step
	}{
		{"an undeclared field is declared", `fields: {id: bigint}`, `{"id":1,"a":{"day":"31.12.2026","x":1}}`, []step{
			{source: `fields: {day: {type: date, from: a.day, format: DD.MM.YYYY}, id: bigint}`,
				want: values{"id": "1", "day": "2026-12-31", "_rest": `{"a":{"x":1}}`}},
		}},
		{"a type is mended", `negated: n, fields: {n: integer}`, `{"n":-2.6,"_mode":"before"}`, []step{
			{source: `negated: n, fields: {n: "decimal(3,1)"}`, want: values{"_mode": "before", "n": "2.6"}},
		}},
		{"a type is narrowed and widened", fmt.Sprintf(notation, `"decimal(3,1)"`),
			`{"a":{"n":-2.6},"day":"31.12.2026","_mode":"before"}`, []step{
				{source: fmt.Sprintf(notation, "integer"), want: values{"_mode": "before", "day": "2026-12-31"}.
					bad("n", "2.6", `"2.6" is not a whole number`, `{"__converted":{"n":2.6}}`)},
				{source: `fields: {}`,
					want: values{"_mode": "before", "_rest": `{"__converted":{"day":"2026-12-31","n":2.6}}`}},
				{source: fmt.Sprintf(notation, "double"), want: values{"_mode": "before", "day": "2026-12-31", "n": "2.6"}},
			}},
		{"text and json", `fields: {a: text, b: json}`, `{"a":"x","b":{"y":1}}`, []step{
			{source: `fields: {a: json, b: text}`, want: values{"a": `"x"`, "b": `{"y":1}`}},
		}},
		{"masks are added", `mask: {a: hash, x: hash}, fields: {a: text, b: text, c: text, d: text}`,
			`{"a":"1","b":"2","c":"3","d":"4","x":"5","y":"6","z":"7"}`, []step{
				{source: `mask: {a: hash, b: hash, c: drop, d: redact, x: hash, y: hash, z: drop}, ` +
					`fields: {a: text, b: text, c: text, x: text}`,
					want: values{"a": hashOf("1"), "b": hashOf("2"), "x": hashOf("5"),
						"_rest": `{"y":"` + hashOf("6") + `","__converted":{"d":"***"}}`}},
			}},
		{"required comes and goes", `fields: {a: text}`, `{}`, []step{
			{source: `fields: {a: {type: text, required: true}}`, want: values{}.lacking("a")},
			{source: `fields: {a: text}`, want: values{}},
		}},
		{"absent marks and the old key", `partial: true, key: id, fields: {id: integer, a: text, b: text}`,
			`{"id":1,"b":null,"_old_key":{"id":2}}`, []step{
				{source: `partial: true, key: id, fields: {id: bigint, a: text, b: text, c: text}`,
					want: values{"id": "1", "old id": "2", "a": "absent", "c": "absent"}},
				{edits: map[string]string{"A": "", "c": "null", "_old_key.id": "3"},
					want: values{"id": "1", "old id": "3", "a": ""}},
				{edits: map[string]string{"_old_key": "null"}, want: values{"id": "1", "a": ""}},
			}},
		{"edits in both notations", fmt.Sprintf(notation, "integer"), `{"a":{"n":"x","y":1},"day":"?","_mode":"before"}`,
			[]step{
				{edits: map[string]string{"n": "5"}, want: values{"_mode": "before", "n": "5"}.
					bad("day", "?", `"?" is not a date in the format DD.MM.YYYY`, `{"a":{"y":1},"day":"?"}`)},
				{edits: map[string]string{"day": "1.2.2026"},
					want: values{"_mode": "before", "n": "5", "day": "2026-02-01", "_rest": `{"a":{"y":1}}`}},
				{edits: map[string]string{"day": "2026-03-04", "_mode": "after"},
					want: values{"n": "5", "day": "2026-03-04", "_rest": `{"a":{"y":1}}`}},
			}},
		{"the mode is mended", `mode_field: m, negated: n, fields: {n: integer}`, `{"n":-5,"m":"Q"}`, []step{
			{edits: map[string]string{"_mode": "before"}, want: values{"_mode": "before", "n": "5"}},
		}},
		{"the letter is mended", `mode_field: m, negated: n, fields: {n: integer, m: text}`, `{"n":-5,"m":"Q"}`, []step{
			{edits: map[string]string{"m": "X"}, want: values{"_mode": "before", "n": "5", "m": "X"}},
		}},
		{"edits are masked", `mask: {a: hash, b: drop}, fields: {a: text, b: text, doc: json}`, `{"a":1,"a":2}`, []step{
			{edits: map[string]string{"a": "x", "b": "y", "doc": " [1] "}, want: values{"a": hashOf("x"), "doc": "[1]"}},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := layoutOf(t, c.source)
			row := decodeOne(t, l, c.record)
			for _, step := range c.steps {
				from := l.Schema()
				if step.source != "" {
					l = layoutOf(t, step.source)
				}
				var err error
				if row, err = reconvert(l, from, row, step.edits); err != nil {
					t.Fatal(err)
				}
				checkRow(t, l, row, step.want)
			}
		})
	}
}

func TestRefusedEdits(t *testing.T) {
	l := layoutOf(t, `key: id, fields: {id: integer, amount: integer, doc: json, name: text}`)
	row := decodeOne(t, l, `{"id":"bad"}`)
	for _, c := range [][3]string{
		{"ammount", "1", `the record has no field "ammount"; did you mean "amount"?`},
		{"amount", "2.6", `field "amount" does not convert: "2.6" is not a whole number`},
		{"_mode", "nw", `field "_mode" does not convert: "nw" is not a record mode; did you mean "new"?`},
		{"doc", "{", `the value for field "doc" is not valid JSON`},
		{"name", "\xff", `the value for field "name" is not UTF-8 text`},
		{"_old_key", "1", `_old_key can only be set to null; set one of its fields as _old_key.id`},
	} {
		_, err := reconvert(l, l.Schema(), row, map[string]string{c[0]: c[1]})
		if fmt.Sprint(err) != c[2] || problem.KindOf(err) != problem.Invalid {
			t.Errorf("%s=%s gives %v, want %s", c[0], c[1], err, c[2])
		}
	}
}

func TestLayoutOfAStore(t *testing.T) {
	schema := layoutOf(t, `key: id, fields: {id: integer, a.b: text}`).Schema()
	l := NewLayout(nil, schema, Settings{Project: &project.Project{Limits: project.DefaultLimits}})
	row, err := reconvert(l, schema, decodeOne(t, l, `{"a.b":"x","_mode":"reverse"}`), map[string]string{"a.b": "y"})
	if err != nil {
		t.Fatal(err)
	}
	checkRow(t, l, row, values{"a.b": "y", "_mode": "reverse"})
}

func TestRenderJSON(t *testing.T) {
	l := layoutOf(t, `partial: true, key: id, `+
		`fields: {id: bigint, amount: "decimal(12,2)", customer: {type: text, from: customer.number}, doc: json}`)
	for record, want := range map[string]string{
		`{"x":1,"doc":[1],"amount":1.5,"ID":9007199254740993}`: `{"id":9007199254740993,"amount":"1.50","doc":[1],"x":1}`,
		`{"id":1,"Amount":"abc","doc":null}`:                   `{"id":1,"amount":"abc","doc":null}`,
		`{"id":1,"_old_key":{"id":2},"_mode":"add"}`:           `{"_mode":"add","_old_key":{"id":2},"id":1}`,
		`{"id":1,"_old_key":{"id":"x"},"_mode":"?"}`:           `{"_mode":"?","_old_key":{"id":"x"},"id":1}`,
		`{"id":1,"customer":{"number":"7","name":"n"}}`:        `{"id":1,"customer":"7","customer.name":"n"}`,
		`{"id":1,"id":2}`: `{"id":1,"id (also sent)":2}`,
	} {
		if got := string(RenderJSON(l.Schema(), decodeOne(t, l, record))); got != want {
			t.Errorf("%s is rendered as %s, want %s", record, got, want)
		}
	}
	narrow := layoutOf(t, `fields: {amount: integer}`)
	row, err := reconvert(narrow, l.Schema(), decodeOne(t, l, `{"id":1,"amount":1.5}`), nil)
	if got := string(RenderJSON(narrow.Schema(), row)); err != nil || got != `{"amount":1.50,"id":1}` {
		t.Errorf("got %s, %v", got, err)
	}
}
