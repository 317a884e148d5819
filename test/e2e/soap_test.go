package e2e

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const soapRoute = "/v1/sources/web/soap"

const python = "/usr/bin/python3" // the one that Debian's packages are for

func needPython(t *testing.T, module string) {
	t.Helper()
	if err := exec.Command(python, "-c", "import importlib.util as u; assert u.find_spec('"+module+"')").Run(); err != nil && os.Getenv("CI") == "" {
		t.Skip(module, "is not installed; run scripts/install-test-servers")
	}
}

func TestAnIndependentClientPushesByTheWSDL(t *testing.T) {
	needPython(t, "zeep")
	s := embedded(t, `
sources:
  web:
    push: {}
    mask: {card: redact}
    fields: {id: bigint, note: text, amount: "decimal(12,2)", day: date, at: timestamptz, clock: time, paid: boolean, ratio: double,
      raw: bytes, doc: json, zone: {type: text, from: /BIC/ZONE}, "a <b>": text, card: text}
stores: {bookings: {key: [id]}}
transfers: {web: {from: web, to: bookings}}`).serve()
	printed, err := exec.CommandContext(t.Context(), python, "testdata/soap_client.py", s.url+soapRoute+"?wsdl&wait=active", s.token).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	contains(t, string(printed), "s-web-1 5 1 False\ns-web-1 5 1 True\nsoap:Client Idempotency-Key \"<k>\" was used before")
	s.expect(`select id, note = '<b> & "ä" ]]>' || chr(13) || chr(10), * exclude (id, note) from bookings order by id`,
		`[[2,null,null,null,null,null,null,null,null,null,null,null,null],`+
			`[9007199254740993,true,"1250.05","9999-12-31","2026-01-01T11:00:00Z","23:59:01",false,0.1,"AAE=",{"a":1},"z","odd","***"]]`)
	stack := s.call(http.MethodGet, "/v1/transfers/web/errors", "").body
	if contains(t, stack, "1.005"); strings.Contains(stack, "4111-1111") {
		t.Errorf("the masked value is in %s", stack)
	}
}

func TestSOAPIsDurableAndItsFaultsNameTheCause(t *testing.T) {
	const envelope = `<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/">%s<e:Body><_-BIC_-CQ1 xmlns="urn:&quot;x&lt;"><DATA>%s` +
		`</DATA></_-BIC_-CQ1></e:Body></e:Envelope>`
	p := embedded(t, bookings+"limits: {body: 1KiB}\n")
	s := p.serve()
	// send gives the status, the name of the body's element, and its values.
	send := func(path, body string) string {
		a := s.call(http.MethodPost, path, body, "Content-Type", "text/xml", "Idempotency-Key", fmt.Sprint(len(body)))
		var parsed struct {
			Body struct {
				Content struct {
					XMLName xml.Name
					Values  []string `xml:",any"`
				} `xml:",any"`
			}
		}
		must(t, xml.Unmarshal([]byte(a.body), &parsed))
		return fmt.Sprint(a.status, " ", parsed.Body.Content)
	}
	good := fmt.Sprintf(envelope, "", "<item><ID>1</ID><AMOUNT>2.50</AMOUNT></item>")
	equal(t, "the answer", send(soapRoute, good), `200 {{urn:"x< _-BIC_-CQ1Response} [s-web-1 1 0 false]}`)
	s.kill()
	s = p.serve()
	contains(t, send(soapRoute+"?wait=active", good), "[s-web-1 1 0 true]")
	contains(t, send(soapRoute, fmt.Sprintf(envelope, "", "<item><ID>2</ID></item>\n<item><ID>3</item>")), "500", "soap:Client line 2", "<ID> ends with")
	contains(t, send(soapRoute, fmt.Sprintf(envelope, `<e:Header><Security e:mustUnderstand="1"/></e:Header>`, "")), "500", "soap:MustUnderstand")
	contains(t, send(soapRoute, strings.Replace(good, "xmlsoap", "other", 1)), "500", "soap:VersionMismatch")
	contains(t, send(soapRoute, good+strings.Repeat(" ", 1024)), "413", "limits.body")
	contains(t, send("/v1/sources/%3Cweb/soap", good), "404", `no source "<web"; did you mean "web"?`)
	contains(t, s.call(http.MethodPost, soapRoute, good, "Authorization", "").header.Get("WWW-Authenticate"), "Basic")
	contains(t, s.call(http.MethodGet, soapRoute+"?wsdl", "", "X-Forwarded-Host", `a"<b`, "X-Forwarded-Proto", "https").body,
		`location="https://a&#34;&lt;b/v1/sources/web/soap"`)
	s.push("")
	s.expect("select id, amount from bookings", `[[1,"2.50"]]`)
}
