package e2e

import (
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/cluster"
	"freshet/internal/daemon"
	"freshet/internal/warehouse/enginetest"
)

// cable is one server's way to the database. While it is cut, nothing passes and neither end is told. The connections
// of that time stay dead for good, as behind a firewall that has forgotten them.
type cable struct {
	url  string
	cuts atomic.Int64 // odd while it is cut
}

func newCable(t *testing.T, database string) *cable {
	t.Helper()
	address, err := url.Parse(database)
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	target := address.Host
	address.Host = listener.Addr().String()
	c := &cable{url: address.String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go c.pass(t, client, target)
		}
	}()
	return c
}

func (c *cable) toggle() { c.cuts.Add(1) }

func (c *cable) pass(t *testing.T, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	born := c.cuts.Load()
	carry := func(to, from net.Conn) {
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if born%2 == 1 || c.cuts.Load() != born {
				<-t.Context().Done()
				return
			} else if _, lost := to.Write(buffer[:n]); err != nil || lost != nil {
				_ = to.Close()
				return
			}
		}
	}
	go carry(server, client)
	carry(client, server)
}

// node is a folder with a copy of the project, and the server that runs there.
type node struct {
	*project
	name    string // of its sessions in the database
	cable   *cable
	running atomic.Pointer[server]
}

func (n *node) server() *server { return n.running.Load() }

// fleet is several servers on one warehouse.
type fleet struct {
	t        *testing.T
	database *sql.DB
	nodes    []*node
}

func newFleet(t *testing.T, database string, size int, yaml string, env ...string) *fleet {
	t.Helper()
	direct, err := sql.Open("pgx", database)
	must(t, err)
	direct.SetMaxIdleConns(0) // the database may be restarted
	f := &fleet{t: t, database: direct}
	t.Cleanup(func() { must(t, direct.Close()) })
	for i := range size {
		n := &node{name: fmt.Sprint("node", i), cable: newCable(t, database)}
		n.project = newProject(t, enginetest.Site{Dir: t.TempDir(), URL: n.cable.url}, yaml)
		n.env = append(slices.Concat(n.env, env), "PGAPPNAME="+n.name)
		f.nodes = append(f.nodes, n)
	}
	var starting sync.WaitGroup // all at once, on an empty database
	for _, n := range f.nodes {
		starting.Go(func() { n.running.Store(n.serve()) })
	}
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	f.settle()
	return f
}

func (f *fleet) write(yaml string) {
	for _, n := range f.nodes {
		n.write(yaml)
	}
}

// named finds the node that status calls by a name.
func (f *fleet) named(name string) *node {
	f.t.Helper()
	_, port, _ := strings.CutLast(name, ":")
	i := slices.IndexFunc(f.nodes, func(n *node) bool { return strings.HasSuffix(n.server().url, ":"+port) })
	if i < 0 {
		f.t.Fatalf("there is no server %q", name)
	}
	return f.nodes[i]
}

func (f *fleet) other(than *node) *node {
	return f.nodes[(slices.Index(f.nodes, than)+1)%len(f.nodes)]
}

func (s *server) status() api.Status {
	s.t.Helper()
	return into[api.Status](s.t, s.call(http.MethodGet, "/v1/status", ""))
}

// settle waits until all servers are running, and have shared the daemons out evenly.
func (f *fleet) settle() (daemons []daemon.Listing) {
	f.t.Helper()
	eventually(f.t, "the daemons are spread", func() bool {
		for _, n := range f.nodes {
			if n.server().call(http.MethodGet, "/readyz", "").status != http.StatusOK {
				return false
			}
		}
		status, load := f.nodes[0].server().status(), map[string]int{}
		daemons = status.Daemons
		for _, d := range daemons {
			load[d.Server]++
		}
		running := slices.DeleteFunc(status.Servers, func(s cluster.Server) bool { return s.State != cluster.Running })
		return len(running) == len(f.nodes) && load[""] == 0 && len(load) == min(len(daemons), len(f.nodes))
	})
	return daemons
}

// ownerOf gives the node that has a source's daemon.
func (f *fleet) ownerOf(source string) *node {
	f.t.Helper()
	daemons := f.settle()
	return f.named(daemons[slices.IndexFunc(daemons, func(d daemon.Listing) bool { return slices.Contains(d.Sources, source) })].Server)
}

// count runs a query in the database itself.
func (f *fleet) count(query string, args ...any) (count int) {
	f.t.Helper()
	must(f.t, f.database.QueryRow(query, args...).Scan(&count))
	return count
}

// impatient gives up on a frozen server, as a load balancer would.
var impatient = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

// deliver pushes to one server after another, until one has acknowledged it.
func (f *fleet) deliver(first int, path, body, key string) {
	for i := first; f.t.Context().Err() == nil; i++ {
		s := f.nodes[i%len(f.nodes)].server()
		request, _ := http.NewRequest(http.MethodPost, s.url+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+s.token)
		request.Header.Set("Idempotency-Key", key)
		if response, err := impatient.Do(request); err == nil {
			text, _ := io.ReadAll(response.Body)
			if _ = response.Body.Close(); response.StatusCode < http.StatusMultipleChoices {
				return
			} else if response.StatusCode != http.StatusServiceUnavailable {
				f.t.Errorf("a push is answered with %d %s", response.StatusCode, text)
			}
		}
		<-time.After(20 * time.Millisecond)
	}
}
