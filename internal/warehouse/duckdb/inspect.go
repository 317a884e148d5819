package duckdb

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Inspect implements warehouse.Engine. Names come in lower case, since DuckDB ignores case even inside quotes.
func (e *Engine) Inspect(ctx context.Context, query string) ([]warehouse.Relation, error) {
	if err := warehouse.CheckText(query); err != nil {
		return nil, err
	}
	var tree []byte
	err := e.withReader(ctx, func(s session) error {
		const parse = "select cast(json_serialize_sql(cast($1 as text), skip_null := true, skip_empty := true) as text)"
		return control.Select(s, parse, query).Into(ctx, &tree)
	})
	if err != nil {
		return nil, blame(err)
	}
	var parsed struct {
		ErrorType    string `json:"error_type"`
		ErrorMessage string `json:"error_message"`
		Statements   []any  `json:"statements"`
	}
	if err := json.Unmarshal(tree, &parsed); err != nil {
		return nil, warehouse.NewSQLError("the query cannot be checked: "+err.Error(), false)
	}
	if parsed.ErrorType == "parser" {
		return nil, blame(&duckdb.Error{Msg: "Parser Error: " + parsed.ErrorMessage})
	}
	if len(parsed.Statements) != 1 {
		return nil, warehouse.ErrNotOneSelect
	}
	var found inspection
	if err := found.walk(parsed.Statements[0], nil); err != nil {
		return nil, err
	}
	return warehouse.Distinct(found.relations), nil
}

// object is a part of DuckDB's syntax tree. The walk visits every member, known or not, so nothing can hide in one.
type object map[string]any

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) child(key string) object { return asObject(o[key]) }

func (o object) list(key string) []any {
	list, _ := o[key].([]any)
	return list
}

func asObject(value any) object {
	members, _ := value.(map[string]any)
	return members
}

// fold lowers ASCII letters only, as DuckDB does.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

type inspection struct{ relations []warehouse.Relation }

// walk checks a part of the tree. The scope has the names of the common table expressions that are visible there.
func (in *inspection) walk(part any, scope []string) error {
	switch part := part.(type) {
	case []any:
		for _, element := range part {
			if err := in.walk(element, scope); err != nil {
				return err
			}
		}
	case map[string]any:
		return in.walkObject(part, scope)
	}
	return nil
}

func (in *inspection) walkObject(o object, scope []string) error {
	if err := permit(o); err != nil {
		return err
	}
	// Each common table expression sees only those before it.
	for _, entry := range o.child("cte_map").list("map") {
		if err := in.walk(entry, scope); err != nil {
			return err
		}
		scope = append(slices.Clip(scope), fold(asObject(entry).text("key")))
	}
	if o.text("type") == "BASE_TABLE" {
		in.addRelation(o.child("qualified_name").list("path"), scope)
	}
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if key == "cte_map" {
			continue
		}
		visible := scope
		if key == "right" && o.text("type") == "RECURSIVE_CTE_NODE" {
			visible = append(slices.Clip(scope), fold(o.text("cte_name")))
		}
		if err := in.walk(o[key], visible); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspection) addRelation(path []any, scope []string) {
	var name string
	var qualifiers []string
	for i, part := range path {
		if i > 0 {
			qualifiers = append(qualifiers, name)
		}
		text, _ := part.(string)
		name = fold(text)
	}
	if len(qualifiers) == 0 && slices.Contains(scope, name) {
		return
	}
	for _, implied := range []string{"warehouse", "main"} {
		if len(qualifiers) > 0 && qualifiers[0] == implied {
			qualifiers = qualifiers[1:]
		}
	}
	in.relations = append(in.relations, warehouse.Relation{Schema: strings.Join(qualifiers, "."), Name: name})
}
