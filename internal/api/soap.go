package api

import (
	"cmp"
	_ "embed"
	"encoding/xml"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"text/template"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/source/push"
)

const (
	soapPath = "/v1/sources/{name}/soap"
	xmlType  = "text/xml; charset=utf-8"
	// soapNamespace is the one that SAP gives its function modules.
	soapNamespace = "urn:sap-com:document:sap:rfc:functions"
)

//go:embed wsdl.xml
var wsdlText string

var wsdl = template.Must(template.New("").Funcs(template.FuncMap{
	"xml": escapeXML, "xsd": func(kind record.Kind) string { return cmp.Or(xsdTypes[kind], "string") },
}).Parse(wsdlText))

var xsdTypes = map[record.Kind]string{
	record.Boolean: "boolean", record.SmallInt: "short", record.Integer: "int", record.BigInt: "long", record.Double: "double",
	record.Decimal: "decimal", record.Date: "date", record.Time: "time", record.Timestamp: "dateTime", record.TimestampTZ: "dateTime",
	record.Bytes: "base64Binary",
}

func escapeXML(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder takes all
	return escaped.String()
}

func isSOAP(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/v1/sources/") && strings.HasSuffix(r.URL.Path, "/soap")
}

func (s *server) routeSOAP(api huma.API, routes *http.ServeMux) {
	text, inXML := &huma.Schema{Type: "string"}, map[string]*huma.MediaType{"text/xml": {}}
	name := &huma.Param{Name: "name", In: "path", Required: true, Schema: text}
	api.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "get-wsdl", Method: http.MethodGet, Path: soapPath, Summary: "Describe a source's SOAP service",
		Parameters: []*huma.Param{name}, Responses: map[string]*huma.Response{"200": {Description: "WSDL 1.1", Content: inXML}},
	})
	api.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "push-soap", Method: http.MethodPost, Path: soapPath, Summary: "Push records by SOAP 1.1",
		Parameters: []*huma.Param{
			name, {Name: "wait", In: "query", Schema: &huma.Schema{Type: "string", Enum: []any{"active"}}},
			{Name: "Idempotency-Key", In: "header", Schema: text},
		},
		RequestBody: &huma.RequestBody{Content: inXML},
		Responses: map[string]*huma.Response{
			"200": {Description: "The records are on disk", Content: inXML}, "500": {Description: "A SOAP fault", Content: inXML},
		},
	})
	for method, answer := range map[string]func(http.ResponseWriter, *http.Request) error{http.MethodGet: s.describeSOAP, http.MethodPost: s.pushSOAP} {
		routes.HandleFunc(method+" "+soapPath, func(w http.ResponseWriter, r *http.Request) {
			if err := answer(w, r); err != nil {
				writeFault(w, statusOf(r.Context(), err), err)
			}
		})
	}
}

func (s *server) describeSOAP(w http.ResponseWriter, r *http.Request) error {
	source, err := s.pushedTo(r)
	if err != nil {
		return err
	}
	address := url.URL{Scheme: "http", Host: cmp.Or(r.Header.Get("X-Forwarded-Host"), r.Host), Path: r.URL.Path}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		address.Scheme = "https"
	}
	if r.URL.Query().Get("wait") == "active" { // a generated client has no other way to ask for that
		address.RawQuery = "wait=active"
	}
	w.Header().Set("Content-Type", xmlType)
	_ = wsdl.Execute(w, struct { // only a client that has gone makes it fail
		Source, Namespace, Address string
		Elements                   []format.Element
	}{source.Name, soapNamespace, address.String(), source.Layout.Elements()})
	return nil
}

func (s *server) pushSOAP(w http.ResponseWriter, r *http.Request) error {
	kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // the body shows what it is
	if strings.HasPrefix(kind, "multipart/") {
		return problem.New(problem.Unsupported, "attachments and MTOM are not read; send the envelope alone, as text/xml")
	}
	var operation format.Operation
	receipt, err := s.push(r, func(to *push.Receiver, body []byte, key string) (staged push.Receipt, err error) {
		staged, operation, err = to.PushSOAP(body, parameters["charset"], key)
		return staged, err
	})
	if err != nil {
		return err
	}
	content := fmt.Sprintf("<REQUEST>%s</REQUEST><RECORDS>%d</RECORDS><INVALID>%d</INVALID><DUPLICATE>%t</DUPLICATE>",
		escapeXML(receipt.Request), receipt.Records, receipt.Invalid, receipt.Duplicate)
	if receipt.NotActive != "" { // with status 200 all the same, since to a SOAP client 202 means that there is no answer
		content += "<NOT_ACTIVE>" + escapeXML(receipt.NotActive) + "</NOT_ACTIVE>"
	}
	name, declaration := operation.Name+"Response", ""
	if operation.Namespace != "" {
		name, declaration = "op:"+name, ` xmlns:op="`+escapeXML(operation.Namespace)+`"`
	}
	writeEnvelope(w, http.StatusOK, "<"+name+declaration+">"+content+"</"+name+">")
	return nil
}

// writeFault is writeProblem for SOAP, which wants status 500 for a message that it has read and refused.
func writeFault(w http.ResponseWriter, status int, err error) {
	code := "Client"
	switch {
	case errors.Is(err, format.ErrSOAPVersion):
		code = "VersionMismatch"
	case errors.Is(err, format.ErrMustUnderstand):
		code = "MustUnderstand"
	case status >= http.StatusInternalServerError:
		code = "Server"
	}
	switch status {
	case http.StatusBadRequest, http.StatusConflict:
		status = http.StatusInternalServerError
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeEnvelope(w, status, "<soap:Fault><faultcode>soap:"+code+"</faultcode><faultstring>"+escapeXML(err.Error())+"</faultstring></soap:Fault>")
}

func writeEnvelope(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", xmlType)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "%s<soap:Envelope xmlns:soap=%q><soap:Body>%s</soap:Body></soap:Envelope>\n", // a client that has gone cannot be told
		xml.Header, format.EnvelopeNamespace, body)
}
