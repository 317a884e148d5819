package format

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"freshet/internal/record"
)

func message(items string) string {
	return `<s:Envelope xmlns:s="` + EnvelopeNamespace + `" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><s:Body>` +
		`<n:_-BIC_-CQZ00001 xmlns:n="urn:a&amp;b"><DATASOURCE>Z</DATASOURCE><DATA>` + items + `</DATA></n:_-BIC_-CQZ00001></s:Body></s:Envelope>`
}

func soapRows(t *testing.T, l *Layout, body, charset string) (rows [][]record.Value) {
	t.Helper()
	decoded, operation, err := l.DecodeSOAP([]byte(body), charset)
	if err != nil || operation != (Operation{"_-BIC_-CQZ00001", "urn:a&b"}) {
		t.Fatalf("got %v, %v for %.300q", operation, err, body)
	}
	for _, part := range decoded.Parts {
		batch := part.Batch()
		for i := range batch.Len() {
			rows = append(rows, batch.Row(i))
		}
	}
	return rows
}

const soapSource = `key: [id], partial: true, mode_field: RECORDMODE, negated: [amount], mask: {/BIC/CARD: hash, cards.pin: drop},
    fields: {id: bigint, name: text, amount: "decimal(9,2)", day: date, at: timestamptz, clock: time, ok: boolean, ratio: double, doc: json,
    raw: bytes, zone: {type: text, from: /BIC/ZONE}, city: {type: text, from: address.city}, due: {type: date, format: DD.MM.YYYY}}`

func TestAnItemIsStagedAsItsJSONWouldBe(t *testing.T) {
	l := layoutOf(t, soapSource)
	for items, inJSON := range map[string]string{
		`<ID>1</ID><n:Name> a &amp; &#228;<![CDATA[<b>]]><!-- c --> </n:Name>`:           `"id":1,"name":" a & ä<b> "`,
		"<id>\n 1 </id><name>a\r\nb&#13;</name><raw>AA\nE=</raw>":                        `"id":1,"name":"a\nb\r","raw":"AAE="`,
		`<id>1</id><name/><amount/><day>00000000</day><ok/><doc> </doc><due></due>`:      `"id":1,"name":"","amount":null,"day":null,"ok":false,"doc":null,"due":null`,
		`<id>1</id><name i:nil="true"/><ok i:nil="1"></ok><day>0000-00-00</day><_mode/>`: `"id":1,"name":null,"ok":null,"day":null`,
		`<id>1</id><day>99991231</day><at>20150107230000.0000000</at><clock>235900</clock><ok>X</ok><amount>1.50-</amount>`: `"id":1,` +
			`"day":"9999-12-31","at":"2015-01-07T23:00:00Z","clock":"23:59:00","ok":true,"amount":-1.5`,
		`<id>1</id><day>2026-01-31+01:00</day><due>31.01.2026</due><ratio>-INF</ratio>`:               `"id":1,"day":"2026-01-31","due":"31.01.2026","ratio":"-Infinity"`,
		`<id>1</id><_-BIC_-ZONE>z</_-BIC_-ZONE><_-BIC_-CARD>4111</_-BIC_-CARD>`:                       `"id":1,"/BIC/ZONE":"z","/BIC/CARD":"4111"`,
		`<id>1</id><address><city>Porto</city><zip>1</zip></address><doc>{"a":1}</doc>`:               `"id":1,"address":{"city":"Porto","zip":"1"},"doc":{"a":1}`,
		`<id>1</id><cards><item><pin>1</pin><a>2</a></item><item/></cards>`:                           `"id":1,"cards":[{"pin":"1","a":"2"},""]`,
		`<id>1</id><cards>{"pin":1,"a":2}</cards><_old_key.id>2</_old_key.id>`:                        `"id":1,"cards":{"pin":1,"a":2},"_old_key":{"id":2}`,
		`<id>1</id><RECORDMODE>X</RECORDMODE><amount>-5</amount></item><item><id>1</id><RECORDMODE/>`: `"id":1,"RECORDMODE":"X","amount":-5}{"id":1`,
		`<id>x</id><amount>1.005</amount></item><item><id>1</id><id>2</id></item><item>`:              `"id":"x","amount":"1.005"}{"id":"1","id":"2"}{`,
	} {
		_, want := decode(t, l, "{"+inJSON+"}")
		if got := soapRows(t, l, message("<item>"+items+"</item>"), ""); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s:\n got %q\nwant %q", items, valuesOf(l.schema, got[0]), valuesOf(l.schema, want[0]))
		}
	}
	bad := soapRows(t, l, message("<item><id>1</id><doc>{a</doc></item>"), "")[0]
	if again, err := reconvert(l, l.schema, bad, nil); err != nil || !strings.Contains(again[record.ReasonColumn].Text, "is not valid JSON") {
		t.Errorf("text that is no JSON gives %q, %v", valuesOf(l.schema, again), err)
	}
}

func TestAMessageInAnotherSpelling(t *testing.T) {
	l, plain := layoutOf(t, soapSource), message("<item><id>1</id><name>Köln</name></item>")
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + plain)
	latin := strings.Replace(plain, "ö", "\xf6", 1)
	for body, charset := range map[string]string{
		"\ufeff" + plain: "", wide: "utf-8", latin: "ISO-8859-1", `<?xml version='1.0' encoding='windows-1252'?>` + latin: "",
		"\r\n" + strings.ReplaceAll(plain, "><", ">\r\n\t<") + "\r\n":                                                      "",
		strings.Replace(plain, "<s:Body>", `<s:Header><a s:mustUnderstand="0"><b>1</b></a></s:Header><s:Body >`, 1):        "",
		strings.NewReplacer("s:E", "E", "s:B", "B", "xmlns:s", "xmlns", "DATA>", "data>", "item>", "Item>").Replace(plain): "",
	} {
		if got := valuesOf(l.schema, soapRows(t, l, body, charset)[0]); got["name"] != "Köln" {
			t.Errorf("%q gives %q", body, got)
		}
	}
}

func TestMessagesThatAreRefused(t *testing.T) {
	l, good := layoutOf(t, soapSource, "limits: {nesting: 4, record: 1KiB, fields: 20}"), message("<item><id>1</id></item>")
	item := func(content string) string { return message("<item/>\n<item>" + content + "</item>") }
	for body, cause := range map[string]string{
		`<!DOCTYPE a [<!ENTITY e "secret">]>` + good:                                 "DOCTYPE",
		item("<name>&secret;</name>"):                                                "line 2: the body is not well-formed XML: an & starts no known entity",
		item("<name>&#xD83D;&#xDE00;</name>"):                                        "a character that XML forbids",
		item("<name>1 < secret</name>"):                                              "write it as &lt;",
		item("<name>a<secret</name>"):                                                "write it as &lt;",
		item("<name>secret<b/></name>"):                                              "<name> has text",
		item("<name>a</id>"):                                                         "<name> ends with another tag",
		item("<name>a\x00</name>"):                                                   "NUL",
		item("<name>\xf6</name>"):                                                    "not UTF-8",
		item(`<amount unit="secret">1</amount>`):                                     `attribute "unit"`,
		item("<a><a><a><a><a/></a></a></a></a>"):                                     "limits.nesting",
		item(strings.Repeat("<a/>", 21)):                                             "limits.fields",
		item("<name>" + strings.Repeat("secret", 200) + "</name>"):                   "limits.record",
		message("<row/>"):                                                            "has to be an item",
		strings.ReplaceAll(good, "DATA>", "ROWS>"):                                   "only DATASOURCE, and DATA",
		strings.Replace(good, "</s:Body>", "<b/></s:Body>", 1):                       "second operation",
		strings.Replace(good, EnvelopeNamespace, "urn:other", 1):                     "SOAP 1.1",
		strings.Replace(good, "<s:Body>", "<s:Header>"+strings.Repeat("<a>", 99), 1): "limits.nesting",
		good + "</a>": "no start", `{"name": "secret"}`: "push JSON", "": "no DATA", "<a/>": "Envelope",
	} {
		if _, _, err := l.DecodeSOAP([]byte(body), ""); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.300q: got %v, want %q and no value", body, err, cause)
		}
	}
	whole := `<?xml version="1.0"?>` + message(`<item><!-- a --><name i:nil="false"><![CDATA[a]]></name></item>`)
	for end := range len(whole) {
		if _, _, err := l.DecodeSOAP([]byte(whole[:end]), ""); err == nil {
			t.Errorf("a message that is cut short is taken: %s", whole[:end])
		}
	}
}

func TestAnyPathHasAnElementName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.StringOfN(rapid.RuneFrom([]rune("a2D_-/ .<ä€")), 1, 8, -1).Draw(t, "path")
		if name := ElementName(path); fromElementName(name) != path || !operationName.MatchString(name) {
			t.Fatalf("%q comes back as %q", name, fromElementName(name))
		}
	})
}

func BenchmarkDecodeSOAP(b *testing.B) {
	const items = 20_000
	l := layoutOf(b, `fields: {id: bigint, seq: bigint, quantity: integer, agency: text, ticket: text, amount: "decimal(12,2)", day: date, at: timestamp}`)
	body := []byte(message(strings.Repeat("<item><ID>1234567</ID><SEQ>1234567</SEQ><QUANTITY>12</QUANTITY><AGENCY>A Travel</AGENCY>"+
		"<TICKET>1234567890abcdef</TICKET><AMOUNT>1234.56</AMOUNT><DAY>2022-01-01</DAY><AT>2022-01-01T10:10:10</AT></item>\n", items)))
	for b.Loop() {
		if decoded, _, err := l.DecodeSOAP(body, ""); err != nil || decoded.Records != items || decoded.Invalid > 0 {
			b.Fatal(decoded.Invalid, err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*items), "ns/record")
}
