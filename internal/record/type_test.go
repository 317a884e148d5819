package record

import "testing"

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"TimestampTZ":    "timestamptz <nil>",
		"Decimal(12, 2)": "decimal(12,2) <nil>",
		"decimal(5)":     "decimal(5,0) <nil>",
		"decimal(39,0)":  "none decimal(39,0) needs a precision from 1 to 38 and a scale no larger than that",
		"decimal(2,3)":   "none decimal(2,3) needs a precision from 1 to 38 and a scale no larger than that",
		"numeric":        `none "numeric" is not a type; give the digits in all and after the point, as in decimal(12,2)`,
		"bigin":          `none "bigin" is not a type; did you mean "bigint"?`,
	} {
		var parsed Type
		err := parsed.UnmarshalText([]byte(text))
		stored, _ := parsed.MarshalText()
		same(t, want, string(stored), err)
	}
}

func TestCommon(t *testing.T) {
	for _, c := range [][3]string{
		{"smallint", "bigint", "bigint"}, {"integer", "double", "double"}, {"bigint", "double", "none"},
		{"integer", "decimal(5,2)", "decimal(12,2)"}, {"decimal(5,1)", "decimal(5,3)", "decimal(7,3)"},
		{"decimal(38,0)", "decimal(2,1)", "none"}, {"date", "timestamp", "timestamp"}, {"date", "timestamptz", "none"},
		{"text", "integer", "none"},
	} {
		a, b := mustType(t, c[0]), mustType(t, c[1])
		forward, found := Common(a, b)
		backward, _ := Common(b, a)
		same(t, c[2]+" "+c[2]+" true", forward, backward, found == (c[2] != "none"))
	}
}

func TestForSums(t *testing.T) {
	for name, want := range map[string]string{"smallint": "bigint", "decimal(5,2)": "decimal(38,2)", "double": "double"} {
		same(t, want, mustType(t, name).ForSums())
	}
}

func TestModes(t *testing.T) {
	for _, c := range [][3]string{
		{" ", "After", "after true false"}, {"n", "new", "new true false"}, {"X", "before", "before false true"},
		{"A", "add", "add true false"}, {"D", "DELETE", "delete false false"}, {"R", "reverse", "reverse false true"},
	} {
		byLetter, letterErr := ParseModeLetter(c[0])
		byName, nameErr := ParseMode(c[1])
		same(t, c[2]+" true <nil> <nil>", byName, byName.Writes(), byName.CarriesOldValues(), byLetter == byName,
			letterErr, nameErr)
	}
}
