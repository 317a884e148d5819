package e2e

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/warehouse/enginetest"
)

// wireValues are values by their type, as both engines read them.
var wireValues = map[string][]string{
	"boolean": {"true", "false"}, "smallint": {"-32768", "32767"}, "integer": {"-2147483648", "2147483647"},
	"bigint":           {"-9223372036854775808", "9007199254740993"},
	"double precision": {"0.1", "-1.7976931348623157e308", "5e-324", "1e20", "100", "Infinity", "-Infinity"},
	"real":             {"0.1", "-3.5"},
	"decimal(38,0)":    {strings.Repeat("9", 38), "0", "-10000"},
	"decimal(38,38)":   {"-0." + strings.Repeat("0", 37) + "1"},
	"decimal(12,5)":    {"0", "0.00001", "-1234567.891", "10000"},
	"text":             {"", " a\tb\n\\N \"'; -- 😀 "},
	"date":             {"0001-01-01", "1999-12-31", "9999-12-31", "12345-01-01", "infinity", "-infinity"},
	"time":             {"00:00:00", "23:59:59.999999", "24:00:00", "12:00:00.5"},
	"timestamp":        {"0001-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2026-03-29 02:30:00", "9999-12-31 23:59:59.999999", "infinity"},
	"timestamptz": {
		"2026-01-01 00:00:00.000001+00", "2026-07-01 12:00:00", "2026-10-25 02:30:00+01", "1850-01-01 00:00:00+00",
		"9999-12-31 23:59:59+00", "0001-01-01 00:00:00+05", "-infinity",
	},
	"interval": {"1 year 2 months 3 days 04:05:06.7", "-3 days", "100 hours", "-1 second", "0 seconds"},
	"uuid":     {"ffffffff-0000-4000-8000-00000000000a"},
	"json":     {`{"b": 123456789012345678901234567890.10, "a": [1e400, null]}`},
	"bytea":    {"", `\x00`, "abc"},
}

// raw gives the type and the bytes of a query's one value.
func (c sqlClient) raw(sql string, format int16, parameterType uint32, parameter ...[]byte) (uint32, []byte) {
	c.t.Helper()
	var types []uint32
	if len(parameter) > 0 {
		types = []uint32{parameterType}
	}
	result := c.PgConn().ExecParams(c.t.Context(), sql, parameter, types, []int16{format}[:len(parameter)], []int16{format}).Read()
	if result.Err != nil {
		c.t.Errorf("%s with %q: %v", sql, parameter, result.Err)
		return 0, nil
	}
	return result.FieldDescriptions[0].DataTypeOID, result.Rows[0][0]
}

func TestValuesCrossTheWireAsFromPostgres(t *testing.T) {
	onEachEngine(t, agency, func(t *testing.T, p *project) {
		postgres := connectTo(t, enginetest.Postgres(t).URL)
		postgres.expect("set time zone 'Europe/Berlin'", "SET")
		c := p.serveSQL().connect()
		shown := func(oid uint32, value []byte) string { return fmt.Sprintf("%d %q %t", oid, value, value == nil) }
		for kind, values := range wireValues {
			queries := []string{"select cast(null as " + kind + ")"}
			for _, value := range values {
				queries = append(queries, "select cast('"+strings.ReplaceAll(value, "'", "''")+"' as "+kind+")")
			}
			for _, sql := range queries {
				for format := range int16(2) {
					oid, want := postgres.raw(sql, format, 0)
					equal(t, fmt.Sprint(sql, " in format ", format), shown(c.raw(sql, format, 0)), shown(oid, want))
					echo := "select cast($1 as " + kind + ")"
					equal(t, fmt.Sprint(sql, " as a parameter in format ", format), shown(c.raw(echo, format, oid, want)), shown(oid, want))
				}
			}
		}
		// JDBC sends these without a type, and always with the offset of its own zone.
		for kind, value := range map[string]string{
			"timestamp": "2026-07-01 12:00:00.5+05:30", "date": "2026-07-01 +14", "time": "12:00:00-03", "timestamptz": "2026-07-01 +05",
		} {
			echo := "select cast($1 as " + kind + ")"
			equal(t, value, shown(c.raw(echo, 0, 0, []byte(value))), shown(postgres.raw(echo, 0, 0, []byte(value))))
		}
	})
}
