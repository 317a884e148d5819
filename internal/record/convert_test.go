package record

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func mustType(t testing.TB, name string) Type {
	t.Helper()
	parsed, err := ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// convert gives the standard form of a value, or NULL, or ! and the error.
func convert(t Type, text string, notation Notation, negate bool) string {
	b := NewBuilder([]Column{{"c", t}})
	err := b.Convert(0, []byte(text), &notation, negate)
	b.EndRow()
	switch value := b.Batch().Row(0)[0]; {
	case value.Set:
		return value.Text
	case err != nil:
		return "!" + err.Error()
	default:
		return "NULL"
	}
}

func refused(err error) string { return "!" + err.Error() }

func checkConversions(t *testing.T, name string, notation Notation, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := convert(mustType(t, name), text, notation, false); got != want {
			t.Errorf("%s %q: got %q, want %q", name, text, got, want)
		}
	}
}

func TestConvert(t *testing.T) {
	nines, notNumber := strings.Repeat("9", 38), refused(errNotNumber)
	const id = "123e4567-e89b-12d3-a456-426614174000"
	for name, cases := range map[string]map[string]string{
		"text":    {"": "", `\N`: `\N`, " é ": " é ", "null": "null", "a\x00": refused(errNUL)},
		"json":    {`{"a": 1}`: `{"a": 1}`},
		"boolean": {"TRUE": "true", " 0 ": "false", "1": "true", "yes": refused(errNotBoolean), "": refused(errNotBoolean)},
		"smallint": {
			"32767": "32767", "-32768": "-32768", "32768": "!is too large for smallint", "-32769": "!is too large for smallint",
		},
		"integer": {
			"2.0": "2", "2.6": "!is not a whole number", "+007": "7", "-0": "0", " 5 ": "5", "1e3": "1000", "2500e-2": "25",
			"1.25e1": "!is not a whole number", "0e99": "0", "2147483647": "2147483647", "-2147483648": "-2147483648",
			"2147483648": "!is too large for integer", "1e2000000000": "!is too large for integer",
			"": notNumber, "-": notNumber, ".": notNumber, "1e": notNumber, "0x10": notNumber, "1,000": notNumber,
			`\N`: notNumber, "NaN": notNumber,
		},
		"bigint": {
			"9007199254740993": "9007199254740993", "-9223372036854775808": "-9223372036854775808",
			"9223372036854775807": "9223372036854775807", "9223372036854775808": "!is too large for bigint",
			"18446744073709551617": "!is too large for bigint",
		},
		"decimal(12,2)": {
			"1.500": "1.50", "1.005": "!has more than the 2 decimal places of decimal(12,2)", "-.05": "-0.05", "5.": "5.00",
			"0": "0.00", "12e-2": "0.12", "9999999999.99": "9999999999.99", "1e10": "!is too large for decimal(12,2)",
		},
		"decimal(38,0)":  {nines: nines, "-" + nines: "-" + nines, "1e38": "!is too large for decimal(38,0)"},
		"decimal(38,38)": {"0." + nines: "0." + nines, "1": "!is too large for decimal(38,38)"},
		"double": {
			"0.1": "0.1", "1e21": "1e+21", "9007199254740992": "9.007199254740992e+15", "nan": "NaN", "-Infinity": "-Inf",
			"9007199254740993": refused(errInexact), "1e999": "!is too large for double", "1e-999": "!is too small for double",
			"5e-324": "5e-324", "0x1p2": notNumber, "": notNumber,
		},
		"uuid": {
			strings.ToUpper(id): id, "{" + id + "}": id, strings.ReplaceAll(id, "-", ""): id,
			"x" + id + "y": refused(errNotUUID), "1": refused(errNotUUID),
		},
		"bytes": {"": "", "AAE=": "AAE=", "AAE": "AAE=", "-_8": "+/8=", "AAF": refused(errNotBase64),
			"?": refused(errNotBase64)},
		"date": {
			"2024-02-29": "2024-02-29", "0001-01-01": "0001-01-01", "9999-12-31": "9999-12-31",
			"1969-12-31T00:00:00Z": "1969-12-31", "2026-01-01 00:00:01": refused(errHasTime),
			"2026-02-29": refused(errNoSuchDay), "0000-01-01": refused(errNoSuchDay), "2026-13-01": refused(errNoSuchDay),
			"20260101": refused(errNotDate), "2026-1-1": refused(errNotDate), "": refused(errNotDate),
		},
		"time": {
			"23:59": "23:59:00", "00:00:00,5": "00:00:00.5", "12:00:00.123456000": "12:00:00.123456",
			"12:00:00.1234567": refused(errTooFine), "24:00:00": refused(errNotTime), "23:59:60": refused(errNotTime),
			"12:00:00Z": refused(errNotTime), "12:00:00.": refused(errNotTime),
		},
		"timestamptz": {
			"2026-01-01": "2026-01-01T00:00:00Z", "2026-01-01 01:00+01": "2026-01-01T00:00:00Z",
			"2026-01-01t00:00:00.25-0530": "2026-01-01T05:30:00.25Z", "2026-01-01 00:00:00 UTC": "2026-01-01T00:00:00Z",
			"1890-01-01T00:53:28+00:53:28": "1890-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00": refused(errYear),
			"9999-12-31T23:59:59-01:00": refused(errYear), "2026-01-01T00:00:00+24:00": refused(errNotTimestamp),
			"2026-01-01T00:00:00.Z": refused(errNotTimestamp), "1767225600": refused(errNotTimestamp),
		},
	} {
		checkConversions(t, name, Notation{Zone: time.UTC}, cases)
	}
}

func berlin(t *testing.T) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestClockChanges(t *testing.T) {
	checkConversions(t, "timestamptz", Notation{Zone: berlin(t)}, map[string]string{
		"2026-03-29 01:59:59": "2026-03-29T00:59:59Z", "2026-03-29 02:00:00": refused(errClockChange),
		"2026-03-29 03:00:00": "2026-03-29T01:00:00Z", "2026-10-25 01:59:59": "2026-10-24T23:59:59Z",
		"2026-10-25 02:30:00": refused(errClockChange), "2026-10-25 02:30:00+01:00": "2026-10-25T01:30:00Z",
		"2026-10-25 03:00:00": "2026-10-25T02:00:00Z",
	})
	checkConversions(t, "timestamp", Notation{Zone: berlin(t)}, map[string]string{
		"2026-03-29 02:30:00": "2026-03-29T02:30:00", "2026-07-01T10:00:00Z": "2026-07-01T12:00:00",
	})
	got, err := ParseInstant("2026-07-01", berlin(t))
	if err != nil || got.Format(time.RFC3339) != "2026-06-30T22:00:00Z" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range [][4]string{
		{"date", "DD.MM.YYYY", "1.2.2026", "2026-02-01"},
		{"date", "DD.MM.YYYY", "00.00.0000", "NULL"},
		{"date", "DD.MM.YYYY", "31.02.2026", refused(errNoSuchDay)},
		{"date", "DD.MM.YYYY", "2026-02-01", "!is not a date in the format DD.MM.YYYY"},
		{"date", "mm/dd/yyyy", "03/04/2026", "2026-03-04"},
		{"date", "YYYYMMDD", "99991231", "9999-12-31"},
		{"date", "YYYYMMDD", "2026111", "!is not a date in the format YYYYMMDD"},
		{"time", "HHMMSS", "000000", "00:00:00"},
		{"time", "HH24:MI", "7:05", "07:05:00"},
		{"timestamp", "HH:MM:SS DD.MM.YYYY", "10:20:30.5 01.02.2026", "2026-02-01T10:20:30.5"},
		{"timestamptz", "YYYYMMDDHHMMSS", "20260701120000", "2026-07-01T10:00:00Z"},
		{"timestamptz", "YYYYMMDDTHHMMSSZ", "20260701T120000Z", "2026-07-01T12:00:00Z"},
	} {
		pattern, err := ParsePattern(c[1], mustType(t, c[0]))
		if err != nil {
			t.Fatal(err)
		}
		checkConversions(t, c[0], Notation{Pattern: pattern, Zone: berlin(t)}, map[string]string{c[2]: c[3]})
	}
	for _, c := range [][3]string{
		{"text", "YYYY", "format is for dates and times, not for text"},
		{"date", "DD.MM.YY", `format "DD.MM.YY" can use YYYY, MM, DD, HH, MI, SS and AM once each, with punctuation between`},
		{"date", "MM.MM", `format "MM.MM" can use YYYY, MM, DD, HH, MI, SS and AM once each, with punctuation between`},
		{"date", "YYYYMM", `format "YYYYMM" needs year, month and day, as in DD.MM.YYYY`},
		{"time", "HH", `format "HH" of a time needs hours and minutes and no date, as in HHMMSS`},
	} {
		if _, err := ParsePattern(c[1], mustType(t, c[0])); err == nil || err.Error() != c[2] {
			t.Errorf("%s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestAlpha(t *testing.T) {
	checkConversions(t, "text", Notation{Alpha: 6}, map[string]string{
		"4711": "004711", "0000004711": "004711", "0": "000000", "1234567": "1234567", "47A": "47A", "-1": "-1", "": "",
	})
}

func TestNegation(t *testing.T) {
	for _, c := range [][3]string{
		{"decimal(5,2)", "-1.5", "1.50"}, {"double", "2.5", "-2.5"}, {"double", "0", "0"},
		{"smallint", "32768", "-32768"}, {"smallint", "-32768", "!is too large for smallint"},
	} {
		if got := convert(mustType(t, c[0]), c[1], Notation{}, true); got != c[2] {
			t.Errorf("%s %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
