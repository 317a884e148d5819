package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/internal/source/odp/odptest"
)

const sapPassword = "hunter-22"

// serveSAP gives the URL of a stand-in, which wants a password and the client 100.
func serveSAP(t *testing.T, service http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != sapPassword || r.URL.Query().Get("sap-client") != "100" {
			odptest.Refuse(w, http.StatusUnauthorized, "Logon failed")
			return
		}
		service.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + odptest.Path
}

func salesService() (service *odptest.Service, items, customers *odptest.Set) {
	const day = ` DateTime sap:display-format="Date"`
	items = &odptest.Set{Name: "EntityOf2LIS_11_VAITM", Key: []string{"VBELN", "POSNR", "NETWR"}, Properties: []string{
		"VBELN String", "POSNR String", "KUNNR String", "ERDAT" + day, `NETWR Decimal Precision="15" Scale="2"`, "WAERK String",
	}}
	customers = &odptest.Set{Name: "AttrOfZCUSTOMER_ATTR", Key: []string{"KUNNR", "DATETO"}, Properties: []string{
		"KUNNR String", "DATEFROM" + day, "DATETO" + day, "REGIO String",
	}}
	items.Holds(odptest.Rows(item("1", "4711", march, "100.00"), item("2", "4711", september, "20.00"))...)
	customers.Holds(odptest.Rows(
		"KUNNR=0000004711 DATEFROM=/Date(0)/ DATETO=/Date(1782777600000)/ REGIO=North", // to 2026-06-30
		"KUNNR=0000004711 DATEFROM=/Date(1782864000000)/ DATETO="+endOfTime+" REGIO=South")...)
	return &odptest.Service{Sets: []*odptest.Set{items, customers}, Tokens: odptest.InLinks}, items, customers
}

const march, september, endOfTime = "/Date(1772323200000)/", "/Date(1788220800000)/", "/Date(253402214400000)/"

func item(order, customer, day, value string) string {
	return fmt.Sprintf("VBELN=%s POSNR=000010 KUNNR=%s ERDAT=%s NETWR=%s WAERK=EUR", order, customer, day, value)
}

func TestTheSalesOrdersExample(t *testing.T) {
	example, err := os.ReadFile("../../examples/sap-sales-orders/freshet.yaml")
	must(t, err)
	quick := strings.NewReplacer("every: 15s", "every: 50ms", "every: 1m", "every: 50ms").Replace(string(example))
	onEachEngine(t, quick, func(t *testing.T, p *project) {
		service, items, customers := salesService()
		url := serveSAP(t, service)
		p.env = append(p.env, "SALES_URL="+url, "PARTNERS_URL="+url, "SAP_USER=freshet", "SAP_PASSWORD="+sapPassword)
		s := p.serve()
		revenue := func(want string) {
			t.Helper()
			eventually(t, "the revenue is "+want, func() bool { return s.rows("select region, items, net_value from revenue order by 1") == want })
		}
		revenue(`[["North",1,"100.00"],["South",1,"20.00"]]`)
		service.Change(func() {
			items.Queues(odptest.Rows("C 1 "+item("3", "815", march, "3.00"), "U -1 "+item("1", "4711", march, "-100.00"),
				"U 1 "+item("1", "4711", march, "110.00"), "D -1 VBELN=2 POSNR=000010 KUNNR= ERDAT=null NETWR=0.00 WAERK=")...)
		})
		revenue(`[["North",1,"110.00"]]`)
		service.Change(func() {
			customers.Queues(odptest.Rows("C 1 KUNNR=0000000815 DATEFROM=/Date(0)/ DATETO=" + endOfTime + " REGIO=West")...)
		})
		revenue(`[["North",1,"110.00"],["West",1,"3.00"]]`)
	})
}

func TestInitFromAnODPService(t *testing.T) {
	p := embedded(t, "")
	file := filepath.Join(p.Dir, "freshet.yaml")
	must(t, os.Remove(file))
	service, items, customers := salesService()
	from := func(password string) string {
		return strings.Replace(serveSAP(t, service), "//", "//freshet:"+password+"@", 1) + "/$metadata?sap-client=100"
	}
	printed := p.run(1, "init", "--from", from(sapPassword+"x"))
	contains(t, printed, "401", "Logon failed", "credentials and client")
	printed += p.run(0, "init", "--from", from(sapPassword))
	contains(t, printed, "2 entity sets", "EntityOf2LIS_11_VAITM has no usable key")
	written, err := os.ReadFile(file)
	must(t, err)
	contains(t, p.run(0, "load", "zsales_attr_zcustomer_attr", "--json"), `"green"`)
	p.run(0, "verify", "attr_zcustomer_attr")
	contains(t, p.run(0, "query", "select REGIO from attr_zcustomer_attr"), "North", "South")
	if printed += p.run(0, "check") + string(written); strings.Contains(printed, sapPassword) {
		t.Errorf("the password is in:\n%s", printed)
	}
	service.Change(func() {
		equal(t, "the subscriptions", fmt.Sprint(items.IsSubscribed(), customers.IsSubscribed()), "false true")
	})

	connections, _, _ := strings.Cut(string(written), "sources:")
	p.write(connections + `
sources:
  a: {odp: {connection: zsales, entity_set: EntityOf2LIS_11_VAITM}, key: [VBELN]}
  b: {odp: {connection: zsales, entity_set: EntityOf2LIS_11_VAITM}}
  c: {odp: {connection: zsales, entity_set: EntityOf2LIS_11_VAHDR}}
  d: {odp: {connection: zsales, entity_set: AttrOfZCUSTOMER_ATTR, select: [KUNR]}}
  e: {poll: {connection: zsales, table: t}}
stores: {sums: {kind: aggregate, key: [KUNNR]}}
transfers: {sums: {from: a, to: sums, rules: {total: {sum: NETWR}}}}`)
	contains(t, p.run(2, "check"), "each would take the other's deltas", `did you mean "EntityOf2LIS_11_VAITM"`, `did you mean "KUNNR"`,
		"is a service; use odp", "may send no before images")
}

func TestODPCountsOnceThroughKills(t *testing.T) {
	p := embedded(t, `
connections: {erp: {url: "${URL}", client: "100", user: freshet, password: `+sapPassword+`}}
sources: {t: {odp: {connection: erp, entity_set: EntityOf2LIS_11_VAITM, every: 10ms, page_size: 1}, negated: [NETWR]}}
stores: {sums: {kind: aggregate, key: [WAERK]}}
transfers: {t: {from: t, to: sums, rules: {total: {sum: NETWR}}}}`)
	service, items, _ := salesService()
	// The stand-in answers so many calls. It takes the next one too, but holds its answer back for the kill.
	var left atomic.Int64
	reached := make(chan struct{})
	p.env = append(p.env, "URL="+serveSAP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if left.Add(-1) != -1 {
			service.ServeHTTP(w, r)
			return
		}
		service.ServeHTTP(httptest.NewRecorder(), r)
		reached <- struct{}{}
		<-r.Context().Done()
	})))
	left.Store(-1)
	p.run(0, "load", "t")
	value := 100
	for answered := range int64(6) {
		service.Change(func() {
			items.Queues(odptest.Rows("U -1 "+item("1", "4711", march, fmt.Sprint(-value)), "U 1 "+item("1", "4711", march, fmt.Sprint(value+1)))...)
		})
		value++
		left.Store([]int64{0, 2, 7, 9, 4, 3}[answered])
		started := p.launch(serveArgs...)
		<-reached
		started.kill()
	}
	printed := p.run(0, "load", "t") + p.run(0, "query", "select total from sums") + p.run(0, "show", "erp")
	if contains(t, printed, "126.00"); strings.Contains(printed, sapPassword) {
		t.Errorf("the password is in:\n%s", printed)
	}
}
