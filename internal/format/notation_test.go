package format

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/project"
	"freshet/internal/record"
)

// columnFile has a row for each value. A value of … stands for so many empty ones that the rest comes late.
func columnFile(values string) string {
	text := "id;v\n"
	for i, value := range strings.Split(values, "|") {
		if value == "…" {
			text += strings.Repeat("0;\n", 2*firstRows)
		} else {
			text += fmt.Sprintf("%d;%s\n", i+1, value)
		}
	}
	return text
}

// shown gives the values of the field v in columnFile's rows, with ! for a record that fails.
func shown(l *Layout, rows [][]record.Value) string {
	var all []string
	for _, row := range rows {
		if got := valuesOf(l.Schema(), row); got["_reason"] != "" {
			all = append(all, "!")
		} else if got["id"] != "0" {
			all = append(all, got["v"])
		}
	}
	return strings.Join(all, "|")
}

func fieldV(t *testing.T, settings string) *Layout {
	return layoutOf(t, `fields: {id: bigint, v: {type: `+settings+`}}`)
}

const thousandths = `"decimal(12,3)"`

var notations = []struct{ field, values, want string }{
	{thousandths, "1.234|…|2,5", "1234.000|2.500"},
	{thousandths, "1.234|…|2.5", "1.234|2.500"},
	{thousandths, "1,234|…|0,125", "1.234|0.125"},
	{thousandths, "1,234-|…|1,000,000", "-1234.000|1000000.000"},
	{thousandths, "2,5|…|1.234", "2.500|1234.000"},
	{"integer", "1|…|2.6|3", "1|!|3"},
	{"integer", "1.234|1.234.567", "1234|1234567"},
	{"date", "03/04/2026|…|13/04/2026", "2026-04-03|2026-04-13"},
	{"date", "03/04/2026|…|04/13/2026|2026-01-02", "2026-03-04|2026-04-13|2026-01-02"},
	{"date", "03.04.2026|5/5/2026|31.02.2026|1.2.26", "2026-04-03|2026-05-05|!|!"},
	{"date", "03.04.2026|…|12.31.2026", "2026-03-04|2026-12-31"},
	{"timestamp", "3/4/2026 12:05 AM|12/31/2026 9:00:01 pm", "2026-03-04T00:05:00|2026-12-31T21:00:01"},
	{"boolean", "|X", "false|true"},
	{"boolean", "|…|true", "|true"},
	{"boolean", "|", "|"},
}

func TestNotationIsDecidedByColumn(t *testing.T) {
	smallBlocks(t, 1000)
	for _, c := range append(notations[:len(notations):len(notations)], []struct{ field, values, want string }{
		{thousandths, "1,5|2.5|3.5|…|4,5", "!|2.500|3.500|!"},
		{"date", "13/04/2026|14/04/2026|04/15/2026", "2026-04-13|2026-04-14|!"},
		{"boolean, required: true", "|", "false|false"},
		{"boolean, required: true", "|true", "!|true"},
		{`timestamp, format: "MM/DD/YYYY HH:MI AM"`, "3/4/2026 1:05 pm|3/4/2026 12:00 AM|3/4/2026 13:00 AM", "2026-03-04T13:05:00|2026-03-04T00:00:00|!"},
		{"date, format: MM/DD/YYYY", "03/04/2026", "2026-03-04"},
	}...) {
		l := fieldV(t, c.field)
		rows := rowsOf(t, l, columnFile(c.values))
		if got := shown(l, rows); got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.values, c.field, got, c.want)
		}
		checkRow(t, l, rows[0], valuesOf(l.Schema(), rows[0]))
	}
	l := fieldV(t, thousandths)
	if got := shown(l, rowsOf(t, l, columnFile("1.234|2.5"), project.Reading{Decimal: ','})); got != "1234.000|!" {
		t.Errorf("with a decimal comma: %s", got)
	}
}

func TestAmbiguousColumnsAreRefused(t *testing.T) {
	smallBlocks(t, 1000)
	for _, c := range []struct{ field, values, want, remedy string }{
		{thousandths, "7|1.234|…|5", `line 3: column "v" has "1.234"`, `the files setting decimal: ","`},
		{"integer", "1,234", `line 2: column "v" has "1,234"`, `decimal: "."`},
		{thousandths, "2.5|1.234|…|2,5", `has both "2.5" (line 2) and "2,5" (line 2004)`, "decimal:"},
		{"date", "03/04/2026|…|05/05/2026", `line 2: column "v" has "03/04/2026"`, "format: DD/MM/YYYY or format: MM/DD/YYYY"},
		{"timestamp", "13-04-2026|04-13-2026|…|3-4-2026 10:00", "has both", "format: DD-MM-YYYY HH:MI or"},
	} {
		checkRefusal(t, fieldV(t, c.field), fileOf("", []byte(columnFile(c.values))), c.want, c.remedy)
	}
}

func again(t *testing.T, from, to *Layout, rows [][]record.Value) string {
	t.Helper()
	var converted [][]record.Value
	for _, row := range rows {
		row, err := reconvert(to, from.Schema(), row, nil)
		if err != nil {
			t.Fatal(err)
		}
		converted = append(converted, row)
	}
	return shown(to, converted)
}

func TestDeclaringAColumnLater(t *testing.T) {
	smallBlocks(t, 1000)
	without := layoutOf(t, `fields: {id: bigint}`)
	for _, c := range append(notations[:len(notations):len(notations)], []struct{ field, values, want string }{
		{thousandths, "1.234|5", "!|5.000"},
		{thousandths, "2.5|1.234|…|2,5", "2.500|!|2.500"},
		{"date", "03/04/2026", "!"},
		{"date", "03.04.2026|13.04.2026|04.13.2026", "!|2026-04-13|2026-04-13"},
		{"date, format: DD/MM/YYYY", "03/04/2026", "2026-04-03"},
		{"text", "1.234,5|03/04/2026", "1.234,5|03/04/2026"},
		{"json", "[1]|x", "[1]|!"},
	}...) {
		rows := rowsOf(t, without, strings.Replace(columnFile(c.values), "v", "V_", 1))
		if got := again(t, without, fieldV(t, c.field), rows); got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.values, c.field, got, c.want)
		}
	}
}

func TestStackedValuesKeepTheirNotation(t *testing.T) {
	narrow, wide := fieldV(t, "smallint"), fieldV(t, thousandths)
	rows := rowsOf(t, narrow, columnFile("123.456|1,5|2,5|3.5"), project.Reading{Decimal: ','})
	if got := again(t, narrow, wide, rows); got != "123456.000|1.500|2.500|!" {
		t.Errorf("under a wider type: %s", got)
	}
	for typed, want := range map[string]string{"12.5": "12.500", "12,5": "12.500", "1234": "1234.000", "1.234": "", "1,234": ""} {
		row, err := reconvert(wide, narrow.Schema(), rows[3], map[string]string{"v": typed})
		if (err != nil) != (want == "") || err == nil && shown(wide, [][]record.Value{row}) != want {
			t.Errorf("the edit %s gives %v, %v", typed, row, err)
		}
	}
	mended := fieldV(t, thousandths)
	mended.files = &project.Files{Reading: project.Reading{Decimal: '.'}}
	if got := again(t, narrow, mended, rows); got != "123456.000|1.500|2.500|3.500" {
		t.Errorf("with a decimal setting: %s", got)
	}
	text := fieldV(t, "text")
	wide.files = &project.Files{}
	if got := again(t, text, wide, rowsOf(t, text, columnFile("1.234|2,5"))); got != "!|2.500" {
		t.Errorf("text that becomes a number: %s", got)
	}
}

func TestAmbiguousTextNeverBecomesANumber(t *testing.T) {
	text, number, without := fieldV(t, "text"), fieldV(t, thousandths), layoutOf(t, `fields: {id: bigint}`)
	for name, c := range map[string]struct {
		layouts []*Layout
		want    string
	}{
		"retyped":               {[]*Layout{text, number}, "!|2.500"},
		"and retried":           {[]*Layout{text, number, number}, "!|2.500"},
		"left out in between":   {[]*Layout{text, without, number}, "!|2.500"},
		"a decimal that is one": {[]*Layout{number, without, number}, "1.234|2.500"},
	} {
		rows, last := rowsOf(t, c.layouts[0], columnFile("1.234|2.5")), len(c.layouts)-1
		for i := range rows {
			for step, to := range c.layouts[1:] {
				var err error
				if rows[i], err = reconvert(to, c.layouts[step].Schema(), rows[i], nil); err != nil {
					t.Fatal(err)
				}
			}
		}
		if got := shown(c.layouts[last], rows); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
