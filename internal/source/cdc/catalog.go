package cdc

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"freshet/internal/project"
	"freshet/internal/sqltext"
)

// relation is a table, a view or the like.
type relation struct {
	OID                    uint32
	Schema, Name, Kind     string
	Partition, OfExtension bool
}

// shape is all that matters about a table's definition.
type shape struct {
	OID         uint32            `json:"oid"`
	Schema      string            `json:"schema"`
	Name        string            `json:"name"`
	Partitioned bool              `json:"partitioned"`
	Identity    string            `json:"identity"`    // the letter of its replica identity
	Key         []string          `json:"key"`         // that identity's index, or else its primary key
	LastNumber  int               `json:"last_number"` // of any column that it has had
	Columns     []column          `json:"columns"`
	Leaves      map[uint32]leaf   `json:"leaves"`    // itself, or its partitions
	Published   map[string]uint32 `json:"published"` // the oid of its entry in each publication
	Server      int               `json:"server"`    // the major version
}

type column struct {
	Number    int               `json:"number"`
	Name      string            `json:"name"`
	Native    string            `json:"native"`
	Declared  uint32            `json:"declared"`
	Base      uint32            `json:"base"` // the type under any domains
	Modifier  int32             `json:"modifier"`
	Varying   bool              `json:"varying,omitempty"`
	Generated bool              `json:"generated,omitempty"`
	Version   string            `json:"version"`          // changes with its definition
	Filled    bool              `json:"filled,omitempty"` // it was added with a value for the rows that were there
	Labels    map[uint32]string `json:"labels,omitempty"` // of an enum
}

type leaf struct {
	File     uint32 `json:"file"` // changes when its rows are rewritten or truncated
	Identity string `json:"identity"`
	Logged   bool   `json:"logged"`
	Toasts   bool   `json:"toasts,omitempty"`
	Attached bool   `json:"attached,omitempty"`
	Links    string `json:"links,omitempty"` // changes when it is detached and attached again
}

const (
	defaultIdentity = "d"
	fullIdentity    = "f"
	noIdentity      = "n"
)

func (s *shape) quoted() string { return sqltext.Name(s.Schema) + "." + sqltext.Name(s.Name) }

// rows is what to select from. A table that inherits from this one is a table of its own.
func (s *shape) rows() string {
	if s.Partitioned {
		return s.quoted()
	}
	return "only " + s.quoted()
}

func (s *shape) column(name string) (column, bool) {
	if i := slices.IndexFunc(s.Columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return s.Columns[i], true
	}
	return column{}, false
}

func (s *shape) anyLeaf(is func(leaf) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Leaves)), is)
}

// entry is what the catalog has under one of a project's table ids.
type entry struct {
	relation        // only its names are set if there is none
	shape    *shape // nil unless it is a table
	shared   bool   // with another table, by a dot in a name
}

// readCatalog finds the tables that a project reads from a connection or has known there, by their ids.
func readCatalog(ctx context.Context, conn *pgx.Conn, p *project.Project, c *project.Connection, known project.Tables, publications []string) (map[string]entry, error) {
	rows, _ := conn.Query(ctx, statements.Render("relations", nil)) // the rows have the error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[relation])
	if err != nil {
		return nil, err
	}
	entries := map[string]entry{}
	for id, table := range known {
		if c.Mirrors(id, table) {
			entries[id] = entry{relation: relation{Schema: table.Schema, Name: table.Name}}
		}
	}
	for _, r := range all {
		// The warehouse may be in the same database, and would feed itself.
		isUsers := (r.Kind == "r" || r.Kind == "p") && !r.Partition && !r.OfExtension && r.Schema != "freshet"
		id := c.CapturedID(r.Schema + "." + r.Name)
		if _, wasKnown := entries[id]; (isUsers || wasKnown) && c.Mirror.Has(r.Schema, r.Name) {
			entries[id] = entry{relation: r, shared: entries[id].OID != 0}
		}
	}
	for _, pull := range p.Pulls {
		if pull.CDC && pull.Connection.Name == c.Name {
			entries[pull.TableID()] = entry{relation: named(all, pull.Table.Value)}
		}
	}
	var oids []uint32
	for _, e := range entries {
		if e.Kind == "r" || e.Kind == "p" {
			oids = append(oids, e.OID)
		}
	}
	shapes, err := readShapes(ctx, conn, oids, publications)
	for id, e := range entries {
		e.shape = shapes[e.OID]
		entries[id] = e
	}
	return entries, err
}

// named takes a name in another case if no relation has it exactly.
func named(all []relation, name string) relation {
	for _, same := range []func(string, string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(all, func(r relation) bool { return same(r.Schema+"."+r.Name, name) }); i >= 0 {
			return all[i]
		}
	}
	schema, table, _ := strings.Cut(name, ".")
	return relation{Schema: schema, Name: table}
}

func readShapes(ctx context.Context, conn *pgx.Conn, oids []uint32, publications []string) (map[uint32]*shape, error) {
	rows, _ := conn.Query(ctx, statements.Render("shapes", nil), oids, publications) // the rows have the error
	all, err := pgx.CollectRows(rows, pgx.RowToAddrOf[shape])
	shapes := map[uint32]*shape{}
	for _, s := range all {
		shapes[s.OID] = s
	}
	return shapes, err
}
