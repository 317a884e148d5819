package duckdb

import (
	"slices"
	"strings"

	"freshet/internal/warehouse"
)

// harmlessParts are the types of the parts of a query, other than expressions, that need no closer look. Whatever a
// later DuckDB adds is refused until it is listed here.
var harmlessParts = strings.Fields(`
	SELECT_NODE SET_OPERATION_NODE RECURSIVE_CTE_NODE
	BASE_TABLE SUBQUERY JOIN EXPRESSION_LIST EMPTY PIVOT
	ORDER_MODIFIER DISTINCT_MODIFIER LIMIT_MODIFIER LIMIT_PERCENT_MODIFIER ORDER_DEFAULT ASCENDING DESCENDING`)

var harmlessTableFunctions = strings.Fields("generate_series json_each json_tree range repeat repeat_row unnest")

// Scalar functions are too many to allow by list. These reveal or change settings, the catalog, sequences or the
// engine's inner state. A test fails if a new DuckDB brings others that might.
var (
	refusedFunctions = strings.Fields(`
		col_description current_connection_id current_query current_query_id current_schemas current_setting
		current_transaction_id currval format_pg_type format_type get_block_size getvariable in_search_path index_key
		nextval obj_description parse_duckdb_log_message setseed setval shobj_description sleep_ms stats txid_current
		vector_type write_log json_deserialize_sql combine finalize to_aggregate_state`)
	refusedPrefixes = strings.Fields("pg_ duckdb_ has_ inet_client_ inet_server_ json_serialize_ __internal")
)

func refusesFunction(name string) bool {
	return slices.Contains(refusedFunctions, name) ||
		slices.ContainsFunc(refusedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// permit judges one part of the syntax tree, without its children.
func permit(o object) error {
	if name := fold(o.text("function_name")); refusesFunction(name) {
		return warehouse.Refuse("the function " + name)
	}
	if o["at_clause"] != nil {
		return warehouse.Refuse("AT")
	}
	switch kind := o.text("type"); {
	case kind == "", o["class"] != nil, slices.Contains(harmlessParts, kind), strings.HasSuffix(kind, "_TYPE_INFO"):
		return nil
	case kind == "TABLE_FUNCTION":
		if name := fold(o.child("function").text("function_name")); !slices.Contains(harmlessTableFunctions, name) {
			return warehouse.Refuse("the table function " + name)
		}
		return nil
	case kind == "SHOW_REF":
		show := o.text("show_type")
		if o["query"] == nil || o["table_name"] != nil || show != "DESCRIBE" && show != "SUMMARY" {
			return warehouse.Refuse("SHOW")
		}
		return nil
	case strings.HasSuffix(kind, "_NODE"):
		return warehouse.ErrNotOneSelect
	default:
		return warehouse.Refuse(strings.ReplaceAll(kind, "_", " "))
	}
}
