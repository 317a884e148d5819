package format

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

const fuzzedSource = `fields: {id: bigint, name: text, amount: "decimal(9,2)", day: date, tags: json}`

// checkBody wants any bytes to be refused for a cause, or else to give rows that can be stored and shown.
func checkBody(t *testing.T, l *Layout, body []byte) {
	t.Helper()
	decoded, err := l.DecodeBody(t.Context(), body, project.Reading{})
	if err != nil && problem.KindOf(err) == problem.Internal {
		t.Fatalf("the error is not for users: %v", err)
	}
	checkStorable(t, l, decoded)
}

func checkStorable(t *testing.T, l *Layout, decoded Decoded) {
	t.Helper()
	var count int64
	for _, part := range decoded.Parts {
		batch := part.Batch()
		for i := range min(batch.Len(), 100) {
			row := batch.Row(i)
			if all := fmt.Sprint(row); strings.Contains(all, "\x00") || !utf8.ValidString(all) {
				t.Fatalf("row %q cannot be stored", all)
			} else if _, err := reconvert(l, l.Schema(), row, nil); err != nil {
				t.Fatalf("row %q cannot be converted again: %v", all, err)
			}
		}
		count += int64(batch.Len())
	}
	if count != decoded.Records {
		t.Fatalf("%d rows are counted as %d", count, decoded.Records)
	}
}

func FuzzTextFile(f *testing.F) {
	for _, seed := range []string{
		"Title\n\nID;Name;Amount;Day\n1;\"a;\"\"b\";1.234,50-;31.12.2026\n2;;;\n3;too;many;cells;here\n",
		"\xff\xfei\x00d\x00\n\x001\x00", "sep=|\nid|tags|x\n1|[1]|2\n", "[{\"id\":1},\n{\"day\":\"x\"}]", gzipped("id\tday\n1\t1/31/26"),
	} {
		f.Add([]byte(seed))
	}
	l := layoutOf(f, fuzzedSource, "limits: {body: 1MiB}")
	f.Fuzz(func(t *testing.T, body []byte) { checkBody(t, l, body) })
}

func FuzzColumnarFile(f *testing.F) {
	f.Add(arrowOf(f, false, arrowFields, arrowRows))
	f.Add(arrowOf(f, true, arrowFields, arrowRows))
	f.Add([]byte(parquetOf(f, "select i as id, 'a' as name, [{'b': i}] as tags, 1.5 as amount, date '2026-01-31' as day from range(3) t(i)")))
	l := layoutOf(f, fuzzedSource, "limits: {body: 1MiB}")
	f.Fuzz(func(t *testing.T, body []byte) { checkBody(t, l, body) })
}

func FuzzWorkbook(f *testing.F) {
	f.Add(`<row r="2"><c><v>1</v></c><c t="s"><v>1</v></c><c s="4"><f>1/3</f><v>1.2E+1</v></c><c r="D2" s="2"><v>46085.5</v></c></row>`)
	f.Add(`<row><c t="b"><v>1</v></c><c t="d"><v>2026-01-31</v></c><c t="e"><v>#N/A</v></c><c t="str"><v>_x000A_</v></c></row>`)
	l := layoutOf(f, fuzzedSource, "limits: {body: 1MiB}")
	f.Fuzz(func(t *testing.T, rows string) {
		checkBody(t, l, []byte(workbookOf("", "Sheet", textRow("id", "name", "amount", "day")+rows)))
	})
}

// What both readers take has to give the same text.
func FuzzSOAP(f *testing.F) {
	for _, seed := range []string{"a &amp; &#228;<![CDATA[<b>]]><!-- c -->\r\n", "</name><id>1</id></item><item><name>", "<a b='c'/>", "<?x y?>&#0;"} {
		f.Add(seed)
	}
	l := layoutOf(f, fuzzedSource)
	f.Fuzz(func(t *testing.T, content string) {
		body := message("<item><name>" + content + "</name></item>")
		decoded, _, err := l.DecodeSOAP([]byte(body), "")
		if err != nil && problem.KindOf(err) == problem.Internal {
			t.Fatalf("the error is not for users: %v", err)
		}
		checkStorable(t, l, decoded)
		var other struct {
			Text     string     `xml:",chardata"`
			Children []struct{} `xml:",any"`
		}
		if err != nil || strings.Contains(content, "</name") || xml.Unmarshal([]byte("<name>"+content+"</name>"), &other) != nil || other.Children != nil {
			return
		}
		want := decodeOne(t, l, string(append(appendQuoted([]byte(`{"name":`), []byte(other.Text)), '}')))
		if got := decoded.Parts[0].Batch().Row(0); !slices.Equal(got[record.FirstFieldColumn:], want[record.FirstFieldColumn:]) {
			t.Fatalf("got %q, and encoding/xml %q", valuesOf(l.schema, got), other.Text)
		}
	})
}

func TestWorkbooksThatWouldFillTheMemory(t *testing.T) {
	l := layoutOf(t, `fields: {id: bigint}`, "limits: {body: 1MiB}")
	emptySheet := strings.Repeat("<row"+strings.Repeat(" ", 1000)+"/>", 3000)
	var files []string
	for i := range 20_000 {
		files = append(files, fmt.Sprintf("%0200d/", i), "")
	}
	for want, content := range map[string]string{
		"a tag has no end":           workbookOf("", "a", "<row "+strings.Repeat(`a=""`, 200_000)+"/>"),
		"over a million names":       workbookOf("/>" + strings.Repeat("<a>", 1_000_001) + "<a"),
		"the workbook unpacks to":    workbookOf("", "a", emptySheet, "b", emptySheet),
		"more than 4096 sheets":      workbookOf("/><sheets>" + strings.Repeat("<sheet/>", 5000) + "</sheets><a"),
		"tens of thousands of files": zipped(files...),
		"list of texts unpacks to": zipped(workbookPart, "<workbook/>", "xl/s", "<sst>"+strings.Repeat("<si/>", 100_000)+"</sst>",
			"xl/_rels/workbook.xml.rels", `<Relationships><Relationship Type="x/sharedStrings" Target="s"/></Relationships>`),
	} {
		checkRefusal(t, l, fileOf("a.xlsx", []byte(content)), want)
	}
}

func TestABodyThatGrowsGivesItsTurnBack(t *testing.T) {
	fields, header := "", ""
	for i := range 200 {
		fields, header = fields+fmt.Sprintf("f%d: \"decimal(38,0)\", ", i), header+fmt.Sprintf("f%d,", i)
	}
	l := layoutOf(t, "fields: {"+fields+"}", "limits: {body: 16MiB}")
	first := `{"` + strings.ReplaceAll(header, ",", `":1,"`) + `x":1}`
	for range 2 {
		_, inJSON := l.DecodeJSON([]byte(strings.Repeat(first+strings.Repeat("{}", 1000), 50)))
		if problem.KindOf(inJSON) != problem.TooLarge || len(growthTurn) > 0 {
			t.Fatalf("got %v, and %d turns are taken", inJSON, len(growthTurn))
		}
	}
}
