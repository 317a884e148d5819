package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/warehouse/enginetest"
)

func TestSQLConnectionsNeedATokenAndRoom(t *testing.T) {
	p := embedded(t, bookings+"limits: {sql_connections: 2, body: 1MiB}\n")
	owner := p.serveSQL()
	contains(t, owner.withToken("sender", "--role", "push").refusal(""), "28000", "queries need read")
	contains(t, owner.refusal("timezone=Nowhere"), "22023")
	contains(t, owner.refusal("options=-c%20work_mem%3D1TB"), "42704")
	s := owner.withToken("bi", "--role", "read")
	c, other := connectTo(t, s.dsn()+"?options=-c%20TimeZone%3DAsia/Tokyo"), owner.connect()
	c.expect("show timezone", "Asia/Tokyo")
	contains(t, s.refusal(""), "53300", "limits.sql_connections")

	const large = "select repeat('x', 1000) from range(600)"
	c.fails(large+", range(2)", "54000", "limits.body")
	c.expect("declare a cursor with hold for "+large, "DECLARE CURSOR")
	c.fails("declare b cursor with hold for "+large, "54000", "open cursors")
	c.expect("close a; declare b cursor with hold for "+large, "CLOSE CURSOR\nDECLARE CURSOR")

	p.run(0, "token", "revoke", "bi")
	c.fails("fetch b", "28P01")
	equal(t, "closed", c.IsClosed(), true)
	contains(t, s.refusal(""), "28P01", "freshet token create")

	_, err := other.PgConn().Conn().Write([]byte{'Q', 2, 0, 0, 0}) // the start of 32 MiB
	must(t, err)
	contains(t, other.lastWords(), "54000 a message has")

	_, err = other.PgConn().Frontend().Receive()
	equal(t, "hung up", err != nil, true)
	idle := owner.connect()
	owner.stop()
	contains(t, idle.lastWords(), "57P01")
	equal(t, "a token in the log", strings.Contains(owner.log.String(), s.token), false)
}

func (c sqlClient) lastWords() string {
	message, err := c.PgConn().Frontend().Receive()
	must(c.t, err)
	last := message.(*pgproto3.ErrorResponse)
	return last.Code + " " + last.Message
}

func TestSQLIsEncryptedWithTheServersCertificate(t *testing.T) {
	p := embedded(t, bookings)
	p.certify("cert.pem", "key.pem")
	must(t, os.WriteFile(p.Dir+"/three.ndjson", []byte(records(1, 3)), 0o600))
	p.run(0, "load", "web", "three.ndjson")
	s := p.serveSQL("--tls-cert", "cert.pem", "--tls-key", "key.pem")
	contains(t, s.refusal("sslmode=disable"), "28000", "sslmode=require")
	s.address = strings.Replace(s.address, "127.0.0.1", "localhost", 1)
	c := connectTo(t, s.dsn()+"?sslmode=verify-full&sslrootcert="+p.Dir+"/cert.pem")
	c.expect("select count(*) from bookings", "3")
	checkCancellation(c)
	second := newProject(t, enginetest.Site{Dir: t.TempDir()}, bookings)
	contains(t, second.run(1, "serve", "--listen", "127.0.0.1:0", "--sql-listen", s.address), "--sql-listen")
}
