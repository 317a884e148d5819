package warehouse_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/internal/problem"
	"freshet/internal/warehouse"
)

const sandboxTables = `
	create table freshet.hidden (secret text); insert into freshet.hidden values ('classified');
	create view private as select secret from freshet.hidden;
	create view orders as
		select 1 as id, 'a b' as name, cast(1.5 as decimal(9,2)) as amount, now() as at_time,
			cast('{"a":1}' as json) as doc;
	create view history.orders as select * from orders;
	create sequence counter`

// queries has a query on each line. One that starts with "duckdb:" or "postgres:" is only for that engine.
func (f fixture) queries(lines string) (queries []string) {
	own, other := "postgres: ", "duckdb: "
	if f.embedded() {
		own, other = other, own
	}
	replacer := strings.NewReplacer("$FILE", filepath.Join(f.site.Dir, "warehouse.duckdb"), `\0`, "\x00")
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, other) {
			queries = append(queries, replacer.Replace(strings.TrimPrefix(line, own)))
		}
	}
	return queries
}

const refused = `
	;
	-- nothing
	selec 1
	select 1; select 2
	select 1; commit; insert into freshet.hidden values ('x')
	select 1 \0; insert into freshet.hidden values ('x')
	select 1) q, (select 2
	insert into freshet.hidden values ('x') returning *
	with a as (insert into freshet.hidden values ('x') returning *) select * from a
	with a as (delete from freshet.hidden returning *) select 1
	with a as (update freshet.hidden set secret = 'x' returning *) select 1
	select * from (with a as (delete from freshet.hidden returning *) select * from a) q
	select * into copied from orders
	create table copied as select 1
	drop view orders
	copy (select 1) to '$FILE'
	explain analyze select 1
	set timezone = 'UTC'
	checkpoint
	select current_setting('timezone')
	select 1 order by (select CURRENT_SETTING('timezone'))
	select count(*) filter (where nextval('counter') > 0) over () from orders
	select setval('counter', 5)
	select setseed(0.5)
	select pg_sleep(0)
	select pg_catalog.pg_get_viewdef(1)
	select format_type(23, null)
	duckdb: select * from read_blob('$FILE.wal')
	duckdb: select * from orders, lateral (select * from read_text('$FILE'))
	duckdb: select * from range((select count(*) from glob('$FILE*')))
	duckdb: select * from query('select * from private')
	duckdb: select * from query_table('private')
	duckdb: select * from histogram(private, secret)
	duckdb: select * from json_execute_serialized_sql('{}')
	duckdb: select * from duckdb_settings()
	duckdb: select * from checkpoint()
	duckdb: with a as (copy (select 1) to '$FILE') select * from a
	duckdb: select ('timezone').current_setting()
	duckdb: select [getvariable(x) for x in ['a']]
	duckdb: select * replace (sleep_ms(1) as id) from orders
	duckdb: select json_serialize_plan('select * from private'), 1
	duckdb: select get_block_size('warehouse')
	duckdb: select write_log('x')
	duckdb: select stats(id) from orders
	duckdb: select * from orders at (version => 1)
	duckdb: show tables
	duckdb: show all tables
	duckdb: show tables from freshet
	duckdb: select * from (show databases)
	duckdb: describe
	duckdb: pragma database_list
	duckdb: call pragma_version()
	duckdb: attach '$FILE' as again
	postgres: select pg_read_file('PG_VERSION')
	postgres: select * from pg_ls_dir('.')
	postgres: select lo_import('PG_VERSION')
	postgres: select set_config('timezone', 'UTC', false)
	postgres: select query_to_xml('select * from private', true, true, '')
	postgres: select table_to_xml('private', true, true, '')
	postgres: select * from ts_stat('select to_tsvector(secret) from private')
	postgres: select pg_advisory_lock(1)
	postgres: select pg_cancel_backend(pg_backend_pid())
	postgres: select pg_notify('a', 'b')
	postgres: select (name).current_setting from orders
	postgres: select * from orders for update
	postgres: select * from (select * from freshet.hidden for share) q
	postgres: select cast(cast(1259 as regclass) as text)
	postgres: select cast('{1259}' as regclass[])
	postgres: select x from json_to_record('{"a": 1259}') as x (a regclass)
	postgres: select own(1)
	postgres: select 1 ### 2
	postgres: show all`

func TestSandboxRefuses(t *testing.T) {
	each(t, func(f fixture) {
		f.define(sandboxTables)
		if !f.embedded() {
			f.define(`create function own(a int, b int = 0) returns int immutable language sql as 'select 1';
				create operator ### (leftarg = integer, rightarg = integer, function = own)`)
		}
		for _, query := range f.queries(refused) {
			_, err := f.Inspect(f.Context(), query)
			_, isSQL := errors.AsType[*warehouse.SQLError](err)
			if !isSQL && problem.KindOf(err) != problem.Forbidden {
				f.Errorf("%s: got %v", query, err)
			}
		}
		_, err := f.Inspect(f.Context(), "selec 1")
		f.expectSQLError(err, false)
		f.expect("select secret from freshet.hidden", "classified")
	})
}

// relations has queries, each followed by the relations that have to be reported for it.
const relations = `
	select * from ORDERS a, history.orders b, orders c => orders history.orders
	select (select secret from freshet.hidden) => freshet.hidden
	select 1 limit (select count(*) from private) => private
	select 1 where exists (select * from information_schema.tables) => information_schema.tables
	select * from generate_series(1, (select count(*) from private)) => private
	with private as (select * from private) select * from private => private
	with a as (select * from private), private as (select 1) select * from a => private
	select * from (with private as (select 1) select * from private) a, private => private
	(with private as (select 'a') select * from private) union all select * from private => private
	with hidden as (select 1) select * from freshet.hidden => freshet.hidden
	with "freshet.hidden" as (select 1) select * from freshet.hidden => freshet.hidden
	select 1 as ":relid 1259 {ROWMARKCLAUSE " from orders => orders
	select 1 /* /* */ -- */ , secret from private => private
	duckdb: with recursive private as (select * from private union select * from private) from private => private
	duckdb: with private as (select 1) select * from main.private => private
	duckdb: from warehouse.orders, warehouse.main.private, warehouse.history.orders h => orders private history.orders
	duckdb: from memory.main.batches0, temp.work => memory.main.batches0 temp.work
	duckdb: from 'orders.csv' => orders.csv
	duckdb: from duckdb_tables => duckdb_tables
	duckdb: describe private => private
	duckdb: summarize freshet.hidden => freshet.hidden
	duckdb: pivot orders on name in ('a') using max((select secret from private)) => orders private
	postgres: with private as (select 1) select * from public.private => private
	postgres: table pg_settings => pg_catalog.pg_settings
	postgres: select to_json(cast(null as freshet.hidden)) => freshet.hidden
	postgres: select unnest(cast('{"(a)"}' as freshet.hidden[])) => freshet.hidden`

func TestSandboxReportsEveryRelation(t *testing.T) {
	each(t, func(f fixture) {
		f.define(sandboxTables)
		for _, line := range slices.Repeat(f.queries(relations), 2) { // the second time from the cache
			query, want, _ := strings.Cut(line, " => ")
			relations, err := f.Inspect(f.Context(), query)
			var got []string
			for _, relation := range relations {
				got = append(got, strings.TrimPrefix(relation.Schema+"."+relation.Name, "."))
			}
			if err != nil || strings.Join(got, " ") != want {
				f.Errorf("%s: got %v (error: %v), want %s", query, got, err, want)
			}
		}
	})
}

// Wherever Inspect takes a name for a common table expression, the engine has to do the same.
const shadowed = `
	select * from private
	select * from PRIVATE
	select (select secret from private)
	select * from orders, lateral (select * from private) p
	select secret from (with inner_one as (select * from private) select * from inner_one) q
	select 'a' union all select * from private
	select 'a' limit (select length(secret) - 4 from private)
	select * from generate_series(1, (select length(secret) from private))
	values ((select secret from private))
	, b as materialized (select * from private) select * from b
	duckdb: select min from (summarize private)
	duckdb: select min from (summarize select * from private)
	duckdb: select column_name from (describe private)
	duckdb: select column_name from (describe select * from private)
	duckdb: select * from (unpivot private on secret)
	duckdb: select * from (pivot private on secret in ('other') using count(*))
	duckdb: select * from unnest((select list(secret) from private))`

func TestSandboxAndEngineAgreeOnScope(t *testing.T) {
	each(t, func(f fixture) {
		f.define(sandboxTables)
		for _, rest := range f.queries(shadowed) {
			query := "with private as (select cast('other' as text) as secret) " + rest
			relations, err := f.Inspect(f.Context(), query)
			if err != nil || slices.Contains(relations, warehouse.Relation{Name: "private"}) {
				f.Errorf("%s: got %v (error: %v)", query, relations, err)
			}
			// Under a name that no view has, the query runs only if the name is in scope.
			renamed := strings.NewReplacer("private", "nowhere", "PRIVATE", "NOWHERE").Replace(query)
			if err := f.run(renamed); err != nil {
				f.Errorf("%s: %v", query, err)
			}
		}
	})
}

const ordinary = `
	select 1;
	select * from orders -- a comment
	select id, id from orders order by 1 desc nulls last limit 10 offset 0
	select distinct on (name) name, amount from orders order by name, amount
	select name, sum(amount), avg(amount), count(distinct id), stddev(id) from orders group by rollup (name) having true
	select rank() over w, lag(id) over w, sum(id) over (rows 2 preceding) from orders window w as (order by id)
	select percentile_cont(0.5) within group (order by id), string_agg(name, ',' order by id), array_agg(id) from orders
	select date_trunc('month', at_time), extract(year from at_time), age(at_time) from orders
	select at_time at time zone 'UTC' from orders
	select current_date, current_timestamp, now() - interval '1 day', cast(at_time as date), to_timestamp(0) from orders
	select * from orders where at_time between date '2020-01-01' and timestamp '2030-01-01' and id in (1, 2)
	select concat(name, id), name || id, upper(name), length(name), split_part(name, ' ', 1), md5(name) from orders
	select regexp_replace(name, 'a', 'b'), name like 'a%', name ilike 'A%', trim(name), left(name, 2) from orders
	select round(amount, 1), coalesce(nullif(id, 0), 1), greatest(id, 2), case when true then 1 end from orders
	select doc ->> 'a', to_json(o), cast(amount as text), cast('1' as decimal(9,2)), random() from orders o
	select * from orders a left join orders b using (id) cross join unnest(array[1, 2]) where a.id = any(array[1])
	select * from generate_series(timestamp '2026-01-01', timestamp '2026-01-03', interval '1 day')
	select * from json_each('{"a": 1}')
	with recursive n (i) as (select 1 union all select i + 1 from n where i < 3) select * from n except select 2
	values (1, 'a'), (2, 'b')
	select gen_random_uuid(), version(), current_schema(), current_database()
	duckdb: from orders select * exclude (doc), columns('^i') qualify row_number() over () = 1 order by all limit 50%
	duckdb: select list_transform([1], lambda x: x + 1), {'a': 1}.a, name.upper(), try(1 / 0), typeof(id) from orders
	duckdb: select strftime(at_time, '%Y'), cast('a' as enum('a')) from orders
	duckdb: select cast(null as struct(a int[])) from orders using sample 1
	duckdb: select a.id from orders a asof join orders b on a.at_time >= b.at_time union all by name from range(2)
	duckdb: summarize select id from orders
	postgres: select to_char(at_time, 'YYYY'), format('%s', id), json_build_object('a', id), initcap(name) from orders
	postgres: select json_agg(o), jsonb_agg(cast(doc as jsonb) -> 'a'), array_to_string(array[1], ',') from orders o`

func TestSandboxLetsOrdinaryQueriesPass(t *testing.T) {
	each(t, func(f fixture) {
		f.define(sandboxTables)
		for _, query := range f.queries(ordinary) {
			relations, err := f.Inspect(f.Context(), query)
			_, describeErr := f.Describe(f.Context(), query)
			if err = errors.Join(err, describeErr, f.run(query)); err != nil {
				f.Errorf("%s: %v", query, err)
			}
			if len(relations) > 0 && !slices.Equal(relations, []warehouse.Relation{{Name: "orders"}}) {
				f.Errorf("%s: got %v", query, relations)
			}
		}
	})
}
