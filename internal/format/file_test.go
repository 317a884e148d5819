package format

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

// smallBlocks makes a few lines behave like a large file.
func smallBlocks(t testing.TB, size int) {
	before := blockSize
	blockSize = size
	t.Cleanup(func() { blockSize = before })
}

func readFile(t testing.TB, l *Layout, file File) (all Decoded, rows [][]record.Value, err error) {
	t.Helper()
	all.Undeclared = map[string]int64{}
	var reached int64
	err = l.DecodeFile(t.Context(), file, func(decoded Decoded, done int64) error {
		if done < reached || done > file.Content.Size() {
			t.Errorf("done goes from %d to %d of %d", reached, done, file.Content.Size())
		}
		reached, all.Records, all.Invalid = done, all.Records+decoded.Records, all.Invalid+decoded.Invalid
		for path, count := range decoded.Undeclared {
			all.Undeclared[path] += count
		}
		for _, part := range decoded.Parts {
			for batch, i := part.Batch(), 0; i < batch.Len(); i++ {
				rows = append(rows, batch.Row(i))
			}
		}
		return nil
	})
	if err == nil && (reached != file.Content.Size() || all.Records != int64(len(rows))) {
		t.Errorf("ended at byte %d of %d, with %d rows for %d records", reached, file.Content.Size(), len(rows), all.Records)
	}
	return all, rows, err
}

func rowsOf(t testing.TB, l *Layout, content string, reading ...project.Reading) [][]record.Value {
	t.Helper()
	file := fileOf("", []byte(content))
	if len(reading) > 0 {
		file.Reading = reading[0]
	}
	_, rows, err := readFile(t, l, file)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// checkLikeJSON compares a file with the same records in JSON, but for the form of _rest.
func checkLikeJSON(t *testing.T, l *Layout, rows [][]record.Value, json string) {
	t.Helper()
	_, want := decode(t, l, json)
	if len(rows) != len(want) {
		t.Fatalf("got %d rows, want %d", len(rows), len(want))
	}
	for i, row := range rows {
		got, wanted := valuesOf(l.Schema(), row), valuesOf(l.Schema(), want[i])
		checkRow(t, l, row, got)
		got["_rest"], wanted["_rest"] = string(RenderJSON(l.Schema(), row)), string(RenderJSON(l.Schema(), want[i]))
		if !maps.Equal(got, wanted) {
			t.Errorf("row %d: got  %q\nwant %q", i, got, wanted)
		}
	}
}

func checkRefusal(t *testing.T, l *Layout, file File, want ...string) {
	t.Helper()
	_, _, err := readFile(t, l, file)
	if problem.KindOf(err) == problem.Internal {
		t.Fatalf("got %v, want a refusal", err)
	}
	for _, part := range want {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func zipped(namesAndTexts ...string) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for file := range slices.Chunk(namesAndTexts, 2) {
		to, _ := w.Create(file[0])
		_, _ = to.Write([]byte(file[1]))
	}
	_ = w.Close()
	return packed.String()
}

const (
	salesSource = `key: id, fields: {id: bigint, name: text, amount: "decimal(12,2)", booked_on: date, paid: boolean}`
	salesCSV    = "id,name,amount,booked_on,paid\n1,Müller,1234.56,2026-03-04,true\n2,\"a, \"\"b\"\"\",-1234.50,2026-12-31,false\n"
	salesJSON   = `{"id":1,"name":"Müller","amount":1234.56,"booked_on":"2026-03-04","paid":true}
{"id":2,"name":"a, \"b\"","amount":-1234.5,"booked_on":"2026-12-31","paid":false}`
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const sap = "ID\tName\tAmount\tBooked On\tPaid\r\n   1\tMüller  \t  1.234,56 \t04.03.2026\tX\r\n   2\ta, \"b\"\t 1.234,50-\t31.12.2026\t \r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sap)
	zstdWriter, _ := zstd.NewWriter(nil)
	l := layoutOf(t, salesSource)
	for name, content := range map[string]string{
		"clean": salesCSV, "SAP": sap, "UTF-16": utf16, "byte-order mark": "\ufeff" + salesCSV,
		"CR":                  strings.ReplaceAll(salesCSV, "\n", "\r"),
		"no last line end":    strings.TrimSpace(salesCSV),
		"titles":              "Sales; \"2026\"\n\nid,77\n,,,,\n" + salesCSV,
		"empty rows":          strings.ReplaceAll(salesCSV, "\n", "\n\n  \n,,,,\n\"\",\"\"\n"),
		"empty columns":       strings.ReplaceAll(salesCSV, "\n", ",,\n"),
		"only rows end empty": strings.ReplaceAll(salesCSV, "e\n", "e,\n"),
		"only header does":    strings.Replace(salesCSV, "\n", ",\n", 1),
		"sep=":                "sep=§\npaid§id§name§amount§bookedOn\nyes§1§Müller§1 234,56§20260304\nNO§2§a, \"b\"§(1\u00a0234,5)§20261231",
		"US":                  "id|name|amount|booked-on|paid\n1|Müller|1,234.56|3/4/2026|1\n2| \"a, \"\"b\"\"\" |1,234.50-|12/31/2026|0",
		"month names":         "id;name;amount;booked_on;paid\n1.0;Müller;1'234.56;4 Mar 2026;T\n2e0;a, \"b\";−1234.5;December 31, 2026;F",
		"NDJSON":              salesJSON, "JSON with a mark": "\ufeff [" + strings.ReplaceAll(salesJSON, "\n", ",") + "]",
		"gzip": gzipped(salesCSV), "gzip twice": gzipped(gzipped(salesJSON)), "zip": zipped("d/", "", "d/a", salesCSV, "__MACOSX/a", "x"),
		"zstd": string(zstdWriter.EncodeAll([]byte(utf16), nil)),
	} {
		for _, size := range []int{8, 1 << 20} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				smallBlocks(t, size)
				checkLikeJSON(t, l, rowsOf(t, l, content), salesJSON)
			})
		}
	}
	latin, _ := charmap.Windows1252.NewEncoder().String(salesCSV)
	checkLikeJSON(t, l, rowsOf(t, l, latin, project.Reading{Encoding: "latin1"}), salesJSON)
	bzip2, _ := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWddohBcAAAJJAAAQAIAEICAAMM00GZCuOLuSKcKEhrtEILg=")
	checkLikeJSON(t, l, rowsOf(t, l, string(bzip2)), `{"id":7}`)
	for _, empty := range []string{"", "\n\n", "id,name\n", "[]", gzipped("")} {
		checkLikeJSON(t, l, rowsOf(t, l, empty), "")
	}
}

func TestTablesMeanWhatJSONMeans(t *testing.T) {
	for name, c := range map[string]struct{ source, csv, json string }{
		"three kinds of nothing": {
			`fields: {id: bigint, t: text, b: bytes}`, "id,t,b\n1,,\n2,\"\",\"\"\n3,\\N,AA==\n\"\",\" x \",\n",
			`{"id":1}{"id":2,"t":"","b":""}{"id":3,"t":"\\N","b":"AA=="}{"t":" x "}`,
		},
		"zero dates and times": {
			`fields: {id: bigint, d: date, f: {type: date, format: DD.MM.YYYY}, t: time, s: timestamp}`,
			"id,d,f,t,s\n1,00000000,00000000,000000,00.00.0000 00:00:00\n2,99991231,03.04.2026,1:05 PM,20261231235900\n3,00.00.0000,2026-01-01,,",
			`{"id":1,"t":"00:00"}{"id":2,"d":"9999-12-31","f":"03.04.2026","t":"13:05","s":"2026-12-31 23:59"}{"id":3,"f":"2026-01-01"}`,
		},
		"bad values": {
			`key: id, fields: {id: bigint, n: integer, r: {type: text, required: true}}`, "id,n,r\n1,2.6,x\n,1,x\n3,\\N,x\n4,4,",
			`{"id":1,"n":"2.6","r":"x"}{"n":1,"r":"x"}{"id":3,"n":"\\N","r":"x"}{"id":4,"n":4}`,
		},
		"paths, alpha and json": {
			`fields: {c: {type: text, from: customer.number, alpha: 6}, z: {type: text, from: place.zip}, j: json}`,
			"Customer Number,place,j\n4711,\"{\"\"zip\"\":\"\"01\"\",\"\"x\"\":1}\",[1]",
			`{"customer":{"number":"4711"},"place":{"zip":"01","x":1},"j":[1]}`,
		},
		"modes": {
			`key: id, mode_field: RECORDMODE, negated: n, fields: {id: bigint, n: "decimal(9,2)"}`,
			"id;n;recordmode;_mode;_old_key.id\n1;1,50-;X;;\n1;2,50;;;\n2;;D;;\n3;1;;before;\n4;1;;;3\n5;7;Q;;",
			`{"id":1,"n":-1.5,"RECORDMODE":"X"}{"id":1,"n":2.5}{"id":2,"_mode":"delete"}{"id":3,"n":1,"_mode":"before"}` +
				`{"id":4,"n":1,"_old_key":{"id":3}}{"id":5,"n":"7","RECORDMODE":"Q"}`,
		},
		"partial": {`key: id, partial: true, fields: {id: bigint, a: text, b: text}`, "id,a\n1,", `{"id":1,"a":null}`},
		"masks": {
			`mask: {card_number: drop, email: hash, pin: redact, c.secret: drop}, fields: {id: bigint, email: text}`,
			"id,Card Number,E-Mail,PIN,card_number,c,x,x\nbad,4111,a@b,77,4111,\"{\"\"secret\"\":1}\",1,2",
			`{"id":"bad","email":"a@b","pin":"77","c":{},"x":"1","x (2)":"2"}`,
		},
		"our own keys": {`fields: {id: bigint}`, "id,__spelled,__unaligned,mode\n1,a,b,car", `{"id":1,"__spelled":"a","__unaligned":"b","mode":"car"}`},
	} {
		for _, size := range []int{4, 1 << 20} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				smallBlocks(t, size)
				l := layoutOf(t, c.source)
				checkLikeJSON(t, l, rowsOf(t, l, c.csv), c.json)
			})
		}
	}
}

func TestJSONInBlocks(t *testing.T) {
	l := layoutOf(t, `fields: {id: bigint, j: json}`)
	const one = `{"id":1,"_mode":"before","j":["}\n{",{"a":"\\\",]"},` + "\n" + `{}]}`
	for _, text := range []string{
		one + "\n" + one + `{"id":2,"x":1}`, "[" + one + ",\n" + one + `,{"id":2}] [{"id":3}]` + "\n\n" + one,
	} {
		for size := 1; size < len(text); size++ {
			smallBlocks(t, size)
			checkLikeJSON(t, l, rowsOf(t, l, text), text)
		}
	}
	smallBlocks(t, 16)
	checkRefusal(t, l, fileOf("", []byte("[\n"+strings.Repeat(`{"id":1},`, 10)+`{"id":x}]`)), "line 2", "column 97")
	checkRefusal(t, l, fileOf("", []byte("["+strings.Repeat(`{"id":1},`, 10))), "ends before")
}

func TestUnreadableFiles(t *testing.T) {
	l := layoutOf(t, salesSource, "limits: {record: 4KiB, fields: 10, nesting: 4}")
	many := "id,name\n" + strings.Repeat("1,a\n", 3000)
	packed := gzipped(many)
	for name, c := range map[string]struct{ content, want string }{
		"cut gzip":        {packed[:len(packed)-9], "cut short"},
		"cut zip":         {zipped("a", many)[:60], "cut short"},
		"two in a zip":    {zipped("a", many, "b", many), `has 2 ("a", "b")`},
		"xls":             {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as .xlsx"},
		"web page":        {"<html><table><tr><td>id</td>", "web page"},
		"UTF-16, no mark": {"i\x00d\x00\n\x001\x00", `encoding: "utf-16le"`},
		"not UTF-8":       {many + "2,M\xfcller\n", `line 3002: the text at column 4 is not UTF-8`},
		"open quote":      {many + "2,\"a\n3,b\n", "line 3002: a quote is opened and never closed"},
		"stray quote":     {"id,name\n2,\"a\n3,\"b\"\n", "line 2: a quote is opened and not closed before the next one on line 3"},
		"long quote":      {"id,name\n2,\"a\n" + many, "line 2: a quote is not closed within 4.0 KiB"},
		"long line":       {gzipped("id,name\n1," + strings.Repeat("a", 3<<20)), "line 2: the record is larger than 4.0 KiB"},
		"long record":     {gzipped(`{"name":"` + strings.Repeat("a", 3<<20)), "line 1: the record is larger than 4.0 KiB"},
		"deep":            {`{"a":` + strings.Repeat("[", 1<<20), "nested more than 4"},
		"wide":            {many + strings.Repeat("1,", 11), "line 3002: the record has more than 10 fields"},
		"no key":          {"name,amount\na,1", `line 1: the header has no column "id", which is required; it has "name", "amount"`},
		"no header":       {"1,a\n2,b", `no row names any of the source's fields "id", "name"`},
		"near miss":       {"id,ammount\n1,2", `no column "amount", but has "ammount"`},
		"unit":            {"id,Amount (EUR)\n1,2", `from: "Amount (EUR)"`},
		"twice":           {"id,booked_on,Booked On\n1,,", `both "booked_on" and "Booked On"`},
		"sorted":          {"1,a,2\nid,name,amount\n", "line 1: this looks like a record"},
	} {
		t.Run(name, func(t *testing.T) {
			smallBlocks(t, 1000)
			checkRefusal(t, l, fileOf("", []byte(c.content)), c.want)
		})
	}
	checkRefusal(t, l, fileOf("a.json", []byte("// a comment\n{}")), "line 1: the record is not valid JSON")
	_, _, err := readFile(t, layoutOf(t, "mask: {card: drop}, "+salesSource), fileOf("", []byte("1,4111\n")))
	if err == nil || strings.Contains(err.Error(), "4111") {
		t.Errorf("a file without a header gives %v", err)
	}
}

func TestDecodingStops(t *testing.T) {
	smallBlocks(t, 100)
	l, file := layoutOf(t, bookingSource), fileOf("", bookingsCSV(1000))
	full, calls := errors.New("full"), 0
	if err := l.DecodeFile(t.Context(), file, func(Decoded, int64) error { calls++; return full }); !errors.Is(err, full) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := l.DecodeFile(ctx, file, func(Decoded, int64) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestUnalignedRows(t *testing.T) {
	l := layoutOf(t, `key: id, fields: {id: bigint, name: text, note: text}`)
	rows := rowsOf(t, l, "id,name,note\n1,a,b\n2,Smith, J,\n3,c\n4,\"d\"e,f\n5,g,\n6,h,i\n")
	for i, want := range []string{"", "the header has 3 cells, and the row has 4", "the row has 2", "text after a closing quote", "", ""} {
		got := valuesOf(l.Schema(), rows[i])
		if !strings.Contains(got["_reason"], want) || (want == "") != (got["_reason"] == "") || (want == "") != (got["id"] != "") {
			t.Errorf("row %d is %q", i, got)
		}
		checkRow(t, l, rows[i], got) // a plain retry changes nothing
	}
	const shown = `{"id":null,"name":null,"note":null,"_row":{"line":3,"values":["2","Smith","J",null]}}`
	if got := string(RenderJSON(l.Schema(), rows[1])); got != shown {
		t.Errorf("it is shown as %s", got)
	}
	half, err := reconvert(l, l.Schema(), rows[1], map[string]string{"id": "2", "note": "null"})
	if err != nil || !strings.HasSuffix(half[record.ReasonColumn].Text, "set each of: name") {
		t.Fatalf("after half the edits: %v, %v", half, err)
	}
	whole, _ := reconvert(l, l.Schema(), half, map[string]string{"name": "Smith, J"})
	checkRow(t, l, whole, values{"id": "2", "name": "Smith, J"})

	masked := layoutOf(t, `mask: {card: hash}, fields: {id: bigint, name: text, card: text}`)
	if row := rowsOf(t, masked, "id,name,card\n1,4111\n")[0]; strings.Contains(fmt.Sprint(row), "4111") {
		t.Errorf("the masked value is in %v", row)
	}
	if row, err := reconvert(masked, l.Schema(), rows[1], nil); err != nil || strings.Contains(fmt.Sprint(row), "Smith") {
		t.Errorf("a mask that is added later leaves %v, %v", row, err)
	}
}

func TestUndeclaredColumnsAreCounted(t *testing.T) {
	smallBlocks(t, 8)
	all, _, err := readFile(t, layoutOf(t, `fields: {id: bigint}`), fileOf("", []byte("id,x,\n1,a,\nbad,b,c\n3,,\n")))
	if want := map[string]int64{"x": 3, "column 3": 1}; err != nil || all.Invalid != 1 || !maps.Equal(all.Undeclared, want) {
		t.Errorf("got %+v, %v", all, err)
	}
}
