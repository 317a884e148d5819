package record

import (
	"math/big"
	"strings"
	"testing"
	"time"
)

// A value's standard form has to be its own, and for a number has to equal what was written.
func FuzzStandard(f *testing.F) {
	names := strings.Fields("smallint bigint decimal(9,2) decimal(38,10) double boolean date time timestamp timestamptz bytes text json")
	for i, seed := range []string{
		"2.0", "-9223372036854775808", "1.500e1", "1e-10", "-Infinity", "true", "2026-02-28", "23:59:59.999999", "2026-01-31 12:00:00",
		"2026-01-31T12:00:00.5+05:30", "AAE=", "ä", `{"a": [1e3]}`,
	} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		kind, err := ParseType(names[int(choice)%len(names)])
		if err != nil {
			t.Fatal(err)
		}
		notation := &Notation{Zone: time.UTC}
		standard, err := Standard(text, kind, notation)
		if err != nil {
			return
		}
		if again, err := Standard(standard, kind, notation); err != nil || again != standard {
			t.Fatalf("%s %q is %q, and then %q, %v", kind, text, standard, again, err)
		}
		if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); kind.IsNumber() && kind.Kind != Double && len(exponent) < 5 {
			written, known := new(big.Rat).SetString(text)
			if got, _ := new(big.Rat).SetString(standard); known && got.Cmp(written) != 0 {
				t.Fatalf("%s %q is %q", kind, text, standard)
			}
		}
	})
}
