package sqltext

import (
	"strings"
	"testing"
)

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`select a."b""", $1::text, e'\'' /* /* */ */ from t; -- c`, "$a$ ; $a$ 'x", "(1) -- )", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var joined strings.Builder
		for _, token := range Tokens(text) {
			joined.WriteString(token.Before + token.Text)
		}
		if rest, ok := strings.CutPrefix(text, joined.String()); !ok || len(Tokens(rest)) > 0 {
			t.Fatalf("the tokens give %q", &joined)
		}
		if same := ReplaceVariables(text, func(name string) string { return "$" + name }); len(same) != len(text) {
			t.Fatalf("with its variables as they are it is %q", same)
		}
		_, _, _ = References(text), Statements(text), HasStar(text)
		// Whatever is quoted stays one token, and whatever is self-contained stays within its parentheses.
		if tokens := Tokens(String(text)); len(tokens) != 1 {
			t.Fatalf("as a constant it is %q", tokens)
		} else if back, ok := tokens[0].Constant(); !ok || back != text {
			t.Fatalf("as a constant it is %q", back)
		}
		if tokens := Tokens(Name(text)); len(tokens) != 1 || tokens[0].Name() != text {
			t.Fatalf("as a name it is %q", tokens)
		}
		if enclosed := Enclose(text); SelfContained(text) && len(Tokens(enclosed)) != len(Tokens(text))+2 {
			t.Fatalf("enclosed it is %q", Tokens(enclosed))
		}
	})
}
