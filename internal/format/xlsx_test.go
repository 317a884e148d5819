package format

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/project"
)

// workbookOf takes each sheet's name and rows. The styles 1 to 5 are a date, a date with time, a time, two decimal
// places, and a number with a unit.
func workbookOf(properties string, namesAndRows ...string) string {
	parts := []string{
		"xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-407]dd\.mm\.yyyy\ hh:mm"/>` +
			`<numFmt numFmtId="165" formatCode="[Red]0.0 &quot;days&quot;"/></numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>` +
			`<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="21"/><xf numFmtId="2"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
		"xl/sharedStrings.xml", `<sst><si><t>id</t></si><si><r><t>a_x000D_</t></r><r><t xml:space="preserve"> &amp; b </t></r><rPh><t>x</t></rPh></si></sst>`,
	}
	sheets, relations := "", `<Relationship Id="a" Type="x/styles" Target="styles.xml"/>`+
		`<Relationship Id="b" Type="x/sharedStrings" Target="/xl/sharedStrings.xml"/>`
	for i := 0; i < len(namesAndRows); i += 2 {
		state := map[bool]string{true: "hidden", false: "visible"}[namesAndRows[i] == "Hidden"]
		sheets += fmt.Sprintf(`<sheet name=%q state=%q sheetId="9" r:id="s%d"/>`, namesAndRows[i], state, i)
		relations += fmt.Sprintf(`<Relationship Id="s%d" Type="x/worksheet" Target="worksheets/%[1]d.xml"/>`, i)
		parts = append(parts, fmt.Sprintf("xl/worksheets/%d.xml", i), "<worksheet><sheetData>"+namesAndRows[i+1]+"</sheetData></worksheet>")
	}
	return zipped(append(parts, workbookPart, `<workbook xmlns:r="r"><workbookPr `+properties+`/><sheets>`+sheets+"</sheets></workbook>",
		"xl/_rels/workbook.xml.rels", "<Relationships>"+relations+"</Relationships>")...)
}

func textRow(texts ...string) string {
	return `<row><c t="inlineStr"><is><t>` + strings.Join(texts, `</t></is></c><c t="inlineStr"><is><t>`) + "</t></is></c></row>"
}

func TestWorkbookCells(t *testing.T) {
	for _, c := range []struct{ field, cell, want, in1904 string }{
		{thousandths, `<c s="4"><v>1.234</v></c>`, "1.234", ""},
		{thousandths, `<c s="5"><v>1234.5599999999999</v></c>`, "1234.560", ""},
		{thousandths, `<c s="4"><f>1/3</f><v>0.33333333333333331</v></c>`, "!", ""},
		{thousandths, `<c><f>1+1</f><v/></c>`, "!", ""},
		{thousandths, `<c t="e"><v>#DIV/0!</v></c>`, "!", ""},
		{thousandths, `<c t="str"><f>""</f><v></v></c>`, "", ""},
		{thousandths, `<c t="str"><v>1.234,5-</v></c>`, "-1234.500", ""},
		{"bigint", `<c><v>9007199254740993</v></c>`, "9007199254740993", ""},
		{"text", `<c><v>1.2E+7</v></c>`, "12000000", ""},
		{"text", `<c t="s"><v>1</v></c>`, "a\r & b", ""},
		{"text", `<c r="C9" t="s"><v>1</v></c>`, "", ""},
		{"boolean", `<c t="b"><v>0</v></c>`, "false", ""},
		{"text", `<c s="1"><v>46085</v></c>`, "2026-03-04", "2030-03-05"},
		{"date, format: DD.MM.YYYY", `<c s="1"><v>46085</v></c>`, "2026-03-04", "2030-03-05"},
		{"date", `<c><v>46085</v></c>`, "2026-03-04", "2030-03-05"},
		{"date", `<c><v>20260304</v></c>`, "2026-03-04", ""},
		{"date", `<c><v>2026</v></c>`, "!", ""},
		{"date", `<c s="1"><v>59</v></c>`, "1900-02-28", "1904-02-29"},
		{"date", `<c s="1"><v>60</v></c>`, "!", "1904-03-01"},
		{"date", `<c s="1"><v>46085.5</v></c>`, "!", ""},
		{"timestamp", `<c s="2"><v>46085.336909722224</v></c>`, "2026-03-04T08:05:09", "2030-03-05T08:05:09"},
		{"time", `<c s="3"><v>0.75</v></c>`, "18:00:00", ""},
	} {
		l := fieldV(t, c.field)
		rows := textRow("Report") + `<row r="4"><c t="s"><v>0</v></c><c t="str"><v>V</v></c></row><row/><row><c><v>1</v></c>` + c.cell + "</row>"
		if c.in1904 == "" {
			c.in1904 = c.want
		}
		for properties, want := range map[string]string{"": c.want, `date1904="1"`: c.in1904} {
			got := rowsOf(t, l, workbookOf(properties, "Sheet1", rows))
			if shown(l, got) != want {
				t.Errorf("%s as %s %s: got %q, want %q", c.cell, c.field, properties, shown(l, got), want)
			}
			checkRow(t, l, got[0], valuesOf(l.Schema(), got[0]))
		}
	}
}

func TestTypedCellsOfAColumnDeclaredLater(t *testing.T) {
	without := layoutOf(t, `fields: {id: bigint}`)
	for _, c := range []struct{ field, cell, want string }{
		{"date, format: DD.MM.YYYY", `<c s="1"><v>46085</v></c>`, "2026-03-04"},
		{thousandths, `<c><v>1.234</v></c>`, "1.234"},
	} {
		book := workbookOf("", "A", textRow("id", "v")+"<row><c><v>1</v></c>"+c.cell+"</row>")
		if got := again(t, without, fieldV(t, c.field), rowsOf(t, without, book, project.Reading{Decimal: ','})); got != c.want {
			t.Errorf("%s: got %s, want %s", c.cell, got, c.want)
		}
	}
}

func TestSheets(t *testing.T) {
	l := layoutOf(t, `key: id, fields: {id: bigint, v: text}`, "limits: {body: 1MiB, record: 1KiB}")
	sheet := func(value string) string { return textRow("id", "v") + textRow("1", value) }
	one := workbookOf("", "Empty", "", "Notes", textRow("v", "about"), "Hidden", sheet("h"), "March", sheet("m"))
	two := workbookOf("", "March", sheet("m"), "April", sheet("a"))
	checkLikeJSON(t, l, rowsOf(t, l, one), `{"id":1,"v":"m"}`)
	checkLikeJSON(t, l, rowsOf(t, l, gzipped(two), project.Reading{Sheet: "april"}), `{"id":1,"v":"a"}`)
	checkRefusal(t, l, fileOf("", []byte(two)), `the sheets "March", "April" could each be meant`, `sheet: "March"`)
	misnamed := fileOf("", []byte(two))
	misnamed.Sheet = "Apirl"
	checkRefusal(t, l, misnamed, `no sheet "Apirl"; did you mean "April"?`)
	for rows, want := range map[string]string{
		sheet("a") + "<row><c":                    "row 3: the file is damaged",
		sheet("a") + "<row>":                      "cut short",
		sheet(strings.Repeat("a", 2000)):          "row 2: the record is larger than 1.0 KiB",
		sheet(strings.Repeat("a", 3<<20)):         "row 2: the record is larger than 1.0 KiB",
		strings.Repeat("<row/>", 1<<20):           "unpacks to more than 4.0 MiB",
		`<row><c t="s"><v>7</v></c></row>`:        "a text that the workbook lacks",
		`<row><c r="XFD1"><v>7</v></c></row>`:     "more than 2000 fields",
		textRow("name") + textRow("no header 77"): "no row names any",
	} {
		checkRefusal(t, l, fileOf("", []byte(workbookOf("", "A", rows))), want)
	}
}
