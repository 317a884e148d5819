package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"freshet/internal/problem"
	"freshet/internal/record"
)

func columnOf(rows [][]record.Value, column int) string {
	var texts []string
	for _, row := range rows {
		texts = append(texts, row[column].Text)
	}
	return strings.Join(texts, ",")
}

func TestBodies(t *testing.T) {
	l := layoutOf(t, `fields: {id: bigint}`)
	for body, want := range map[string]string{
		"": "", " \r\n": "", "[]": "",
		"{\"id\":1}\r\n\r\n{\"id\":2}\n":         "1,2",
		"{\n  \"id\" : 1\n}":                     "1",
		`[ {"id":1} , {"id":2} ][]{"id":3}[{}]`:  "1,2,3,",
		`{"id":1}{"id":"x"}{"a":0,"id":3}{"":0}`: "1,,3,",
	} {
		if _, rows := decode(t, l, body); columnOf(rows, record.FirstFieldColumn) != want {
			t.Errorf("%q gives %q, want %q", body, columnOf(rows, record.FirstFieldColumn), want)
		}
	}
}

func TestRefusedBodies(t *testing.T) {
	l := layoutOf(t, `fields: {id: bigint}`, `limits: {body: 1KiB, record: 100B, nesting: 3, fields: 3}`)
	const (
		syntax    = "the record is not valid JSON: unexpected character "
		notObject = `a record has to be a JSON object, as in {"id": 1}, and this is `
		misplaced = "a comma or bracket is missing or misplaced; put each record on its own line, or all in one array"
		deep      = "the record is nested more than 3 deep; flatten it, or raise limits.nesting"
	)
	for _, c := range []struct {
		body string
		kind problem.Kind
		want string
	}{
		{"{}\n{\"id\":2,\n{}\n", problem.Invalid,
			"line 2: " + syntax + "looking for beginning of object key string (line 3, column 1)"},
		{"{}\n{\"id\":\n{}\n", problem.Invalid, "line 2: the body ends before its JSON is complete"},
		{"{}\n{\"id\":\"a\n{}", problem.Invalid, "line 2: " + syntax + "in string (line 2, column 9)"},
		{"[\n{},\n{\"é\":'}\n]", problem.Invalid, "line 3: " + syntax + "looking for beginning of value (line 3, column 6)"},
		{"[{},\n{}\n\n", problem.Invalid, "line 2: the body ends before its JSON is complete"},
		{"id,name\n", problem.Invalid, "line 1: " + syntax + "looking for beginning of value (line 1, column 1)"},
		{"{},\n{}", problem.Invalid, "line 2: " + misplaced},
		{"[{}\n{}]", problem.Invalid, "line 2: " + misplaced},
		{"{}\n\n5", problem.Invalid, "line 3: " + notObject + "a number"},
		{"[{},\nnull]", problem.Invalid, "line 2: " + notObject + "null"},
		{"[[{}]]", problem.Invalid, "line 1: " + notObject + "an array inside an array"},
		{"{}\n{\"a\":\"\xe4\"}", problem.Invalid, "line 2: the text at column 7 is not UTF-8; send it as UTF-8"},
		{"[{\"a\":[[1]]},\n{\"a\":[[[1]]]}]", problem.TooLarge, "line 2: " + deep},
		{`{"a":` + strings.Repeat("[", 20_000), problem.TooLarge, "line 1: " + deep},
		{`{"a":1,"b":2,"c":"[[[["}` + "\n" + `{"a":1,"b":2,"c":3,"d":4}`, problem.TooLarge,
			"line 2: the record has more than 3 fields; send fewer, or raise limits.fields"},
		{`{"a":"` + strings.Repeat("x", 92) + "\"}\n" + `{"a":"` + strings.Repeat("x", 93) + `"}`, problem.TooLarge,
			"line 2: the record is larger than 100 B; send less, or raise limits.record"},
		{strings.Repeat("{}", 500), problem.TooLarge,
			"line 1: the records up to here take more than 4.0 KiB once decoded; send fewer at a time, or raise limits.body"},
	} {
		if _, err := l.DecodeJSON([]byte(c.body)); fmt.Sprint(err) != c.want || problem.KindOf(err) != c.kind {
			t.Errorf("%.40q\ngot  %v (kind %d)\nwant %s", c.body, err, problem.KindOf(err), c.want)
		}
	}
}

func TestCounts(t *testing.T) {
	l := layoutOf(t, `mask: {gone: drop}, fields: {id: bigint, n: {type: text, from: c.n}}`)
	decoded, _ := decode(t, l, `{"x":1,"x":2,"gone":1} {"id":"?","x":{"y":1},"c":{"m":1}} {"n\u0000":1}`)
	want := map[string]int64{"x": 2, "c.m": 1, `n\u0000`: 1}
	if decoded.Records != 3 || decoded.Invalid != 1 || !maps.Equal(decoded.Undeclared, want) {
		t.Errorf("got %+v", decoded)
	}
	body := ""
	for i := range 150 {
		body += fmt.Sprintf(`{"first":0,"k%d":0}`, i)
	}
	if decoded, _ = decode(t, l, body); len(decoded.Undeclared) != 100 || decoded.Undeclared["first"] != 150 {
		t.Errorf("got %v", decoded.Undeclared)
	}
}

func TestPairing(t *testing.T) {
	l := layoutOf(t, `mode_field: m`)
	_, rows := decode(t, l, `{"m":"X"}{} {"m":"X"}{"m":"X"}[{"m":"N"}] {"m":"X"}{"m":"D"} {"m":"X"}{"m":"?"} {"m":"X"}`)
	if got := columnOf(rows, record.PairedColumn); got != "true,,,true,,,,,," {
		t.Errorf("got %s", got)
	}
	if row := decodeOne(t, l, `{}`); row[record.PairedColumn].Set {
		t.Error("a record is paired with the previous body")
	}
	checkRow(t, l, rows[0], values{"_mode": "before", "_paired": "true"})
}

func TestParts(t *testing.T) {
	l := layoutOf(t, `fields: {name: text}`)
	lengths := func(decoded Decoded) (rows []int) {
		for _, part := range decoded.Parts {
			rows = append(rows, part.Len())
		}
		return rows
	}
	decoded, rows := decode(t, l, strings.Repeat("{}", partRows-1)+`{"_mode":"before"}{}{}`)
	if got := lengths(decoded); !slices.Equal(got, []int{partRows, 2}) || !rows[partRows-1][record.PairedColumn].Set {
		t.Errorf("got parts of %v rows, and %v at the cut", got, rows[partRows-1])
	}
	decoded, _ = decode(t, l, strings.Repeat(`{"name":"`+strings.Repeat("x", 1<<20)+`"}`, 17))
	if got := lengths(decoded); !slices.Equal(got, []int{16, 1}) {
		t.Errorf("got parts of %v rows", got)
	}
}

func TestConcurrentUse(t *testing.T) {
	l := layoutOf(t, `mask: {name: hash}, fields: {name: text}`)
	var group sync.WaitGroup
	for i := range 200 {
		group.Go(func() {
			decoded, err := l.DecodeJSON(fmt.Appendf(nil, `{"name":%d}`, i))
			if err != nil || decoded.Parts[0].Batch().Row(0)[record.FirstFieldColumn].Text != hashOf(fmt.Sprint(i)) {
				t.Errorf("record %d is wrong: %v", i, err)
			}
		})
	}
	group.Wait()
}

// countRecords reads a body with encoding/json.
func countRecords(body []byte) (records int64, readable bool) {
	for in := json.NewDecoder(bytes.NewReader(body)); ; {
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return records, errors.Is(err, io.EOF) && utf8.Valid(body)
		}
		items := []json.RawMessage{value}
		if value[0] == '[' && json.Unmarshal(value, &items) != nil ||
			slices.ContainsFunc(items, func(item json.RawMessage) bool { return item[0] != '{' }) {
			return 0, false
		}
		records += int64(len(items))
	}
}

func FuzzDecodeJSON(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"c":{"n":"2","x":[{"s":1}]},"at":"2026-01-01T00:00:00Z","amount":-1.5e1,"m":"X"}` + "\n{}",
		`[{"_mode":"delete","_old_key":{"id":2},"id":"\ud83d\ude00\u0000"},{"name":"a","name":{"s":null}}]`,
		`{"__converted":{"id":1},"\\":"\"","c.n":true,"day":"31.12.2026"}`, `{"a":1,}`, `[{},]`, `{"a":01}`, `nul`,
	} {
		f.Add([]byte(seed))
	}
	l := layoutOf(f, `key: id, partial: true, mode_field: m, negated: amount, mask: {name: hash, x.s: drop}, `+
		`fields: {id: bigint, name: text, c: json, n: {type: integer, from: c.n}, at: timestamptz, `+
		`amount: "decimal(5,2)", day: {type: date, format: DD.MM.YYYY}}`)
	f.Fuzz(func(t *testing.T, body []byte) {
		records, readable := countRecords(body)
		decoded, err := l.DecodeJSON(body)
		if problem.KindOf(err) == problem.TooLarge {
			return
		}
		if readable != (err == nil) || readable && decoded.Records != records ||
			!readable && problem.KindOf(err) != problem.Invalid {
			t.Fatalf("got %d records and %v; encoding/json has %d, readable %t", decoded.Records, err, records, readable)
		}
		for _, part := range decoded.Parts {
			batch := part.Batch()
			for i := range batch.Len() {
				row := batch.Row(i)
				if all := fmt.Sprint(row); strings.Contains(all, "\x00") || !utf8.ValidString(all) {
					t.Errorf("row %q cannot be stored", all)
				}
				if rendered := RenderJSON(l.Schema(), row); !json.Valid(rendered) {
					t.Errorf("row is rendered as %s", rendered)
				}
				checkRow(t, l, row, valuesOf(l.Schema(), row))
			}
		}
	})
}
