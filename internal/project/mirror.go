package project

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Mirror keeps tables of a PostgreSQL database in step. Each gets a source, a transfer and a store, as if the project
// file had them, and those that the file does have under their names override the settings that they give.
type Mirror struct {
	At               Place
	Tables, Except   []Text // patterns
	Prefix           string // of the stores' names
	IgnoreNewColumns bool

	masks []node // by TABLE.COLUMN
}

func (r *reader) mirror(n node) *Mirror {
	m := &Mirror{At: n.at}
	patterns := func(n node) []Text {
		all := r.texts(n)
		for _, pattern := range all {
			if _, err := path.Match(pattern.Value, ""); err != nil {
				r.fail(pattern.At, "%q is not a pattern like public.* or sales.order_*", r.shown(pattern))
			}
		}
		return all
	}
	if n.shape != mapping {
		m.Tables = patterns(n)
	} else {
		r.read(n, settings{
			"tables":      into(&m.Tables, patterns),
			"except":      into(&m.Except, patterns),
			"prefix":      into(&m.Prefix, r.plain),
			"new_columns": parsed(r, &m.IgnoreNewColumns, either("add", "ignore")),
			"mask":        into(&m.masks, r.entries),
		})
	}
	if len(m.Tables) == 0 {
		r.fail(n.at, `mirror needs tables, as in mirror: ["public.*"]`)
	}
	return m
}

// matches takes a pattern without a schema for one in the default schema.
func matches(pattern, schema, name string) bool {
	schemas, names, qualified := strings.Cut(pattern, ".")
	if !qualified {
		schemas, names = defaultSchema, pattern
	}
	return fits(schemas, schema) && fits(names, name)
}

// fits matches in any case. To path.Match a slash is special, and in a name it is not.
func fits(pattern, name string) bool {
	plain := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	matched, _ := path.Match(plain(pattern), plain(name)) // patterns are checked as they are read
	return matched
}

// Has reports whether a table is mirrored. A connection without a mirror has none.
func (m *Mirror) Has(schema, name string) bool {
	named := func(pattern Text) bool { return matches(pattern.Value, schema, name) }
	return m != nil && slices.ContainsFunc(m.Tables, named) && !slices.ContainsFunc(m.Except, named)
}

// Mirrors reports whether an entry of Tables is in the connection's mirror.
func (c *Connection) Mirrors(id string, table Table) bool {
	return id == c.CapturedID(table.Schema+"."+table.Name) && c.Mirror.Has(table.Schema, table.Name)
}

// namesOf gives the name of a mirrored table's source and transfer, and that of its store.
func (c *Connection) namesOf(table Table) (source, store string) {
	name := table.Name
	if table.Schema != defaultSchema {
		name = table.Schema + "_" + name
	}
	return ObjectName(c.Name + "_" + name), ObjectName(c.Mirror.Prefix + name)
}

// Names reports whether the files ask for a table by its name: with a source, or by overriding what a mirror makes of it.
func (p *Project) Names(id string, table Table) bool {
	r := newReader(p)
	return slices.ContainsFunc(p.Pulls, func(pull *Pull) bool { return pull.TableID() == id }) ||
		slices.ContainsFunc(p.Connections, func(c *Connection) bool {
			if !c.Mirrors(id, table) {
				return false
			}
			source, store := c.namesOf(table)
			return r.inFiles("source", source).key+r.inFiles("transfer", source).key+r.inFiles("store", store).key != ""
		})
}

var notInNames = regexp.MustCompile(`[^\pL\p{Nd}_-]+`)

// ObjectName makes a name that a source or store can have.
func ObjectName(name string) string {
	if name = notInNames.ReplaceAllString(name, "_"); !objectName.MatchString(name) || strings.EqualFold(name, "package") {
		name = "table_" + strings.TrimLeft(name, "_")
	}
	if len(name) > maxNameBytes { // long names tend to differ at the end
		sum := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%s_%x", shortened(name, maxNameBytes-7), sum[:3])
	}
	return name
}

// mirrored is the objects that the mirrors make, by kind.
type mirrored map[string][]node

// mirrorTables makes the objects for all tables of a connection's mirror.
func (r *reader) mirrorTables(c *Connection) {
	m, masked, named := c.Mirror, map[string]bool{}, map[string]Table{}
	for _, id := range slices.Sorted(maps.Keys(r.project.Tables)) {
		table := r.project.Tables[id]
		source, _ := c.namesOf(table)
		switch other, taken := named[strings.ToLower(source)]; {
		case !c.Mirrors(id, table) || table.Missing:
		case table.Unusable != "":
			r.project.Notes.Add(m.At, "connection %q: %s.%s is left out: %s", c.Name, table.Schema, table.Name, table.Unusable)
		case taken:
			r.fail(m.At, "the tables %s.%s and %s.%s would both be read as %q; put one under except, and give it a source of its own",
				other.Schema, other.Name, table.Schema, table.Name, source)
		default:
			named[strings.ToLower(source)] = table
			r.mirrorTable(c, table, m.masksOf(table, masked))
		}
	}
	// A mask that has lost its column to a typing error or a new name must not let the values through.
	for _, mask := range m.masks {
		if !masked[mask.key] {
			r.fail(mask.at, "mask %q matches no column of a mirrored table; write it as TABLE.COLUMN", mask.key)
		}
	}
}

func (m *Mirror) masksOf(table Table, used map[string]bool) node {
	masks := mappingOf("mask", m.At)
	for _, mask := range m.masks {
		dot := strings.LastIndex(mask.key, ".")
		for _, column := range table.Columns {
			if dot > 0 && matches(mask.key[:dot], table.Schema, table.Name) && fits(mask.key[dot+1:], column.Name) {
				one := mask
				used[mask.key], one.key = true, column.Name
				masks = masks.with(one)
			}
		}
	}
	return masks
}

func (r *reader) mirrorTable(c *Connection, table Table, masks node) {
	at := c.Mirror.At
	sourceName, storeName := c.namesOf(table)
	source := mappingOf(sourceName, at,
		mappingOf("cdc", at, scalarOf("connection", c.Name, at), scalarOf("table", table.Schema+"."+table.Name, at)))
	if len(masks.children) > 0 {
		source = source.with(masks)
	}
	store := mappingOf(storeName, at)
	transfer := mappingOf(sourceName, at, scalarOf("from", sourceName, at), scalarOf("to", storeName, at))

	ownSource, ownStore, ownTransfer := r.inFiles("source", sourceName), r.inFiles("store", storeName), r.inFiles("transfer", sourceName)
	if kind, _ := ownTransfer.child("type"); strings.EqualFold(kind.text, directType) { // a view takes the store's place
		r.mirrored["source"], r.mirrored["transfer"] = append(r.mirrored["source"], source), append(r.mirrored["transfer"], transfer)
		return
	}
	key, keyed := ownSource.child("key")
	if !keyed {
		key, keyed = keyOf(table, ownSource), len(table.Key) > 0
	}
	switch kind, _ := ownStore.child("kind"); {
	case ownStore.has("key") || strings.EqualFold(kind.text, string(Append)):
	case keyed:
		store = store.with(key)
	default:
		store = store.with(scalarOf("kind", string(Append), at))
	}
	if store.has("key") && onlyOverwrites(ownStore, ownTransfer) {
		transfer = transfer.with(mappingOf("errors", at, scalarOf("supersede", "true", at)))
	}
	r.mirrored["source"], r.mirrored["store"] = append(r.mirrored["source"], source), append(r.mirrored["store"], store)
	r.mirrored["transfer"] = append(r.mirrored["transfer"], transfer)
}

// onlyOverwrites reports whether, with these overrides, a later record still takes the place of its key's earlier ones.
func onlyOverwrites(store, transfer node) bool {
	rules, _ := transfer.child("rules")
	return !slices.ContainsFunc([]string{"kind", "version", "valid"}, store.has) &&
		!slices.ContainsFunc([]string{"to", "sql", "group_by"}, transfer.has) &&
		!slices.ContainsFunc(rules.children, func(rule node) bool { return rule.shape == mapping })
}

// inFiles finds an object in the files, or gives the zero node.
func (r *reader) inFiles(kind, name string) node {
	for _, file := range r.project.files {
		all, _ := file.child(kind + "s")
		if object, ok := all.child(name); ok {
			return object
		}
	}
	return node{}
}

// override gives an object of the files on top of the mirrored one of its name, if there is one.
func (m mirrored) override(kind string, own node) node {
	i := slices.IndexFunc(m[kind], func(made node) bool { return made.key == own.key })
	if i < 0 || own.flaw != "" || own.shape != mapping && own.shape != nothing {
		return own
	}
	made := m[kind][i]
	m[kind] = slices.Delete(m[kind], i, i+1)
	made.at = own.at
	for _, setting := range own.children {
		// These add to what is there: a mask on one column does not lift that on another.
		if was, ok := made.child(setting.key); ok && setting.shape == mapping && (setting.key == "mask" || setting.key == "errors") {
			for _, part := range setting.children {
				was = was.with(part)
			}
			setting = was
		}
		made = made.with(setting)
	}
	return made
}
