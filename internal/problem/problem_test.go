package problem

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestKindOf(t *testing.T) {
	wrapped := fmt.Errorf("outer: %w", New(Conflict, "inner: %w", io.EOF))
	if KindOf(wrapped) != Conflict || !errors.Is(wrapped, io.EOF) || wrapped.Error() != "outer: inner: EOF" {
		t.Errorf("got kind %d for %v", KindOf(wrapped), wrapped)
	}
	if KindOf(io.EOF) != Internal || KindOf(nil) != Internal {
		t.Error("what is no problem has a kind")
	}
	err := Unknown("store", "bokings", []string{"bookings"})
	if KindOf(err) != NotFound || err.Error() != `there is no store "bokings"; did you mean "bookings"?` {
		t.Errorf("got kind %d for %v", KindOf(err), err)
	}
}

func TestSuggest(t *testing.T) {
	for _, c := range [][3]string{
		{"AMMOUNT", "account amount", `; did you mean "amount"?`},
		{"form", "to from", `; did you mean "from"?`},
		{"x", "a b", "; use one of: a, b"},
		{"", "a", "; use one of: a"},
		{"price", "", ""},
		{"price", strings.Repeat("a ", 17), "; use one of: " + strings.Repeat("a, ", 16) + "…"},
	} {
		if got := Suggest(c[0], strings.Fields(c[1])); got != c[2] {
			t.Errorf("%q among %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestExcerpt(t *testing.T) {
	start := strings.Repeat("x", 199)
	for value, want := range map[string]string{"": "", start + "y": start + "y", start + "yz": start + "y…",
		start + "é": start + "…"} {
		if got := Excerpt(value); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
