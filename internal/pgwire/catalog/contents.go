package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"freshet/internal/auth"
	"freshet/internal/project"
	"freshet/internal/query"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Reader is whom a catalogue is made for.
type Reader struct {
	Queries        *query.Service
	Grant          auth.Grant
	User, Database string
}

// relation is a row of _relations, with its rows of _columns.
type relation struct {
	schema, name, kind, description string
	columns                         []warehouse.Column
	key                             record.Fields
}

// relations lists what the reader may query.
func (r Reader) relations() (relations []relation) {
	bound, descriptions := r.Queries.Plan(), map[string]string{}
	for _, s := range bound.Project.Stores {
		descriptions[s.Name] = s.Description
	}
	for _, v := range bound.Project.Views {
		descriptions[v.Name] = v.Description
	}
	for _, s := range bound.Stores {
		if r.Queries.MayRead(r.Grant, warehouse.Relation{Name: s.Name}) {
			relations = append(relations, relationsOf(s, descriptions[s.Name])...)
		}
	}
	for _, v := range bound.Views {
		if r.Queries.MayRead(r.Grant, warehouse.Relation{Name: v.Name}) {
			relations = append(relations, relation{"public", v.Name, "v", descriptions[v.Name], v.Columns, nil})
		}
	}
	return relations
}

func relationsOf(s *store.Store, description string) (relations []relation) {
	for _, view := range s.Views() {
		one := relation{schema: cmp.Or(view.Schema, "public"), name: s.Name, kind: "r", description: description}
		for _, column := range view.Columns {
			one.columns = append(one.columns, warehouse.Column{Name: column.Name, Type: column.Type})
		}
		if view.Schema == "" && s.Kind == project.Standard && len(s.Valid) == 0 { // other keys repeat, or can be NULL
			one.key = s.Key
		}
		relations = append(relations, one)
	}
	return relations
}

// contents has odd names for columns, so that they hide none of a query's own from the arguments of macros.
const contents = `
	create table _types (_oid bigint, _array bigint, _name text, _sql_name text, _length smallint, _category text);
	create table _relations (_oid bigint, _schema text, _name text, _kind text, _description text, _key smallint[]);
	create table _columns (_relation bigint, _number smallint, _name text, _type bigint, _modifier integer);
	create table _session (_user text, _database text);`

// fill makes the tables that catalog.sql makes everything from.
func (r Reader) fill(ctx context.Context, tx warehouse.Tx) error {
	if _, err := tx.Exec(ctx, contents); err != nil {
		return err
	}
	var types, relations, columns, session table
	for _, t := range Types {
		types.add(number(t.OID), number(t.Array), t.Name, t.SQLName, number(t.Length), t.Category)
	}
	taken := map[uint32]bool{}
	for _, one := range r.relations() {
		// An oid follows from the name, so that it outlasts a change of plan. The odd one after it is the key's.
		oid := 1<<16 + uint32(xxhash.Sum64String(one.schema+"."+one.name)%(1<<29))*2
		for taken[oid] {
			oid += 2
		}
		taken[oid] = true
		described, _, _ := query.AsText(tx.Dialect(), one.columns, "")
		places := map[string]string{}
		for i, column := range described {
			t, modifier := TypeOf(column)
			places[column.Name] = strconv.Itoa(i + 1)
			columns.add(number(oid), places[column.Name], column.Name, number(t.OID), number(modifier))
		}
		key := ""
		if len(one.key) > 0 {
			key = "[" + strings.Join(one.key.Map(func(f record.Field) string { return places[f.Name] }), ", ") + "]"
		}
		relations.add(number(oid), one.schema, one.name, one.kind, one.description, key)
	}
	session.add(r.User, r.Database)
	for name, rows := range map[string]table{"_types": types, "_relations": relations, "_columns": columns, "_session": session} {
		if err := rows.insert(ctx, tx, name); err != nil {
			return err
		}
	}
	return nil
}

func number[T int16 | int32 | uint32](n T) string { return strconv.FormatInt(int64(n), 10) }

// table is rows of text, in which "" stands for NULL.
type table [][]string

func (t *table) add(values ...string) { *t = append(*t, values) }

// insert hands the rows over as one JSON text, which DuckDB reads far faster than a long VALUES.
func (t table) insert(ctx context.Context, tx warehouse.Tx, name string) error {
	if len(t) == 0 {
		return nil
	}
	rows, err := json.Marshal(t)
	if err != nil {
		return err
	}
	values := make([]string, len(t[0]))
	for i := range values {
		values[i] = fmt.Sprintf("nullif(r[%d], '')", i+1)
	}
	const insert = "insert into %s select %s from (select unnest(cast(cast($1 as json) as text[][])) as r)"
	_, err = tx.Exec(ctx, fmt.Sprintf(insert, name, strings.Join(values, ", ")), string(rows))
	return err
}
