package e2e

import (
	"archive/zip"
	"bytes"
	"net/http"
	"strings"
	"testing"

	"freshet/internal/api"
)

func TestPushingTables(t *testing.T) {
	p := embedded(t, bookings+"limits: {body: 1MiB}\n")
	s := p.serve()
	post := func(parameters, kind, body string, headers ...string) answer {
		return s.call(http.MethodPost, waitPath+parameters, body, append(headers, "Content-Type", kind)...)
	}
	const unclear = "ID;Agency;Amount\r\n1;M\xfcller;1.234\r\n"
	refused(t, post("", "text/csv", unclear), 400, "line 2", "charset=windows-1252 in the Content-Type")
	refused(t, post("", "text/csv; charset=latin1", unclear), 400, `line 2: column "Amount" has "1.234"`, "the parameter decimal=%2C")
	refused(t, post("", "text/csv; charset=klingon", unclear), 415, `"klingon" is not known`)
	refused(t, post("&decimal=x", "text/csv", unclear), 400, `the parameter decimal "x"`)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	file, err := archive.Create("a.csv")
	must(t, err)
	_, err = file.Write([]byte("id\n" + strings.Repeat("\n", 2<<20)))
	must(t, err)
	must(t, archive.Close())
	refused(t, post("", "text/csv", packed.String()), 413, "limits.body")
	refused(t, post("", "text/csv", "id\n"+strings.Repeat("x\n", 400_000)), 413, "once decoded")
	equal(t, "requests", s.call(http.MethodGet, "/v1/requests", "").body, "[]\n")

	staged := func(a answer) int64 { return into[api.Receipt](t, a).Records }
	equal(t, "CSV", staged(post("&delimiter=;&decimal=,", "text/csv; charset=latin1", unclear)), 1)
	equal(t, "TSV", staged(post("", "text/tab-separated-values", compressed(t, "gzip", "id\tagency\n2\t\"\"\n3\t\n"), "Content-Encoding", "gzip")), 2)
	const moved = `select id + %d as id, agency, amount from bookings where id <= 3`
	equal(t, "Parquet", staged(post("", "application/vnd.apache.parquet", p.run(0, "query", strings.Replace(moved, "%d", "10", 1), "--format", "parquet"))), 3)
	equal(t, "our CSV", staged(post("", "text/csv", p.run(0, "query", strings.Replace(moved, "%d", "20", 1), "--format", "csv"))), 3)
	s.expect("select id % 10, agency, amount, count(*) from bookings group by 1, 2, 3 order by 1",
		`[[1,"Müller","1234.00",3],[2,"",null,3],[3,null,null,3]]`)
}
