-- The catalogue of PostgreSQL 15, as far as tools read it. It is all made from the four tables of contents.go.
-- What most queries read is a table, since DuckDB would plan a view again for each of them.

create table _schemas (_oid, _name) as
values (11::bigint, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema'), (16001, 'changes'), (16002, 'history');

-- Functions. A query's call of one is renamed to the same with an underscore, which keeps DuckDB's own out of reach.

create macro _quote_ident(x) as
case when regexp_full_match(x, '[a-z_][a-z0-9_]*')
    and not list_contains((select list(keyword_name) from duckdb_keywords() where keyword_category <> 'unreserved'), x) then x
else '"' || replace(x, '"', '""') || '"' end;
create macro _quote_literal(x) as '''' || replace(x::text, '''', '''''') || '''';
create macro _parse_ident(x) as list_transform(regexp_extract_all(x, '"(?:[^"]|"")*"|[^."\s]+'),
    lambda part: case when part[1] = '"' then replace(part[2:-2], '""', '"') else lower(part) end);
create macro _array_lower(x, dimension) as case when len(x) > 0 then 1 end;
create macro _array_upper(x, dimension) as nullif(len(x), 0);
create macro _array_remove(x, unwanted) as list_filter(x, lambda element: element is distinct from unwanted);
create macro __pg_expandarray(list) as unnest(list_transform(list, lambda element, place: {'x': element, 'n': place}));
create macro _current_schemas(implicit) as case when implicit then ['pg_catalog', 'public'] else ['public'] end;

create table _classes (_oid, _schema, _name) as
select _oid, _schema, _name from _relations
union all select _oid + 1, _schema, _name || '_pkey' from _relations where _key is not null
union all values (1247, 'pg_catalog', 'pg_type'), (1255, 'pg_catalog', 'pg_proc'), (1259, 'pg_catalog', 'pg_class'),
    (2606, 'pg_catalog', 'pg_constraint'), (2615, 'pg_catalog', 'pg_namespace'), (1249, 'pg_catalog', 'pg_attribute'),
    (1262, 'pg_catalog', 'pg_database'), (2618, 'pg_catalog', 'pg_rewrite'), (3079, 'pg_catalog', 'pg_extension');

-- Each way to name a relation, so that finding one is a join.
create table _spellings (_oid, _spelling) as
select _oid, [_schema, _name] from _classes
union all select _oid, [_name] from _classes where _schema in ('public', 'pg_catalog')
union all select _oid, [_oid::text] from _classes;

create macro _to_regclass(x) as (select min(_oid) from _spellings where _spelling = _parse_ident(x::text));
create macro _regclass(x) as
coalesce(_to_regclass(x), case when x is not null then error('relation "' || x::text || '" does not exist') end);
create macro _regclass_name(x) as
(select if(_schema in ('public', 'pg_catalog'), '', _schema || '.') || _quote_ident(_name) from _classes where _oid = x);
create macro _regnamespace(x) as (select _oid from _schemas where x::text in (_name, _oid::text));
create macro _regnamespace_name(x) as (select _name from _schemas where _oid = x);
create macro _to_regtype(x) as (select _oid from _types where x::text in (_name, _sql_name, _oid::text));
create macro _regtype(x) as _to_regtype(x);
create macro _regtype_name(x) as (select _sql_name from _types where _oid = x);
create macro _regproc(x) as replace(x::text, 'pg_catalog.', '');
create macro _regproc_name(x) as x::text;

create macro _format_type(type, modifier) as _regtype_name(type) ||
case when type = 1700 and modifier > 0 then '(' || ((modifier - 4) >> 16) || ',' || ((modifier - 4) & 65535) || ')' else '' end;
create macro _pg_table_is_visible(x) as x in (select _oid from _classes where _schema in ('public', 'pg_catalog'));
create macro _pg_type_is_visible(x) as true;
create macro _pg_function_is_visible(x) as true;
create macro _pg_relation_is_publishable(x) as false;
create macro _pg_get_userbyid(x) as 'freshet';
create macro _pg_encoding_to_char(x) as 'UTF8';
create macro _pg_my_temp_schema() as 0;
create macro _obj_description(x, catalog := null) as (select _description from _relations where _oid = x);
create macro _shobj_description(x, catalog) as null::text;
create macro _col_description(x, number) as null::text;
create macro _pg_get_expr(x, relation, pretty := null) as null::text;
create macro _pg_get_ruledef(x, pretty := null) as null::text;
create macro _pg_get_triggerdef(x, pretty := null) as null::text;
create macro _pg_get_partkeydef(x) as null::text;
create macro _pg_get_serial_sequence(relation, name) as null::text;
create macro _pg_get_statisticsobjdef_columns(x) as null::text;
create macro _pg_get_function_result(x) as null::text;
create macro _pg_get_function_arguments(x) as null::text;
create macro _pg_tablespace_location(x) as '';
create macro _pg_table_size(x) as null::bigint;
create macro _pg_relation_size(x) as null::bigint;
create macro _pg_total_relation_size(x) as null::bigint;
create macro _pg_database_size(x) as null::bigint;
create macro _pg_size_pretty(x) as x::text || ' bytes';
-- A view's SQL can name what the token may not read, and can hold secrets.
create macro _pg_get_viewdef(x, pretty := null) as ' -- in the project file';

create table _keys (_oid, _relation, _names) as
select r._oid + 1, r._oid, list(_quote_ident(c._name) order by list_position(r._key, c._number))
from _relations r join _columns c on c._relation = r._oid where list_contains(r._key, c._number) group by r._oid;
create macro _pg_get_constraintdef(x, pretty := null) as
(select 'PRIMARY KEY (' || array_to_string(_names, ', ') || ')' from _keys where _oid = x);
create macro _pg_get_indexdef(x, place := 0, pretty := null) as
case when place > 0 then (select _names from _keys where _oid = x)[place]
else (select 'CREATE UNIQUE INDEX ON ' || _regclass_name(_relation) || ' USING btree (' || array_to_string(_names, ', ') || ')'
    from _keys where _oid = x) end;

-- Whatever the catalogue has may be read, and nothing else may be done.
create macro _allows(privileges) as regexp_matches(privileges, '(select|usage|connect)\s*(,|$)', 'i');
create macro _has_table_privilege(x, what) as _allows(what) and _to_regclass(x) is not null,
    (who, x, what) as _allows(what) and _to_regclass(x) is not null;
create macro _has_any_column_privilege(x, what) as _has_table_privilege(x, what), (who, x, what) as _has_table_privilege(x, what);
create macro _has_column_privilege(x, name, what) as _has_table_privilege(x, what), (who, x, name, what) as _has_table_privilege(x, what);
create macro _has_schema_privilege(x, what) as _allows(what), (who, x, what) as _allows(what);
create macro _has_database_privilege(x, what) as _allows(what), (who, x, what) as _allows(what);
create macro _pg_has_role(x, what) as false, (who, x, what) as false;

-- pg_catalog

create view pg_namespace as select _oid as oid, _name as nspname, 10::bigint as nspowner, null::text[] as nspacl from _schemas;

create table pg_class as
select c._oid as oid, c._name as relname, s._oid as relnamespace, coalesce(r._kind, 'i') as relkind, 10::bigint as relowner,
    case when r._kind is null then 403 else 0 end::bigint as relam, r._key is not null as relhasindex,
    (select count(*) from _columns where _relation = c._oid)::smallint as relnatts, -1::real as reltuples, 0 as relpages,
    0::bigint as reltype, 0::bigint as reloftype, 0::bigint as reltablespace, 0::bigint as reltoastrelid, 0::smallint as relchecks,
    false as relhasrules, false as relhastriggers, false as relhassubclass, false as relrowsecurity, false as relforcerowsecurity,
    false as relispartition, false as relisshared, true as relispopulated, 'p' as relpersistence, 'd' as relreplident,
    null::text[] as relacl, null::text[] as reloptions, null::text as relpartbound
from _classes c join _schemas s on s._name = c._schema left join _relations r on r._oid = c._oid
where c._schema <> 'pg_catalog';

create table pg_attribute as
select c._relation as attrelid, c._name as attname, c._type as atttypid, c._number as attnum, c._modifier as atttypmod,
    t._length as attlen, coalesce(list_contains(r._key, c._number), false) as attnotnull, 0 as attndims, false as atthasdef,
    false as attisdropped, true as attislocal, 0 as attinhcount, '' as attidentity, '' as attgenerated, 'p' as attstorage,
    '' as attcompression, -1 as attstattarget, 0::bigint as attcollation, null::text[] as attacl, null::text[] as attoptions,
    null::text[] as attfdwoptions
from (
    from _columns
    union all select _relation + 1, list_position(_key, _number)::smallint, c._name, _type, _modifier
    from _columns c join _relations on _oid = _relation where list_contains(_key, _number)
) c left join _relations r on r._oid = c._relation join _types t on t._oid = c._type;

create table pg_type as
select *, 11::bigint as typnamespace, 10::bigint as typowner, 'b' as typtype, ',' as typdelim, 0::bigint as typrelid,
    0::bigint as typbasetype, -1 as typtypmod, false as typnotnull, true as typisdefined, 0 as typndims, 0::bigint as typcollation,
    null::text as typdefault, null::text[] as typacl
from (
    select _oid as oid, _name as typname, _length as typlen, _category as typcategory, 0::bigint as typelem, _array as typarray,
        _name || 'in' as typinput, _name || 'recv' as typreceive from _types
    union all select _array, '_' || _name, -1::smallint, 'A', _oid, 0, 'array_in', 'array_recv' from _types);

create view pg_index as
select _oid + 1 as indexrelid, _oid as indrelid, _key as indkey, len(_key)::smallint as indnatts, len(_key)::smallint as indnkeyatts,
    true as indisprimary, true as indisunique, true as indisvalid, true as indisready, true as indimmediate, false as indisclustered,
    false as indisreplident, false as indisexclusion, false as indnullsnotdistinct,
    list_transform(_key, lambda k: 0::smallint) as indoption, null::text as indpred, null::text as indexprs
from _relations where _key is not null;

create view pg_constraint as
select r._oid + 1 as oid, r._name || '_pkey' as conname, s._oid as connamespace, 'p' as contype, r._oid as conrelid,
    r._oid + 1 as conindid, r._key as conkey, false as condeferrable, false as condeferred, true as convalidated,
    0::bigint as contypid, 0::bigint as conparentid, 0::bigint as confrelid, null::smallint[] as confkey, ' ' as confupdtype,
    ' ' as confdeltype, ' ' as confmatchtype, null::text as conbin
from _relations r join _schemas s on s._name = r._schema where r._key is not null;

create view pg_description as
select _oid as objoid, 1259::bigint as classoid, 0 as objsubid, _description as description from _relations where _description is not null;

create view pg_database as
select 16000::bigint as oid, _database as datname, 10::bigint as datdba, 6 as encoding, 'C' as datcollate, 'C' as datctype,
    'c' as datlocprovider, null::text as daticulocale, null::text[] as datacl, true as datallowconn, false as datistemplate,
    -1 as datconnlimit, 1663::bigint as dattablespace
from _session;

create view pg_roles as
select *, false as rolsuper, true as rolinherit, false as rolcreaterole, false as rolcreatedb, oid <> 10 as rolcanlogin,
    false as rolreplication, false as rolbypassrls, -1 as rolconnlimit, null::timestamptz as rolvaliduntil
from (select 10::bigint as oid, 'freshet' as rolname union all select 16003, _user from _session where _user <> 'freshet');
create view pg_user as select rolname as usename, oid as usesysid, false as usecreatedb, false as usesuper from pg_roles where rolcanlogin;

create view pg_get_keywords as select keyword_name as word from duckdb_keywords();
create view pg_am as select 403::bigint as oid, 'btree' as amname, 'i' as amtype;
create view pg_tablespace as select 1663::bigint as oid, 'pg_default' as spcname, 10::bigint as spcowner;
create view pg_tables as
select _schema as schemaname, _name as tablename, 'freshet' as tableowner, null::text as tablespace, _key is not null as hasindexes
from _relations where _kind = 'r';
create view pg_views as
select _schema as schemaname, _name as viewname, 'freshet' as viewowner, null::text as definition from _relations where _kind = 'v';
create view pg_stat_user_tables as
select _oid as relid, _schema as schemaname, _name as relname, null::bigint as n_live_tup from _relations where _kind = 'r';

-- Freshet has none of these.
create table pg_attrdef (oid bigint, adrelid bigint, adnum smallint, adbin text);
create table pg_auth_members (roleid bigint, member bigint, grantor bigint, admin_option boolean);
create table pg_collation (oid bigint, collname text, collnamespace bigint);
create table pg_depend (classid bigint, objid bigint, objsubid integer, refclassid bigint, refobjid bigint, refobjsubid integer, deptype text);
create table pg_enum (oid bigint, enumtypid bigint, enumsortorder real, enumlabel text);
create table pg_extension (oid bigint, extname text, extnamespace bigint, extversion text);
create table pg_inherits (inhrelid bigint, inhparent bigint, inhseqno integer, inhdetachpending boolean);
create table pg_matviews (schemaname text, matviewname text, matviewowner text, definition text);
create table pg_policy (oid bigint, polname text, polrelid bigint, polcmd text, polpermissive boolean, polroles bigint[], polqual text, polwithcheck text);
create table pg_proc (oid bigint, proname text, pronamespace bigint, proowner bigint, prokind text, prorettype bigint, proargtypes bigint[]);
create table pg_publication (oid bigint, pubname text, puballtables boolean);
create table pg_publication_namespace (oid bigint, pnpubid bigint, pnnspid bigint);
create table pg_publication_rel (oid bigint, prpubid bigint, prrelid bigint, prqual text, prattrs smallint[]);
create table pg_range (rngtypid bigint, rngsubtype bigint, rngmultitypid bigint);
create table pg_rewrite (oid bigint, rulename text, ev_class bigint, ev_enabled text);
create table pg_sequence (seqrelid bigint, seqtypid bigint, seqstart bigint, seqincrement bigint, seqmax bigint, seqmin bigint, seqcache bigint, seqcycle boolean);
create table pg_statistic_ext (oid bigint, stxrelid bigint, stxname text, stxnamespace bigint, stxstattarget integer, stxkind text[]);
create table pg_trigger (oid bigint, tgrelid bigint, tgname text, tgenabled text, tgisinternal boolean);

-- information_schema, under a name that DuckDB does not have.
create schema _information;

create view _information.schemata as select _database as catalog_name, _name as schema_name, 'freshet' as schema_owner from _schemas, _session;

create view _information.tables as
select _database as table_catalog, _schema as table_schema, _name as table_name, if(_kind = 'v', 'VIEW', 'BASE TABLE') as table_type,
    'NO' as is_insertable_into, 'NO' as is_typed
from _relations, _session;

create view _information.views as
select table_catalog, table_schema, table_name, null::text as view_definition, 'NO' as is_updatable
from _information.tables where table_type = 'VIEW';

create view _information.columns as
select _database as table_catalog, r._schema as table_schema, r._name as table_name, attname as column_name,
    attnum::integer as ordinal_position, null::text as column_default, if(attnotnull, 'NO', 'YES') as is_nullable,
    t._sql_name as data_type, null::integer as character_maximum_length, null::integer as character_octet_length,
    case when atttypmod > 0 then (atttypmod - 4) >> 16 when t._name like 'int_' then attlen * 8
        when t._name = 'float8' then 53 when t._name = 'float4' then 24 end as numeric_precision,
    case when t._name = 'numeric' then 10 when t._category = 'N' then 2 end as numeric_precision_radix,
    case when atttypmod > 0 then (atttypmod - 4) & 65535 when t._name like 'int_' then 0 end as numeric_scale,
    case when t._name = 'date' then 0 when t._category in ('D', 'T') then 6 end as datetime_precision,
    null::text as collation_name, null::text as domain_name, _database as udt_catalog, 'pg_catalog' as udt_schema, t._name as udt_name,
    'NO' as is_identity, null::text as identity_generation, 'NEVER' as is_generated, null::text as generation_expression,
    'NO' as is_updatable
from main.pg_attribute join _relations r on r._oid = attrelid join _types t on t._oid = atttypid, _session;

create view _information.table_constraints as
select _database as constraint_catalog, _schema as constraint_schema, _name || '_pkey' as constraint_name,
    _database as table_catalog, _schema as table_schema, _name as table_name, 'PRIMARY KEY' as constraint_type,
    'NO' as is_deferrable, 'NO' as initially_deferred
from _relations, _session where _key is not null;

create view _information.key_column_usage as
select _database as constraint_catalog, _schema as constraint_schema, r._name || '_pkey' as constraint_name,
    _database as table_catalog, _schema as table_schema, r._name as table_name, c._name as column_name,
    list_position(_key, _number) as ordinal_position, null::integer as position_in_unique_constraint
from _relations r join _columns c on c._relation = r._oid, _session where list_contains(_key, _number);

create view _information.constraint_column_usage as
select * exclude (ordinal_position, position_in_unique_constraint) from _information.key_column_usage;

create view _information.table_privileges as
select 'freshet' as grantor, _user as grantee, table_catalog, table_schema, table_name, 'SELECT' as privilege_type, 'NO' as is_grantable
from _information.tables, _session;

create view _information.character_sets as select 'UTF8' as character_set_name;

create table _information.referential_constraints (constraint_catalog text, constraint_schema text, constraint_name text,
    unique_constraint_catalog text, unique_constraint_schema text, unique_constraint_name text, update_rule text, delete_rule text);
create table _information.routines (routine_catalog text, routine_schema text, routine_name text, routine_type text, specific_name text, data_type text);
