package format

import (
	"strings"
	"testing"
)

func TestRecords(t *testing.T) {
	const (
		plain   = `fields: {id: bigint, name: text, amount: "decimal(12,2)", doc: json, data: bytes}`
		nested  = `fields: {number: {type: integer, from: customer.number}, city: {type: text, from: customer.home.city}}`
		shared  = `fields: {whole: {type: json, from: c}, n: {type: integer, from: c.n}, label: {type: text, from: c.n}}`
		sap     = `mode_field: RM, negated: amount, fields: {id: bigint, amount: integer}`
		keyed   = `key: [a, b], fields: {a: integer, b: {type: text, alpha: 3}, c: {type: text, required: true}}`
		partial = `partial: true, key: id, mask: {gone: drop}, fields: {id: bigint, gone: text, ` +
			`name: {type: text, required: true}, city: {type: text, from: home.city}}`
	)
	notNumber := `"abc" is not a number`
	for _, c := range []struct {
		name, source, record string
		want                 values
	}{
		{"exact", plain, `{"id":9007199254740993,"name":"a\n\u00e9\ud83d\ude00","amount":1.500,"doc":{"a": [1]}}`,
			values{"id": "9007199254740993", "name": "a\né😀", "amount": "1.50", "doc": `{"a": [1]}`}},
		{"numbers from strings, text from numbers", plain, `{"id":"7","name":1.50,"doc":"x"}`,
			values{"id": "7", "name": "1.50", "doc": `"x"`}},
		{"text from a boolean", plain, `{"name":true}`, values{"name": "true"}},
		{"null", plain, `{"name":null,"doc":null,"_mode":null}`, values{}},
		{"empty text", plain, `{"name":""}`, values{"name": ""}},
		{"backslash N", plain, `{"name":"\\N"}`, values{"name": `\N`}},
		{"other case", plain, `{"ID":1,"N\u0041me":"x"}`, values{"id": "1", "name": "x"}},
		{"exact case first", `fields: {x: {type: text, from: k}, y: {type: text, from: K}}`, `{"K":"1","k":"2"}`,
			values{"x": "2", "y": "1"}},
		{"undeclared", plain, `{"x": [1, 2], "id":1, "q\"\ud800":null}`,
			values{"id": "1", "_rest": `{"x":[1, 2],"q\"\ud800":null}`}},
		{"no fields", ``, `{"x":1}`, values{"_rest": `{"x":1}`}},
		{"a sender's key like ours", plain, `{"__converted":{"id":5}}`, values{"_rest": `{"\u005f_converted":{"id":5}}`}},

		{"bad values", plain, `{"Amount":1.005,"x":1,"id":"abc","name":"n"}`,
			values{"name": "n"}.bad("id", "abc", notNumber, `{"Amount":1.005,"x":1,"id":"abc"}`)},
		{"twice", plain, `{"id":1,"ID":2}`,
			values{}.bad("id", "1", `"1" `+errTwice.Error(), `{"id":1,"ID":2}`)},
		{"object into text", plain, `{"name":[1]}`,
			values{}.bad("name", "[1]", `"[1]" `+errContainer.Error(), `{"name":[1]}`)},
		{"number into bytes", plain, `{"data":1234}`,
			values{}.bad("data", "1234", `"1234" is not a string in base64`, `{"data":1234}`)},
		{"lone surrogate", plain, `{"name":"\ud83dx"}`,
			values{}.bad("name", `\ud83dx`, `"\\ud83dx" `+errSurrogate.Error(), `{"name":"\ud83dx"}`)},
		{"lone surrogate in json", plain, `{"doc":["\ude00"]}`,
			values{}.bad("doc", `["\ude00"]`, `"[\"\\ude00\"]" `+errSurrogate.Error(), `{"doc":["\ude00"]}`)},
		{"no surrogate", plain, `{"name":"\\ud83d\ufffd"}`, values{"name": `\ud83d` + "\ufffd"}},
		{"NUL", plain, `{"id":"a\u0000"}`, values{}.bad("id", `a\u0000`, `"a\x00" is not a number`, `{"id":"a\u0000"}`)},
		{"long value", plain, `{"id":"` + strings.Repeat("x", 300) + `"}`, values{}.bad("id", strings.Repeat("x", 200)+"…",
			`"`+strings.Repeat("x", 200)+`…" is not a number`, `{"id":"`+strings.Repeat("x", 300)+`"}`)},

		{"nested", nested, `{"Customer":{"number":1,"home":{"city":"Ulm","zip":2},"x":3}}`,
			values{"number": "1", "city": "Ulm", "_rest": `{"Customer":{"home":{"zip":2},"x":3}}`}},
		{"dotted keys", nested, `{"customer.number":1,"customer":{"home.city":"Ulm"}}`,
			values{"number": "1", "city": "Ulm"}},
		{"nested null", nested, `{"customer":null}`, values{}},
		{"no object to look into", nested, `{"customer":5}`, values{"_rest": `{"customer":5}`}},
		{"nested and bad", nested, `{"customer":{"number":"abc","home":{"city":"Ulm"}}}`,
			values{"city": "Ulm"}.bad("number", "abc", notNumber, `{"customer":{"number":"abc"}}`)},
		{"one path, several fields", shared, `{"c":{"n":1,"x":2}}`,
			values{"whole": `{"n":1,"x":2}`, "n": "1", "label": "1"}},
		{"one of several is bad", shared, `{"c":{"n":"abc","x":2}}`,
			values{"whole": `{"n":"abc","x":2}`, "label": "abc"}.bad("n", "abc", notNumber, `{"c":{"n":"abc"}}`)},

		{"after", plain, `{"_mode":"after"}`, values{}},
		{"mode", plain, `{"_mode":"DELETE"}`, values{"_mode": "delete"}},
		{"bad mode", plain, `{"id":1,"_mode":"delet"}`, values{"id": "1"}.bad("_mode", "delet",
			`"delet" is not a record mode; did you mean "delete"?`, `{"_mode":"delet"}`)},
		{"negated, mode last", sap, `{"amount":-100,"RM":"X"}`, values{"_mode": "before", "amount": "100"}},
		{"negated reverse", sap, `{"rm":"R","amount":5}`, values{"_mode": "reverse", "amount": "-5"}},
		{"blank letter", sap, `{"RM":"","amount":-100}`, values{"amount": "-100"}},
		{"_mode beats the letter", sap, `{"RM":"","_mode":"add"}`, values{"_mode": "add"}},
		{"bad letter", sap, `{"id":1,"amount":-100,"RM":"Q"}`, values{"id": "1"}.bad("RM", "Q",
			`"Q" is not a mode letter; use blank, N, X, A, D or R`, `{"amount":-100,"RM":"Q"}`)},
		{"declared mode field", `mode_field: m, fields: {m: {type: text, from: head.m}}`, `{"head":{"m":"D"}}`,
			values{"_mode": "delete", "m": "D"}},

		{"old key", keyed, `{"a":1,"b":"7","c":"","_old_key":{"A":2}}`,
			values{"a": "1", "b": "007", "c": "", "old a": "2", "old b": "007"}},
		{"null old key", keyed, `{"a":1,"b":"x","c":"","_old_key":null}`, values{"a": "1", "b": "x", "c": ""}},
		{"bad old key", keyed, `{"a":1,"b":"x","c":"","_old_key":{"a":"abc"}}`,
			values{"a": "1", "b": "x", "c": "", "old b": "x"}.bad("_old_key.a", "abc", notNumber, `{"_old_key":{"a":"abc"}}`)},
		{"null in the old key", keyed, `{"a":1,"b":"x","c":"","_old_key":{"a":null}}`,
			values{"a": "1", "b": "x", "c": "", "old b": "x", "_rest": `{"_old_key":{"a":null}}`}.lacking("_old_key.a")},
		{"misspelt old key", keyed, `{"a":1,"b":"x","c":"","_old_key":{"z":2}}`, values{"a": "1", "b": "x", "c": ""}.
			bad("_old_key", `{"z":2}`, `"{\"z\":2}" `+errOldKey.Error(), `{"_old_key":{"z":2}}`)},
		{"old key without a key", plain, `{"_old_key":{"id":1}}`, values{"_rest": `{"_old_key":{"id":1}}`}},

		{"required", keyed, `{"a":1,"b":"x"}`, values{"a": "1", "b": "x"}.lacking("c")},
		{"a delete needs only its key", keyed, `{"a":1,"b":"x","_mode":"delete"}`,
			values{"a": "1", "b": "x", "_mode": "delete"}},
		{"a delete needs its key", keyed, `{"a":1,"b":null,"_mode":"delete"}`,
			values{"a": "1", "_mode": "delete"}.lacking("b")},
		{"a required date of zeros", `fields: {day: {type: date, format: YYYYMMDD, required: true}}`, `{"day":"00000000"}`,
			values{}.lacking("day")},
		{"absent", partial, `{"id":1}`, values{"id": "1", "name": "absent", "city": "absent"}},
		{"null is not absent", partial, `{"id":1,"name":null,"home":null}`, values{"id": "1"}.lacking("name")},
		{"a key is never absent", partial, `{"name":"n"}`, values{"name": "n", "city": "absent"}.lacking("id")},
		{"nothing is absent from a new row", partial, `{"id":1,"_mode":"new"}`,
			values{"id": "1", "_mode": "new"}.lacking("name")},
		{"nor from a delete", partial, `{"id":1,"_mode":"delete"}`, values{"id": "1", "_mode": "delete"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := layoutOf(t, c.source)
			checkRow(t, l, decodeOne(t, l, c.record), c.want)
		})
	}
}
