package sqltext

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestQuoting(t *testing.T) {
	const joined = `coalesce(cast(length(cast(a as text)) as text) || ':' || cast(a as text), '-')`
	templates := ParseTemplates(fstest.MapFS{
		"a.sql": {Data: []byte(`{{define "q"}} select {{name .}}, {{string .}} {{end}}`)},
	})
	for _, c := range [][2]string{
		{Name(`a"b`), `"a""b"`},
		{String(`it's \`), `'it''s \'`},
		{Enclose("1 -- one"), "(1 -- one\n)"},
		{With(nil, "select 1"), "select 1"},
		{With([]string{"a as (x)", "b as (y)"}, "select 1"), "with a as (x),\nb as (y)\nselect 1"},
		{Fingerprint([]string{"a"}),
			"case when length(" + joined + ") > 200 then md5(" + joined + ") else " + joined + " end"},
		{templates.Render("q", `'"`), `select "'""", '''"'`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestReferences(t *testing.T) {
	for sql, want := range map[string]string{
		`amount * fx . rate + now ()`:                        "amount|fx/rate|now()",
		`"a ""b"".c"."d" || größe`:                           `a "b".c/d|größe`,
		`'it''s a' || E'\' b' || $$c$$ || $x$ $$ d $x$ || e`: "e",
		"1e5 + 1.5 -- a\n + /* b /* c */ d */ e -- f\r+ g":   "e|g",
		`date'2026-01-01' + t.* + $1`:                        "date|t",
	} {
		var got []string
		for _, reference := range References(sql) {
			name := strings.Join(reference.Parts, "/")
			if reference.Call {
				name += "()"
			}
			got = append(got, name)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, want %s", sql, got, want)
		}
	}
}

func TestReplaceQualified(t *testing.T) {
	got := ReplaceQualified(`fx.rate * "fx"."a b".c + other.x + fx || 'fx.rate'`, func(qualifier, name string) string {
		if qualifier != "fx" {
			return ""
		}
		return "<" + name + ">"
	})
	if want := `<rate> * <a b>.c + other.x + fx || 'fx.rate'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTrim(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1; ; -- done\n": "select 1", "select ';' /* ; */": "select ';'", "a; b;": "a; b", "; -- x": "",
		"select 1 /* open": "select 1 /* open",
	} {
		if got := Trim(sql); got != want {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
	}
}

func TestSelfContained(t *testing.T) {
	for sql, want := range map[string]bool{
		"f(a, (b))": true, `')' || ";" -- )`: true, "$t$;)$t$": true, "/* /* */ ; */ 1": true,
		"a) or (b": false, "(a": false, "a; b": false, "$t$'$t$; '": false, "/* /* */ ' */ ; '": false,
		"1 -- x\r; 2": false, "1 /* open": false, "$t$ open": false, "'open": false, `"open`: false,
	} {
		if got := SelfContained(sql); got != want {
			t.Errorf("%q: got %t", sql, got)
		}
	}
}

func TestHasStar(t *testing.T) {
	for sql, want := range map[string]bool{
		"SELECT /* all */ * from t": true, "select a, t.* from t": true, "select distinct * from t": true,
		"select count(*), a * 2, 1. * 3, '*' from t": false,
	} {
		if got := HasStar(sql); got != want {
			t.Errorf("%q: got %t", sql, got)
		}
	}
}

func TestPortable(t *testing.T) {
	isOperand := func(name string) bool { return name == "a" || name == "b c" }
	for sql, want := range map[string]bool{
		`(a * 1.5 + "b c")`: true, "a <> 'x/y' and a is not null": true, "case when a >= 0 then 1 else coalesce(a, 2) end": true,
		"a / 2": false, "a % 2": false, "a ** 2": false, "a::text": false, "upper(a)": false, "a || 'x'": false, "1e3 * a": false,
	} {
		if got := Portable(sql, isOperand, false); got != want {
			t.Errorf("%s: %t", sql, got)
		}
	}
	if Portable("a < 'm'", isOperand, true) || !Portable("a <> 'm'", isOperand, true) {
		t.Error("only the order of texts depends on the engine")
	}
}
