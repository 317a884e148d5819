package format

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/project"
)

func describeSample(s Sample, err error) string {
	if err != nil {
		return err.Error()
	}
	var fields []string
	for _, f := range s.Fields {
		fields = append(fields, strings.TrimSpace(fmt.Sprint(f.Name, " ", f.Type, " ", f.Format)))
	}
	return fmt.Sprintf("%s; key %s; %d of %d invalid", strings.Join(fields, ", "), s.Key, s.Invalid, s.Records)
}

func TestInferredTypes(t *testing.T) {
	smallBlocks(t, 1000)
	for values, want := range map[string]string{
		"1|-2": "bigint", "42|0042": "text", "+4930123": "text", "1|…|2.6": "decimal(18,1)", "1|…|n/a": "text", "|": "text",
		"0|1": "bigint", "9223372036854775807": "bigint", "9223372036854775808": "decimal(38,0)",
		"0.30000000000000004": "decimal(38,17)", "1.5e-3|2E3": "decimal(18,4)", "1e300|2": "double", "1.5|NaN": "double", "nan": "text",
		"1.234|…|2,5-": "decimal(18,1)", "1.234|1.234.567": "bigint", "1,5|2.5": "text", strings.Repeat("1", 40): "text",
		"true|FALSE|": "boolean", "X|": "boolean", "y|n": "boolean", "NO": "text", "X": "text",
		"2026-03-04|00.00.0000": "date", "03/04/2026|…|12/31/2026": "date", "20260304|00000000|99991231": "date", "10001231": "bigint",
		"2026-02-30": "text", "2026-03-04|2026-03-04 00:00": "timestamp", "2026-03-04T10:00:00+01:00": "timestamptz",
		"2026-03-04 10:00:00.123456789": "text", "8:05": "time", "123456": "bigint", "550e8400-e29b-41d4-a716-446655440000": "uuid",
	} {
		sample, err := Infer(t.Context(), fileOf("", []byte(columnFile(values))), "")
		if got := describeSample(sample, err); !strings.HasPrefix(got, "id bigint, v "+want+";") || sample.Invalid > 0 {
			t.Errorf("%s: got %s, want %s", values, got, want)
		}
	}
}

func TestInferredSources(t *testing.T) {
	for _, c := range []struct {
		content, dateFormat string
		decimal             rune
		want                string
	}{
		{content: "Report, 2026\nBy;Ann\n\nOrder No.;;Größe (m²);2026;a;A;\n7;x;1;2;3;4;\n8;y;1;2;3;4;\n9;z\n",
			want: "order_no bigint, column_2 text, größe_m bigint, column_2026 bigint, a bigint, a_2 bigint; key order_no; 1 of 3 invalid"},
		{content: "By,Ann,\n\na,b,c\nd,e,f\n", want: "a text, b text, c text; key ; 0 of 1 invalid"},
		{content: "name\nSmith\nLee\n", want: "name text; key ; 0 of 2 invalid"},
		{content: "orderId,itemId\n1,1\n1.0,2\n", want: "order_id decimal(18,1), item_id bigint; key ; 0 of 2 invalid"},
		{content: "id,a\n1,a\n,b\n", want: "id bigint, a text; key ; 0 of 2 invalid"},
		{content: "id,a\n1,a\n1,b\n", want: "id bigint, a text; key ; 0 of 2 invalid"},
		{content: "1,a\n2,b\n", want: "line 1: this looks like a record"},
		{content: "", want: "the file has no columns"},
		{content: "a;b\n1.234;x\n", want: `line 2: column "a" has "1.234"`},
		{content: "a;b\n1.234;2.5\n", decimal: ',', want: "a bigint, b text;"},
		{content: "a\n03/04/2026\n", want: `say so with --date-format "DD/MM/YYYY" or --date-format "MM/DD/YYYY"`},
		{content: "a,b\n03/04/2026,3/4/2026 1:00 PM\n", dateFormat: "DD/MM/YYYY", want: "a date DD/MM/YYYY, b timestamp DD/MM/YYYY HH:MI AM; key ; 0 of 1"},
		{content: "a\n1", dateFormat: "DD", want: `--date-format "DD" needs year`},
		{content: `{"id": "1", "n": 1, "d": "2026-03-04", "_mode": "new"} {"id": "2", "n": 1.234, "j": [1], "b": true, "e": "31.12.2026"}`,
			want: "id text, n decimal(18,3), d date, j json, b boolean, e text; key id; 0 of 2 invalid"},
		{content: "{\"a\": 1}\n{\"a\": x}", want: "line 2: the record is not valid JSON"},
		{content: parquetOf(t, `select 1::int as id, '7' as t, 1.5::decimal(4,2) as d, {'a': 1} as s, now() as z`),
			want: "id integer, t text, d decimal(4,2), s json, z timestamptz; key id; 0 of 1 invalid"},
		{content: workbookOf("", "A", textRow("n", "d", "s")+`<row><c><v>1.234</v></c><c s="1"><v>46085</v></c><c s="2"><v>46085</v></c></row>`),
			want: "n decimal(18,3), d date, s timestamp; key ; 0 of 1 invalid"},
	} {
		file := fileOf("", []byte(c.content))
		file.Reading = project.Reading{Decimal: c.decimal}
		if got := describeSample(Infer(t.Context(), file, c.dateFormat)); !strings.Contains(got, c.want) {
			t.Errorf("%.60q: got %s, want %s", c.content, got, c.want)
		}
	}
}
