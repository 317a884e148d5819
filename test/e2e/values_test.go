package e2e

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/api"
)

// edges has, for each type, values as they are pushed and as a query gives them. No result means a refusal.
var edges = map[string][][2]string{
	"boolean":  {{`true`, `true`}, {`false`, `false`}, {`"perhaps"`}},
	"smallint": {{`-32768`, `-32768`}, {`32767`, `32767`}, {`32768`}},
	"integer":  {{`-2147483648`, `-2147483648`}, {`2147483647`, `2147483647`}, {`2147483648`}, {`1.5`}},
	"bigint": {
		{`9007199254740993`, `9007199254740993`}, {`-9223372036854775808`, `-9223372036854775808`},
		{`"9223372036854775807"`, `9223372036854775807`}, {`9223372036854775808`},
	},
	"double": {{`0.1`, `0.1`}, {`1.7976931348623157e308`, `1.7976931348623157e+308`}, {`5e-324`, `5e-324`}, {`1e999`}},
	"decimal(38,0)": {
		{strings.Repeat("9", 38), `"` + strings.Repeat("9", 38) + `"`}, {"-" + strings.Repeat("9", 38), `"-` + strings.Repeat("9", 38) + `"`},
		{"1" + strings.Repeat("0", 38)},
	},
	"decimal(38,38)": {{"-0." + strings.Repeat("0", 37) + "1", `"-0.` + strings.Repeat("0", 37) + `1"`}, {`1`}},
	"decimal(12,2)":  {{`0.1`, `"0.10"`}, {`"9999999999.99"`, `"9999999999.99"`}, {`0.005`}},
	"text":           {{`""`, `""`}, {`" a\tb\n\\N \"'; -- 😀 "`, `" a\tb\n\\N \"'; -- 😀 "`}, {`"a\u0000b"`}},
	"date":           {{`"0001-01-01"`, `"0001-01-01"`}, {`"9999-12-31"`, `"9999-12-31"`}, {`"2026-02-29"`}},
	"time":           {{`"00:00:00"`, `"00:00:00"`}, {`"23:59:59.999999"`, `"23:59:59.999999"`}, {`"12:00:00.0000001"`}},
	"timestamp": {
		{`"2026-07-01 12:00:00.000001"`, `"2026-07-01T12:00:00.000001+02:00"`},
		{`"9999-12-31T23:59:59.999999"`, `"9999-12-31T23:59:59.999999+01:00"`},
	},
	"timestamptz": {
		{`"2026-01-01T00:00:00.000001Z"`, `"2026-01-01T01:00:00.000001+01:00"`},
		{`"2026-07-01 12:00:00"`, `"2026-07-01T12:00:00+02:00"`},
		{`"2026-10-25T02:30:00+01:00"`, `"2026-10-25T02:30:00+01:00"`},
		{`"1850-01-01T00:00:00Z"`, `"1850-01-01T00:00:00Z"`}, // Berlin's offset had seconds, which RFC 3339 lacks
		{`"9999-12-31T23:59:59Z"`, `"9999-12-31T23:59:59Z"`}, // in Berlin that is the year 10000
		{`"2026-03-29 02:30:00"`},
	},
	"uuid":  {{`"FFFFFFFF-0000-4000-8000-00000000000A"`, `"ffffffff-0000-4000-8000-00000000000a"`}, {`"f"`}},
	"json":  {{`{"b":123456789012345678901234567890.10,"a":[1e400,null]}`, `{"b":123456789012345678901234567890.10,"a":[1e400,null]}`}},
	"bytes": {{`""`, `""`}, {`"` + strings.Repeat("AP9c", 30) + `"`, `"` + strings.Repeat("AP9c", 30) + `"`}, {`"*"`}},
}

func TestValuesAreExact(t *testing.T) {
	fields, body, invalid := "", "", int64(0)
	want := map[string]string{}
	for kind, values := range edges {
		fields += fmt.Sprintf("      %q: %s\n", "a "+kind, kind)
		for _, value := range values {
			id := len(body)
			body += fmt.Sprintf(`{"id": %d, "a %s": %s}`+"\n", id, kind, value[0])
			query := fmt.Sprintf(`select "a %s" from bookings where id = %d`, kind, id)
			if want[query] = "[[" + value[1] + "]]"; value[1] == "" {
				want[query], invalid = "[]", invalid+1
			}
		}
	}
	yaml := strings.Replace(bookings, "      agency: text\n", fields, 1) + "timezone: Europe/Berlin\n"
	onEachEngine(t, yaml, func(t *testing.T, p *project) {
		s := p.serve()
		equal(t, "receipt", s.push(body), api.Receipt{Request: "s-web-1", Records: int64(len(want)), Invalid: invalid})
		for query, rows := range want {
			s.expect(query, rows)
		}
	})
}

func wide(fields int, kind string) (yaml, record string) {
	declared := ""
	for i := range fields - 3 {
		declared += fmt.Sprintf("      f%d: %s\n", i, kind)
		record += fmt.Sprintf(`, "f%d": %d`, i, i)
	}
	return strings.Replace(bookings, "    fields:\n", "    fields:\n"+declared, 1), record
}

func TestAThousandFields(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several seconds")
	}
	yaml, values := wide(1000, "integer")
	onEachEngine(t, yaml, func(t *testing.T, p *project) {
		s := p.serve()
		s.push(`{"id": 1` + values + `} {"id": 2, "amount": "x"` + values + `}`)
		s.push(`{"id": 1, "amount": 5` + values + `} {"id": 2` + values + `}`)
		p.run(0, "errors", "edit", "web", "2", "amount=1")
		p.run(0, "errors", "retry", "web")
		s.expect("select id, amount, f996 from bookings order by id", `[[1,"5.00",996],[2,null,996]]`)
		equal(t, "columns", len(into[api.Result](t, s.ask("select * from changes.bookings")).Columns), 1005)
	})
}
