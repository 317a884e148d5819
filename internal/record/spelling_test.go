package record

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestRespell(t *testing.T) {
	for _, c := range []struct {
		kind       Kind
		text, want string
		tells      Answer
	}{
		{Decimal, " 1.234,56- ", "-1234.56", Other}, {Decimal, "1,234.56-", "-1234.56", Usual},
		{Decimal, "1 234,567", "1234.567", Other}, {Decimal, "12,34,567.5", "1234567.5", Usual},
		{Decimal, "1 234", "1234", Open}, {Decimal, "- 5", "-5", Open}, {Decimal, "1,5E-3", "1.5E-3", Other},
		{Decimal, "+1.234", "1.234", Either}, {Decimal, "1,234", "1234", Either}, {Decimal, "0,234", "0.234", Other},
		{Decimal, "1234.567", "1234.567", Usual}, {Decimal, "1.234e0", "1.234e0", Usual},
		{Decimal, "1,23,4", "1,23,4", Open}, {Decimal, "1.234.56", "1.234.56", Open}, {Decimal, "12 34", "12 34", Open},
		{Decimal, "1,234,56", "1,234,56", Open}, {Decimal, "-5-", "-5-", Open}, {Decimal, "(", "(", Open}, {Decimal, "-", "-", Open},
		{Date, "2026/3/4", "2026-03-04", Open}, {Date, "4-Sep-2026", "2026-09-04", Open}, {Date, "4. 3. 2026", "2026-03-04", Presumed},
		{Date, "0000-00-00", "", Open}, {Date, "00/00/0000", "", Open}, {Date, "1/2-2026", "1/2-2026", Open},
		{Timestamp, "20260304T080509Z", "2026-03-04 08:05:09Z", Open}, {Timestamp, "2026-03-04 12:05 PM", "2026-03-04 12:05", Open},
		{Timestamp, "13/3/2026, 8:05:09.5+01:00", "2026-03-13 08:05:09.5+01:00", Usual},
		{Time, "13:00 PM", "13:00 PM", Open}, {Boolean, "x", "1", Other}, {Boolean, "WAHR", "1", Usual}, {Boolean, "-", "-", Open},
	} {
		if got, tells := Respell(new([]byte), []byte(c.text), c.kind, Open); string(got) != c.want || tells != c.tells {
			t.Errorf("%q gives %q and tells %d, want %q and %d", c.text, got, tells, c.want, c.tells)
		}
	}
}

func TestPlainNumbersAreThoseOfTheLongWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(rapid.StringMatching(`-?([0-9]{0,5}|9{9,19}|3276[78]|214748364[78])(\.[0-9]{0,4})?`).Draw(t, "text"))
		for _, typ := range []Type{{Kind: SmallInt}, {Kind: Integer}, {Kind: BigInt}, {Decimal, 5, 3}, {Decimal, 18, 2}, {Decimal, 38, 4}, {Decimal, 38, 20}} {
			for _, most := range []Answer{Open, Usual, Either} {
				b := NewBuilder([]Column{{"v", typ}})
				if !b.SetPlain(0, text, &Notation{}, most) {
					continue
				}
				b.EndRow()
				exact, err := parseExact(text, typ, false)
				_, tells := Respell(new([]byte), text, typ.Kind, Open)
				if got := b.Batch().Row(0)[0].Text; err != nil || tells > most || got != string(AppendScaled(nil, exact.BigInt().String(), typ.Scale)) {
					t.Fatalf("%s as %s gives %s; the long way gives %v, %v and tells %d", text, typ, got, exact, err, tells)
				}
			}
		}
	})
}

func TestEveryMonthStartsWhereGoHasIt(t *testing.T) {
	for year := 1; year <= 9999; year++ {
		for month := 1; month <= 13; month++ {
			if want := time.Date(year, time.Month(month), 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay; firstOfMonth(year, month) != want {
				t.Fatalf("%d-%d is day %d, want %d", year, month, firstOfMonth(year, month), want)
			}
		}
	}
}

func FuzzRespell(f *testing.F) {
	for _, seed := range []string{"1.234,56-", "31.12.2026 1:05 PM", "(1 234)", "Jan 2, 2026"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []Kind{Decimal, Timestamp, Time, Boolean} {
			usual, tells := Respell(new([]byte), []byte(text), kind, Usual)
			if other, again := Respell(new([]byte), []byte(text), kind, Other); again != tells || (string(usual) != string(other)) != tells.IsAmbiguous() {
				t.Fatalf("%q is %q or %q, and tells %d or %d", text, usual, other, tells, again)
			}
		}
	})
}
