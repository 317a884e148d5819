package postgres

import "strings"

// judgeNames takes the identifiers of a query's relations, functions and types, and harmlessFunctions. It lists the
// relations, and the functions and types that are refused.
//
// A function is harmless if it is built in and is immutable, is on the list, or is a stable operator or cast, as those
// on dates and times are. The types whose names start with reg look things up in the catalog. The type of a table's
// rows shows its columns, so it counts as the table.
const judgeNames = `
	with types as (
		select t.* from pg_type t
		where t.oid = any($3::oid[]) or t.oid in (select typelem from pg_type where oid = any($3::oid[]))
	)
	select 'relation', case when n.nspname = current_schema then '' else n.nspname::text end, c.relname::text
	from pg_class c join pg_namespace n on n.oid = c.relnamespace
	where c.oid = any($1::oid[] || array(select typrelid from types)) and c.oid <> 'pg_temp.inspected'::regclass
	union all
	select 'function', '', p.proname::text
	from pg_proc p
	where p.oid = any($2::oid[]) and not (
		p.pronamespace = 'pg_catalog'::regnamespace and (
			p.proname = any($4::name[])
			or p.provolatile = 'i' and p.proname !~ '^(pg_|satisfies_)'
			or p.provolatile = 's' and (
				p.oid in (select oprcode::oid from pg_operator) or p.oid in (select castfunc from pg_cast))))
	union all
	select 'type', '', typname::text
	from types
	where typnamespace = 'pg_catalog'::regnamespace and typname ~ '^(reg|aclitem)'`

// harmlessFunctions are not immutable only because they depend on the clock, on chance, on the time zone or on how
// some type is written as text.
var harmlessFunctions = strings.Fields(`
	now transaction_timestamp statement_timestamp clock_timestamp age date date_add date_subtract date_bin date_part
	date_trunc extract overlaps make_timestamptz time timetz timestamp timestamptz timezone
	to_char to_date to_number to_timestamp generate_series
	array_to_string concat concat_ws convert convert_from convert_to format length quote_literal quote_nullable
	array_to_json row_to_json to_json to_jsonb json_agg jsonb_agg json_object_agg jsonb_object_agg
	json_build_array json_build_object jsonb_build_array jsonb_build_object
	json_to_record json_to_recordset jsonb_to_record jsonb_to_recordset
	random random_normal gen_random_uuid uuidv4 uuidv7 current_database current_schema version`)
