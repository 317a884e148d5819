package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"net/http/httptest"
	"slices"
	"strings"

	"freshet/internal/source/odp/odptest"
)

// These variants of Freshet get the same records in SAP's ways.
var (
	soapContender = &contender{"soap", "Freshet by SOAP", appendItem, standardSQL, startWithSOAP}
	odpContender  = &contender{"odp", "Freshet from a delta queue", appendChange, standardSQL, startWithODP}
)

var itemLayout = layout{"<item><id>", "</id><seq>", "</seq><quantity>", "</quantity><agency>", "</agency><ticket>",
	"</ticket><amount>", "</amount><booked_on>", "</booked_on><changed_at>", "</changed_at></item>\n"}

func appendItem(body []byte, keys keyKind, r record) []byte { return itemLayout.append(body, keys, r) }

type bySOAP struct{ *freshet }

func startWithSOAP(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	f, err := startProject(ctx, plainProject, dir, data, opts)
	return bySOAP{f}, err
}

func (s bySOAP) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	if err := pushAll(ctx, bodies, s.Push); err != nil {
		return err
	}
	return s.Settle(ctx)
}

func (s bySOAP) Push(ctx context.Context, items []byte) error {
	const (
		start = `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><Push><DATA>`
		end   = `</DATA></Push></s:Body></s:Envelope>`
	)
	_, err := s.post(ctx, "/v1/sources/web/soap", "text/xml", slices.Concat([]byte(start), items, []byte(end)))
	return err
}

// appendChange gives each row the two links that Gateway does.
func appendChange(body []byte, _ keyKind, r record) []byte {
	const link = "https://sap.example.com" + odptest.Path + "/EntityOfBOOKINGS('%[1]d')"
	return fmt.Appendf(body, `{"__metadata":{"id":"`+link+`","uri":"`+link+`","type":"ZSALES_SRV.EntityOfBOOKINGSType"},`+
		`"id":"%[1]d","seq":"%d","quantity":%d,"agency":"%s","ticket":"%x","amount":"%s","booked_on":"\/Date(%d000)\/",`+
		`"changed_at":"\/Date(%d000)\/","ODQ_CHANGEMODE":"U","ODQ_ENTITYCNTR":"1"}`+"\n",
		r.row, r.seq, r.quantity, appendAgency(nil, r.agency), r.ticket, appendAmount(nil, r.cents), r.bookedOn*secondsPerDay, r.changedAt)
}

// byODP queues what is pushed in a stand-in, which shares the machine. Settling reads it all as one delta.
type byODP struct {
	*freshet
	service *odptest.Service
	server  *httptest.Server
}

func startWithODP(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	service := &odptest.Service{Sets: []*odptest.Set{{Name: "EntityOfBOOKINGS", Key: []string{"id"}, Properties: []string{
		"id Int64", "seq Int64", "quantity Int32", "agency String", "ticket String", `amount Decimal Precision="12" Scale="2"`,
		"booked_on DateTime", "changed_at DateTime",
	}}}}
	server := httptest.NewServer(service)
	project := fmt.Sprintf("connections: {erp: {url: %q}}\n", server.URL+odptest.Path) +
		strings.Replace(plainProject, "push: {}", "odp: {connection: erp, entity_set: EntityOfBOOKINGS, every: 1d}", 1)
	f, err := startProject(ctx, project, dir, data, opts)
	if err != nil {
		server.Close()
		return nil, err
	}
	return byODP{f, service, server}, nil
}

func (o byODP) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	if err := o.Settle(ctx); err != nil { // the first load, which subscribes
		return err
	}
	return pushAll(ctx, bodies, func(ctx context.Context, body []byte) error {
		_ = o.Push(ctx, body) // it never fails
		return o.Settle(ctx)
	})
}

func (o byODP) Push(_ context.Context, body []byte) error {
	o.service.Change(func() { o.service.Sets[0].Queues(slices.Collect(bytes.Lines(body))...) })
	return nil
}

func (o byODP) Settle(ctx context.Context) error { return o.command(ctx, "load", "web") }

func (o byODP) Close() error {
	defer o.server.Close()
	return o.freshet.Close()
}
