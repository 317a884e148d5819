package format

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	_ "github.com/duckdb/duckdb-go/v2"

	"freshet/internal/problem"
	"freshet/internal/sqltext"
)

// parquetOf has DuckDB write a query's result, so that the file does not come from the library that reads it.
func parquetOf(t testing.TB, query string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.parquet")
	db, err := sql.Open("duckdb", "")
	if err == nil {
		_, err = db.Exec("copy (" + query + ") to " + sqltext.String(path) + " (format parquet)")
		err = errors.Join(err, db.Close())
	}
	content, readErr := os.ReadFile(path)
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestParquetValues(t *testing.T) {
	for _, c := range []struct{ field, value, want string }{
		{`"decimal(38,10)"`, "-1234567890123456789012345678.0123456789::decimal(38,10)", "-1234567890123456789012345678.0123456789"},
		{thousandths, "1.234::decimal(4,3)", "1.234"},
		{thousandths, "1.2345::decimal(18,4)", "!"},
		{thousandths, "0.1::float", "0.100"},
		{thousandths, "'1.234,5'", "1234.500"},
		{`"decimal(20,0)"`, "18446744073709551615::ubigint", "18446744073709551615"},
		{"bigint", "-9223372036854775807", "-9223372036854775807"},
		{"bigint", "1073741952::float", "1073741952"},
		{"double", "0.1::double + 0.2::double", "0.30000000000000004"},
		{"double", "'-inf'::double", "-Inf"},
		{"boolean", "false", "false"},
		{"date, format: DD.MM.YYYY", "date '0001-01-01'", "0001-01-01"},
		{"date", "'infinity'::date", "!"},
		{"time", "time '23:59:59.999999'", "23:59:59.999999"},
		{"time", "time '24:00:00'", "!"},
		{"timestamp", "timestamp '9999-12-31 23:59:59.000001'", "9999-12-31T23:59:59.000001"},
		{"timestamp", "timestamptz '2026-07-01 10:00:00+00'", "2026-07-01T12:00:00"},
		{"timestamptz", "timestamp '2026-07-01 12:00:00'", "2026-07-01T10:00:00Z"},
		{"timestamptz", "timestamptz '1969-07-01 12:00:00.5+02'", "1969-07-01T10:00:00.5Z"},
		{"timestamp", "'2026-07-01 12:00:00.123456789'::timestamp_ns", "!"},
		{"uuid", "uuid '550e8400-e29b-41d4-a716-446655440000'", "550e8400-e29b-41d4-a716-446655440000"},
		{"bytes", `'\x00\xFF'::blob`, "AP8="},
		{"text", `'abc'::blob`, "abc"},
		{"text", `'\xFF'::blob`, "!"},
		{"text", "' padded '", " padded "},
		{"text", "'b'::enum('a', 'b')", "b"},
		{"json", `'{"a": 1.10}'::json`, `{"a": 1.10}`},
		{"json", `{'l': [1.50, null], 'm': map {1: 'x"'}, 'd': date '2026-01-02', 'e': []::int[]}`, `{"l":[1.50,null],"m":{"1":"x\""},"d":"2026-01-02","e":[]}`},
		{"bigint, from: v.b.c", "{'a': 1, 'b': {'c': 7}}", "7"},
	} {
		l := layoutOf(t, `fields: {id: bigint, v: {type: `+c.field+`}}`, "timezone: Europe/Berlin")
		rows := rowsOf(t, l, parquetOf(t, `select i as "ID", if(i = 1, `+c.value+", null) as v from range(1, 3) t(i)"))
		if got := shown(l, rows); got != c.want+"|" {
			t.Errorf("%s as %s: got %q, want %q and NULL", c.value, c.field, got, c.want)
		}
		checkRow(t, l, rows[0], valuesOf(l.Schema(), rows[0]))
	}
}

func bookingsParquet(t testing.TB, records string) string {
	return parquetOf(t, `select 1000000 + i as id, format('A{:04d}', i % 500) as agency, (i * 7)::int as customer,
		(i % 5000 + i % 100 * 0.01)::decimal(12,2) as amount, 'EUR' as currency, date '2026-03-01' + (i % 28)::int as booked_on,
		make_timestamptz(1772366400000000 + i % 60 * 60000000) as changed_at, false as cancelled from range(`+records+") t(i)")
}

func TestParquetInBlocks(t *testing.T) {
	smallBlocks(t, 10_000)
	l := layoutOf(t, bookingSource)
	_, want := decode(t, l, string(bookings(10_000)))
	if got := rowsOf(t, l, bookingsParquet(t, "10000")); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %d rows that are not those of the JSON", len(got))
	}
	small := layoutOf(t, `fields: {v: text}`, "limits: {record: 1KiB}")
	checkRefusal(t, small, fileOf("", []byte(parquetOf(t, "select repeat('a', 2000) as v"))), "row 1: the record is larger than 1.0 KiB")
	checkRefusal(t, small, fileOf("", []byte(parquetOf(t, "select 1 as other"))), `"other"`)
}

func arrowOf(t testing.TB, asFile bool, fields []arrow.Field, json string) []byte {
	t.Helper()
	schema := arrow.NewSchema(fields, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(json))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	var writer interface {
		Write(arrow.RecordBatch) error
		Close() error
	} = ipc.NewWriter(&out, ipc.WithSchema(schema), ipc.WithZstd())
	if asFile {
		writer, _ = ipc.NewFileWriter(&out, ipc.WithSchema(schema))
	}
	if err := errors.Join(writer.Write(batch.NewSlice(0, 1)), writer.Write(batch.NewSlice(1, batch.NumRows())), writer.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

var arrowFields = []arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Uint8},
	{Name: "name", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
	{Name: "tags", Type: arrow.LargeListOf(arrow.BinaryTypes.LargeString), Nullable: true},
	{Name: "took", Type: arrow.FixedWidthTypes.Duration_ms, Nullable: true},
	{Name: "price", Type: &arrow.Decimal256Type{Precision: 50, Scale: 2}, Nullable: true},
}

const arrowRows = `[{"id":1,"name":"","tags":["a"],"took":1500,"price":"-0.05"},{"id":2},{"id":3,"name":"c","tags":[]}]`

func TestArrow(t *testing.T) {
	l := layoutOf(t, `fields: {id: bigint, name: text, tags: json, took: text, price: "decimal(5,2)"}`)
	for _, asFile := range []bool{false, true} {
		content := string(arrowOf(t, asFile, arrowFields, arrowRows))
		for _, content := range []string{content, gzipped(content)} {
			checkLikeJSON(t, l, rowsOf(t, l, content), strings.Replace(arrowRows, "1500", `"PT1.500S"`, 1))
		}
	}
}

func TestDamagedColumnarFiles(t *testing.T) {
	l := layoutOf(t, `fields: {id: bigint, name: text}`)
	for name, content := range map[string][]byte{
		"stream": arrowOf(t, false, arrowFields, arrowRows), "file": arrowOf(t, true, arrowFields, arrowRows),
		"parquet": []byte(parquetOf(t, "select i as id, 'a' as name, [{'b': i}] as c from range(3) t(i)")),
	} {
		for end := 8; end < len(content); end += 4 {
			if _, rows, err := readFile(t, l, fileOf("", content[:end])); problem.KindOf(err) == problem.Internal {
				t.Fatalf("%s cut at %d of %d gives %d rows and %v", name, end, len(content), len(rows), err)
			}
		}
		for at := 8; at < len(content); at++ {
			changed := bytes.Clone(content)
			changed[at] ^= 0x7b
			if _, _, err := readFile(t, l, fileOf("", changed)); err != nil && problem.KindOf(err) == problem.Internal {
				t.Fatalf("%s changed at %d gives %v", name, at, err)
			}
		}
	}
}
