{{/* None of these locks a table, so none waits for the database's users. */}}

{{define "relations"}}
select c.oid, n.nspname, c.relname, c.relkind::text, c.relispartition,
    c.oid in (select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'e')
from pg_class c
join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'v', 'm', 'f') and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
order by c.oid
{{end}}

{{/* shapes: see the type shape. $1 is the tables, and $2 the publications. */}}
{{define "shapes"}}
with recursive domains (oid, base, modifier) as (
    select oid, typbasetype, typtypmod from pg_type where typtype = 'd'
    union all
    select d.oid, t.typbasetype, greatest(d.modifier, t.typtypmod) from domains d join pg_type t on t.oid = d.base and t.typtype = 'd'
), bases as (
    select * from domains where base not in (select oid from domains)
), {{template "tree"}},
leaves as (
    select t.root, json_object_agg(c.oid, json_build_object(
        'file', c.relfilenode::bigint, 'identity', c.relreplident, 'logged', c.relkind = 'r' and c.relpersistence = 'p',
        'toasts', c.reltoastrelid <> 0, 'attached', t.attached, 'links', t.links
    )) as leaves
    from tree t join pg_class c on c.oid = t.oid and c.relkind <> 'p'
    group by t.root
), filled as (
    select distinct t.root, a.attname from tree t join pg_attribute a on a.attrelid = t.oid and a.atthasmissing
), columns as (
    select a.attrelid, json_agg(json_build_object(
        'number', a.attnum, 'name', a.attname, 'native', format_type(a.atttypid, a.atttypmod), 'declared', a.atttypid::bigint,
        'base', y.oid::bigint, 'modifier', coalesce(b.modifier, a.atttypmod), 'varying', a.attlen = -1,
        'generated', a.attgenerated <> '', 'version', a.xmin::text, 'filled', f.root is not null,
        'labels', case when y.typcategory in ('E', 'A') then
            (select json_object_agg(e.oid, e.enumlabel) from pg_enum e where e.enumtypid in (y.oid, y.typelem)) end
    ) order by a.attnum) as columns
    from pg_attribute a
    left join bases b on b.oid = a.atttypid
    join pg_type y on y.oid = coalesce(b.base, a.atttypid)
    left join filled f on f.root = a.attrelid and f.attname = a.attname
    where a.attrelid = any($1::oid[]) and a.attnum > 0 and not a.attisdropped
    group by a.attrelid
)
select json_build_object(
    'oid', c.oid::bigint, 'schema', n.nspname, 'name', c.relname, 'partitioned', c.relkind = 'p', 'identity', c.relreplident,
    'last_number', c.relnatts, 'columns', columns.columns, 'leaves', leaves.leaves,
    'key', (
        select json_agg(a.attname order by k.place)
        from pg_index i, unnest(i.indkey) with ordinality k (number, place), pg_attribute a
        where i.indrelid = c.oid and i.indimmediate and i.indisvalid and k.place <= i.indnkeyatts
            and case c.relreplident when 'i' then i.indisreplident else i.indisprimary end
            and a.attrelid = c.oid and a.attnum = k.number),
    'published', (
        select json_object_agg(p.pubname, r.oid::bigint)
        from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
        where r.prrelid = c.oid and p.pubname = any($2::text[])),
    'server', current_setting('server_version_num')::int / 10000
)
from pg_class c
join pg_namespace n on n.oid = c.relnamespace
left join columns on columns.attrelid = c.oid
left join leaves on leaves.root = c.oid
where c.oid = any($1::oid[])
{{end}}

{{/*
tree: the tables in $1 with their partitions. A table that was attached may have brought rows along. That has rewritten
the entries of all its columns, whereas one that was created as a partition has some that are as old as that of its ctid.
*/}}
{{define "tree"}}
tree (root, oid, partitioned, links, attached) as (
    select oid, oid, relkind = 'p', '', false from pg_class where oid = any($1::oid[])
    union all
    select t.root, c.oid, c.relkind = 'p', t.links || ' ' || i.xmin::text, t.attached or not exists (
        select from pg_attribute own join pg_attribute ctid on ctid.attrelid = own.attrelid and ctid.attnum = -1
        where own.attrelid = c.oid and own.attnum > 0 and own.xmin = ctid.xmin and own.cmin = ctid.cmin)
    from tree t join pg_inherits i on i.inhparent = t.oid and t.partitioned join pg_class c on c.oid = i.inhrelid
)
{{end}}

{{/* writers: the transactions that may have written a table, and have yet to end. */}}
{{define "writers"}}
with recursive {{template "tree"}}
select distinct l.virtualtransaction, coalesce(l.pid, 0)
from pg_locks l join tree t on t.oid = l.relation
where l.database = (select oid from pg_database where datname = current_database())
    and l.granted and l.mode in ('RowExclusiveLock', 'AccessExclusiveLock')
{{end}}

{{/* extent: the pages of the largest partition, and an estimate of all rows. It is for a table that is locked already. */}}
{{define "extent"}}
with recursive {{template "tree"}}
select coalesce(max(pg_relation_size(c.oid)), 0) / current_setting('block_size')::bigint, coalesce(sum(greatest(c.reltuples, 0)), 0)::bigint
from tree t join pg_class c on c.oid = t.oid and not t.partitioned
{{end}}

{{/* members: of the publications in $1. */}}
{{define "members"}}
select p.pubname, r.prrelid, r.prrelid::regclass::text
from pg_publication p join pg_publication_rel r on r.prpubid = p.oid
where p.pubname = any($1::text[])
{{end}}

{{/* slot: $1 is its name, and $2 and $3 are the publications of changes and of inserts. */}}
{{define "slot"}}
select s.slot_name is not null, coalesce(s.wal_status = 'lost', false), coalesce(s.confirmed_flush_lsn, '0/0')::text,
    coalesce(pg_current_wal_lsn() - s.restart_lsn, -1)::bigint, pg_current_wal_lsn()::text,
    (select count(*) = 2 from pg_publication where pubviaroot and pubinsert and pubtruncate
        and (pubname = $2 and pubupdate and pubdelete or pubname = $3))
from (select) one
left join pg_replication_slots s on s.slot_name = $1 and s.database = current_database() and s.plugin = 'pgoutput'
{{end}}
