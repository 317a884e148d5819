package project

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/internal/problem"
)

// ConnectionKind is the Kind of a connection's Written.
const ConnectionKind = "connection"

// Connection is a database or a service that sources read.
type Connection struct {
	Object
	URL    string // a secret
	Mirror *Mirror
	Logon  Logon // to a service
}

// Schemes are how the URL of each kind of database starts.
var Schemes = []string{"postgres", "postgresql", "mysql", "mariadb", "sqlite", "sqlserver", "hdb"}

// IsPostgres reports whether the database's log can be read.
func (c *Connection) IsPostgres() bool { return strings.HasPrefix(c.URL, "postgres") }

// Pull says where in a database a source has its records.
type Pull struct {
	Connection  *Connection
	CDC         bool
	ODP         *Selection // nil unless it reads an entity set
	Table       Text       // for cdc, always with its schema; for odp, the entity set
	Query       Text       // in place of a table
	Cursor      Text       // the name of a column; without one, each poll takes all rows
	Overlap     Text       // as written: a length of time, or a number for a cursor that is one
	Every       time.Duration
	WithoutData bool
	DirectOnly  bool // only direct transfers read it, so it is neither polled nor captured
	// Found is how the database has described it.
	Found Table
}

// DefaultEvery is the pause between polls where the project file says nothing. Without a cursor it is longer.
const (
	DefaultEvery     = 15 * time.Second
	DefaultEveryFull = 5 * time.Minute
)

// TableID is the name of the description in Tables.
func (p *Pull) TableID() string {
	switch {
	case p.CDC:
		return p.Connection.CapturedID(p.Table.Value)
	case p.ODP != nil:
		return fmt.Sprint(p.Connection.Name, " odp ", p.Table.Value, " ", p.ODP.Properties())
	case p.Query.Value != "":
		return fmt.Sprintf("%s query %x", p.Connection.Name, sha256.Sum256([]byte(p.Query.Value)))
	default:
		return p.Connection.Name + " poll " + p.Table.Value
	}
}

// CapturedID is the TableID of a table that is read by cdc.
func (c *Connection) CapturedID(table string) string { return c.Name + " cdc " + table }

func (r *reader) connection(n node) *Connection {
	c := &Connection{}
	known := settings{
		"description": into(&c.Description, r.description),
		"url": func(n node) {
			c.URL = r.plain(n)
			if scheme, _, _ := strings.Cut(c.URL, ":"); c.URL != "" && !slices.Contains(Schemes, scheme) && !IsService(c.URL) {
				r.fail(n.at, "url has to start with postgres://, mysql://, sqlite:, sqlserver://, hdb:// or https://")
				c.URL = ""
			}
		},
		"mirror": into(&c.Mirror, r.mirror),
	}
	maps.Copy(known, r.logon(&c.Logon))
	r.read(n, known)
	r.checkLogon(n, c)
	if r.require(n, "url", "${SHOP_URL}"); c.Mirror != nil && c.URL != "" && !c.IsPostgres() {
		r.fail(c.Mirror.At, "mirror reads the log of PostgreSQL; for this database add poll sources, as freshet init --from URL does")
	}
	return c
}

// Connection finds a connection, or gives nil.
func (p *Project) Connection(name string) *Connection {
	if i := slices.IndexFunc(p.Connections, func(c *Connection) bool { return c.Name == name }); i >= 0 {
		return p.Connections[i]
	}
	return nil
}

// pull reads the setting cdc, poll or odp. After a mistake it gives nil.
func (r *reader) pull(n node) *Pull {
	p, failures := &Pull{CDC: n.key == "cdc"}, r.failures
	var connection Text
	known := settings{"connection": into(&connection, r.text), "table": into(&p.Table, r.text)}
	if n.key == "odp" {
		known = r.selection(p, known["connection"])
	} else if !p.CDC {
		known["query"], known["cursor"] = into(&p.Query, r.text), into(&p.Cursor, r.text)
		known["overlap"], known["every"] = into(&p.Overlap, r.text), parsed(r, &p.Every, parseDuration)
	}
	r.read(n, known)
	r.require(n, "connection", "shop")
	switch {
	case p.ODP != nil:
		r.require(n, "entity_set", "EntityOf2LIS_11_VAITM")
	case !n.has("query") || p.CDC:
		r.require(n, "table", "public.orders")
	case n.has("table"):
		r.fail(n.at, "it has both table and query; keep one")
	}
	if p.Overlap.Value != "" && !n.has("cursor") {
		r.fail(p.Overlap.At, "overlap reads back from a cursor; add one, or remove overlap")
	}
	if p.Connection = r.project.Connection(connection.Value); p.Connection == nil && connection.Value != "" {
		var names []string
		for _, c := range r.project.Connections {
			names = append(names, c.Name)
		}
		r.fail(connection.At, "%s", problem.Unknown(ConnectionKind, r.shown(connection), names))
	}
	switch {
	case r.failures > failures || p.Connection.Broken:
		r.failures++
		return nil
	case p.ODP != nil && !IsService(p.Connection.URL):
		r.fail(n.at, "odp reads an OData service, and connection %q is a database; use poll", p.Connection.Name)
		return nil
	case p.ODP == nil && IsService(p.Connection.URL):
		r.fail(n.at, "%s reads a database, and connection %q is a service; use odp", n.key, p.Connection.Name)
		return nil
	case p.ODP != nil: // its pause depends on whether the set has deltas
	case p.CDC && !p.Connection.IsPostgres():
		r.fail(n.at, "cdc reads the log of PostgreSQL; for connection %q use poll", p.Connection.Name)
		return nil
	case p.CDC && !strings.Contains(p.Table.Value, "."):
		p.Table.Value = defaultSchema + "." + p.Table.Value
	case p.Every == 0 && p.Cursor.Value == "":
		p.Every = DefaultEveryFull
	case p.Every == 0:
		p.Every = DefaultEvery
	}
	return p
}

const defaultSchema = "public"

// ParseOverlap reads the overlap of a cursor that is a time.
func ParseOverlap(text string) (time.Duration, error) { return parsePause(text) }

// ParseSteps reads the overlap of a cursor that is a number.
func ParseSteps(text string) (int64, error) {
	steps, err := atLeast(0)(text)
	if err != nil {
		return 0, errors.New("is not a whole number like 1000, which a cursor that is a number needs")
	}
	return steps, nil
}

var pullKinds = []string{"cdc", "poll", "odp"}

// pullSetting finds the setting that makes a source a pulled one.
func (n node) pullSetting() (node, bool) {
	for _, kind := range pullKinds {
		if setting, ok := n.child(kind); ok {
			return setting, true
		}
	}
	return node{}, false
}
