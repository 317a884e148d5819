{{/* The statements of an activation, in the order in which they run. The result of "net" is _net, and so on. */}}

{{define "writes"}}_mode in ('after', 'new', 'add'){{end}}
{{define "removes"}}_mode in ('delete', 'reverse'){{end}}

{{/* all new: whether the store is empty, and no key comes twice. That is cheaper to tell than the bounds. */}}
{{define "all new"}}
select {{or .KeyCount "count(*)"}} = {{.Count}} and not exists (select 1 from {{.Table}} where _closed = 0)
from (select {{if not .KeyCount}} distinct {{end}} {{.Keys ""}} from {{.Relation}} r) keys
{{end}}

{{define "range of keys"}}
select cast(min({{.Keys ""}}) as bigint), cast(max({{.Keys ""}}) as bigint) from {{.Relation}} r
{{end}}

{{/* bounds: for each key, its last record, its last write and its last delete. Later joins go by _last, not by key. */}}
{{define "bounds"}}
select {{.Keys ""}}, max(_order) as _last,
    {{if .Removes}} coalesce(max(_order) filter (where {{template "removes"}}), -1) {{else}} -1 {{end}} as _removed,
    {{if or .Removes .Befores}} coalesce(max(_order) filter (where {{template "writes"}}), -1)
    {{else}} max(_order) {{end}} as _written,
    {{if .Mixed}} cast(max(_order * 64 + _member) % 64 as integer) {{else}} 0 {{end}} as _member
from {{.Relation}} r
{{if and .Befores (not .Subtracts)}} where _mode <> 'before' {{end}}
group by {{.Keys ""}}
{{end}}

{{/* stored: the current rows of those keys. This is the one search through the store. */}}
{{define "stored"}}
select s.{{.RowID}} as _row, b._last {{if or .NeedsStoredKeys .Distributed}}, {{.Keys "b"}}{{end}} {{.Columns "s" .Fetched}}
    {{if .Hashed}}, s._hash{{end}} {{range .Bookkeeping}}, s.{{.}}{{end}}
from {{.Table}} s
join _bounds b on {{.SameKey "b" "s"}}
where s._closed = 0
{{end}}

{{/* stale: the records whose version is below the newest that their row has had since it was last deleted. */}}
{{define "stale"}}
with versions as (
    select _order, _mode, {{.Keys ""}}, {{.Version.Column}} as _version from {{.Relation}} r
    union all
    select 0, 'after', {{.Keys ""}}, {{.Version.Column}} from _stored
), lives as (
    select *, count(*) filter (where {{template "removes"}})
        over (partition by {{.Keys ""}} order by _order rows between unbounded preceding and 1 preceding) as _life
    from versions
), compared as (
    select _order {{.AndShard}}, _version, max(_version) filter (where {{template "writes"}})
        over (partition by {{.Keys ""}}, _life order by _order rows unbounded preceding) as _newest
    from lives
)
select _order {{.AndShard}} from compared where _version < _newest
{{end}}

{{define "without stale"}}
select r.* from {{.Relation}} r left join _stale on _stale._order = r._order {{.Beside "_stale" "r"}}
where _stale._order is null
{{end}}

{{define "count stale"}}
select _member, count(*)
from (select _member, _record from _offered except select _member, _record from {{.Relation}} r) lost
where _record is not null
group by _member
{{end}}

{{/*
steps: each key's stored row, as step 0, and then its records. _sign says whether a step adds or takes away. In a
standard store a delete starts a new _life, and a before image counts only while there is a row.
*/}}
{{define "steps"}}
both_kinds as (
    select {{template "step of record" .}} from {{.Relation}} r
    {{if .WithinSlice}}
        where {{.InSlice "_order"}}
        {{if not .Unique}}
            and _order in (select _last from _bounds where {{.InSlice "_last"}})
            union all
            select {{template "step of record" .}} from _earlier where {{.InSlice "_last"}}
        {{end}}
    {{end}}
    union all
    select 0, null, 0, 'after', {{.Keys ""}}
        {{range .Folded}}, {{.Column}}{{if .Optional}}, true{{end}}{{end}}
        {{range .Bookkeeping}}, {{.}}{{end}}
    from _stored {{if .WithinSlice}} where {{.InSlice "_last"}}{{end}}
), lives as (
    select *,
    {{if and .Removes .Sums (not .IsAggregate)}}
        count(*) filter (where {{template "removes"}})
            over (partition by {{.Keys ""}} order by _order rows unbounded preceding)
    {{else}} 0 {{end}} as _life
    from both_kinds
), steps as (
    select *, case
        when {{template "writes"}} then 1
        {{if .IsAggregate}}
        else -1
        {{else if .Subtracts}}
        when _mode = 'before' and bool_or({{template "writes"}})
            over (partition by {{.Keys ""}}, _life order by _order rows unbounded preceding) then -1
        {{end}}
    end as _sign
    from lives
)
{{end}}

{{define "step of record"}}
_order, _record, _member, _mode, {{.Keys ""}}
{{range .Folded}}, {{.Column}}{{if .Optional}}, has{{.ID}}{{end}}{{end}}
{{if .IsAggregate}}
    {{range .Bookkeeping}}, cast(null as bigint) as {{.}}{{end}}
{{else}}, _writer{{end}}
{{end}}

{{define "may overflow"}}
select false {{range $i, $sum := .Sums}} or coalesce(r.sum{{$i}}, 0) + coalesce(s.sum{{$i}}, 0) > {{$.RoughLimit .}}{{end}}
from
    (select 1 as one {{range $i, $sum := .Sums}}, sum(abs({{$.Rough .Column}})) as sum{{$i}}{{end}} from {{.Relation}} r) r,
    (select 1 as one {{range $i, $sum := .Sums}}, max(abs({{$.Rough .Column}})) as sum{{$i}}{{end}} from _stored) s
{{end}}

{{define "overflows"}}
with {{template "steps" .}},
totals as (
    select *, case {{range $i, $sum := .Sums}} when {{.Column}} is not null and {{$.Overflowed .}} then {{$i}}{{end}} end as _sum
    from steps
    window running as (partition by {{.Keys ""}}, _life order by _order rows unbounded preceding)
)
select distinct on ({{.Keys ""}}) _member, _record, _sum,
    case _sum {{range $i, $sum := .Sums}} when {{$i}} then cast({{.Column}} as text){{end}} end
from totals
where _sum is not null and _order > 0 and _sign is not null
order by {{.Keys ""}}, _order
{{end}}

{{/* slices: the _order after which each begins. _bounds and _stored are sorted, so that a slice reads just its part. */}}
{{define "slices"}}
select distinct _last - 1 - (_last - 1) % {{.PerSlice}} from _bounds order by 1
{{end}}

{{/* earlier: the records before their key's last, sorted like _bounds, so that no slice has to search all for its own. */}}
{{define "earlier"}}
select _last, {{template "step of record" .}} from {{.Relation}} r join _early e on e._early = r._order
{{end}}

{{/* early: which records those are. It is a table so that the join with their values has all the memory. */}}
{{define "early"}}
select b._last, r._order as _early from {{.Relation}} r join _bounds b on {{.SameKey "b" "r"}} and r._order < b._last
{{end}}

{{/* fold: what each key's steps come to. */}}
{{define "fold"}}
{{if .IsAggregate}}
    select {{.Keys ""}}, cast(max(_order * 64 + _member) % 64 as integer) as _member,
        cast(sum(coalesce(_members, _sign)) as bigint) as _members
        {{range .Writes}},
            {{$.Fold .}} as {{.Column}},
            {{if eq .Aggregation "sum"}}
                cast(sum(coalesce(n{{.ID}}, case when {{.Column}} is null then 0 else _sign end)) as bigint)
            {{else}} 0 {{end}} as n{{.ID}}
        {{end}},
        false {{range .RecountedWrites}} or
            {{if eq .Aggregation "sum"}} bool_or(_sign < 0)
            {{else}} {{.Aggregation}}({{.Column}}) = {{.Aggregation}}({{.Column}}) filter (where _sign < 0)
            {{end}}
        {{end}} as _recount
    from steps
    group by {{.Keys ""}}
{{else}}
    select {{.Keys "s"}}, bit_or(_writer) filter (where _sign > 0) as _writers
        {{range .Folded}}, {{$.Fold .}} as {{.Column}}{{end}}
    from steps s
    {{if .Removes}}
        join _bounds b on {{.SameKey "b" "s"}} and s._order > b._removed {{if .Sliced}} and {{.InSlice "b._last"}}{{end}}
    {{end}}
    group by {{.Keys "s"}}
{{end}}
{{end}}

{{define "folded"}}
with {{template "steps" .}} {{template "fold" .}}
{{end}}

{{define "with folded"}}
{{if .FoldsApart}} folded as not materialized (select * from _folded)
{{else}} {{template "steps" .}}, folded as ({{template "fold" .}})
{{end}}
{{end}}

{{/* net: the row that each key of a standard store ends up with. */}}
{{define "net"}}
with
{{if .Folds}} {{template "with folded" .}}, {{end}}
merged as (
    select {{.Keys "r"}}, b._member,
        b._written > b._removed or (s._row is not null and b._removed < 0) as _exists,
        {{if .Folds}} f._writers
        {{else}} r._writer | case when b._removed < 0 then coalesce(s._writers, 0) else 0 end
        {{end}} as _writers
        {{range .Values}},
            {{if $.IsLatest .}} r.{{.Column}}
            {{else if $.Write .}} f.{{.Column}}
            {{else}} case when b._removed < 0 then s.{{.Column}} end
            {{end}} as {{.Column}}
        {{end}}
        {{template "as stored" .}}
    {{if .Direct}}
    from (select distinct on ({{.Keys ""}}) * from {{.Relation}} r order by {{.Keys ""}}, _order desc) r
    {{else}}
    from {{.Relation}} r
    {{end}}
    {{if or .Unique .Direct}} cross join (select 0 as _member, -1 as _removed, 0 as _written) b
    {{else}} join _bounds b on b._last = r._order {{.Beside "b" "r"}}
    {{end}}
    {{if .Direct}}
    left join lateral (
        select {{.RowID}} as _row, * from {{.Table}} s
        where s._closed = 0 and {{.SameKey "s" "r"}} {{if not .Distributed}} and {{template "may be stored" .}}{{end}}
        limit 1
    ) s on true
    {{else}}
    left join _stored s on s._last = r._order {{.Beside "s" "r"}} {{if .Sliced}} and {{.InSlice "s._last"}}{{end}}
    {{end}}
    {{if .Folds}} left join folded f on {{.SameKey "f" "r"}} {{end}}
    {{if .Sliced}} where {{.InSlice "r._order"}} {{end}}
)
{{template "compared" .}}
{{end}}

{{/* Keys often rise, and one above the highest takes no search. */}}
{{define "may be stored"}}
{{$key := (index .Key 0).Column}}
r.{{$key}} <= (select {{$key}} from {{.Table}} where _closed = 0 order by 1 desc limit 1)
{{end}}

{{/* What of the stored row s is needed to tell whether it changes. */}}
{{define "as stored"}}
, s._row {{range .Bookkeeping}}, s.{{.}} as was{{.}}{{end}}
{{if .Hashed}}, s._hash as was_hash{{else if not .Wide}}{{range .Values}}, s.{{.Column}} as was{{.Column}}{{end}}{{end}}
{{end}}

{{define "compared"}}
select m._row, m._member, m._exists, {{.Keys "m"}} {{.Columns "m" .Values}} {{range .Bookkeeping}}, m.{{.}}{{end}},
    false {{range .Bookkeeping}} or m.{{.}} <> m.was{{.}}{{end}} as _rebooked,
    m._exists and m._row is not null and
    {{if .Hashed}}
        m._hash = m.was_hash as _same, m._hash
        from (select *, {{.HashOf}} as _hash from merged) m
    {{else if .Wide}}
        {{.SameValues "m" "s"}} as _same
        from merged m left join _stored s on s._row = m._row {{.Beside "s" "m"}}
    {{else}}
        {{.Unchanged "m"}} as _same
        from merged m
    {{end}}
where m._exists or m._row is not null
{{end}}

{{/* contributed: how often each set of values now goes into the Recounted fields. Mere additions are not merged. */}}
{{define "contributed"}}
{{$columns := print (.Keys "") (.Columns "" .Recounted)}}
with records as (
    select {{.Keys ""}} {{range .Recounted}}, {{if not ($.Write .)}}{{$.Null .Type}} as {{end}}{{.Column}}{{end}},
        case when {{template "writes"}} then 1 else -1 end as _count
    from {{.Relation}} r
), named as {{if .Distributed}} not materialized {{end}} (
    select {{.ContributionName}} as _values, _count, {{$columns}} from records
)
select _values, cast(sum(_count) as bigint) as _count, {{$columns}}
from (
    select * from named
    {{if .Subtracts}}
    union all select * from {{.Contributions}} where (_values {{.AndShard}}) in (select _values {{.AndShard}} from named)
    {{end}}
) both_kinds
group by _values, {{$columns}}
{{end}}

{{define "keep contributions"}}
{{if .Subtracts}}
delete from {{.Contributions}} where (_values {{.AndShard}}) in (select _values {{.AndShard}} from _contributed);
{{end}}
insert into {{.Contributions}} select * from _contributed where _count <> 0
{{end}}

{{/*
net, for an aggregate. A group goes when nothing is left of it. A sum is NULL while all its members are, as in SQL.
Where an extreme may have been taken away, or a double, the field is computed again from the contributions.
*/}}
{{define "net of aggregate"}}
with {{template "with folded" .}},
{{if .RecountedWrites}}
recounted as (
    select {{.Keys "c"}} 
        {{range .RecountedWrites}}, {{.Aggregation}}(c.{{.Column}}{{if eq .Aggregation "sum"}} * c._count{{end}}) as {{.Column}}{{end}}
    from {{.Contributions}} c join folded f on {{.SameKey "f" "c"}}
    where f._recount and c._count > 0
    group by {{.Keys "c"}}
),
{{end}}
totals as (
    select {{.Keys "f"}}, f._member, f._members
        {{range .Values}}{{$write := $.Write .}},
            {{if not $write}} s.{{.Column}}
            {{else if and $.Subtracts ($.Recounted.Has .)}} case when f._recount then c.{{.Column}} else f.{{.Column}} end
            {{else if eq $write.Aggregation "sum"}} case when f.n{{.ID}} <> 0 or f.{{.Column}} <> 0 then f.{{.Column}} end
            {{else}} f.{{.Column}}
            {{end}} as {{.Column}},
            {{if $write}} f.n{{.ID}} {{else}} coalesce(s.n{{.ID}}, 0) {{end}} as n{{.ID}}
        {{end}}
        {{template "as stored" .}}
    from folded f
    left join _stored s on {{.SameKey "s" "f"}}
    {{if .RecountedWrites}} left join recounted c on {{.SameKey "c" "f"}} {{end}}
),
merged as (
    select *, _members <> 0 {{range .Fields}}{{if not ($.Key.Has .)}} or {{.Column}} is not null{{end}}{{end}} as _exists
    from totals
)
{{template "compared" .}}
{{end}}

{{define "count"}}
select _member,
    count(*) filter (where _row is null),
    count(*) filter (where _row is not null and _exists and not _same),
    count(*) filter (where not _exists),
    count(*) filter (where _same),
    count(*) filter (where _same and _rebooked)
from _net
group by _member
{{end}}

{{/* Equal hashes all but prove that a row is unchanged. This does prove it. */}}
{{define "confirm same"}}
update _net set _same = false
from {{.Table}} s
where _net._same and s.{{.RowID}} = _net._row and not {{.SameValues "s" "_net"}}
{{end}}

{{/* An undo has to find the bookkeeping as it was. */}}
{{define "note bookkeeping"}}
insert into {{.Past}} (_opened, _closed, _new, {{.Keys ""}} {{range .Bookkeeping}}, {{.}}{{end}})
select s._opened, -{{.Number}}, false, {{.Keys "s"}} {{range .Bookkeeping}}, s.{{.}}{{end}}
from {{.Table}} s join _net n on s.{{.RowID}} = n._row {{.Pinned .Replaced}}
where n._same and n._rebooked
{{end}}

{{define "rebook"}}
update {{.Table}} as s set {{range $i, $column := .Bookkeeping}}{{if $i}}, {{end}}{{.}} = n.{{.}}{{end}}
from _net n
where s.{{.RowID}} = n._row {{.Pinned .Replaced}} and n._same and n._rebooked
{{end}}

{{define "close versions"}}
update {{.Table}} as s set _closed = {{.Number}}{{if .Mixed}} + n._member{{end}}{{if .Deletes}}, _gone = not n._exists{{end}}
{{if .ClosesAlike}}
where {{printf .AmongRows .RowID "select _row from _net where _row is not null and not _same"}}
{{else}}
from {{if .ClosesLate}} _closing {{else}} _net {{end}} n
where {{.Page.Joins .RowID "n._row"}} {{.Pinned .Replaced}} and n._row is not null and not n._same
{{end}}
{{end}}

{{define "closing"}}
select _row, _member, _exists, _same from _net where _row is not null and not _same
{{end}}

{{define "open versions"}}
insert into {{.Table}} (_opened, _new {{if .Hashed}}, _hash{{end}} {{range .Bookkeeping}}, {{.}}{{end}} {{template "stored columns" .}})
select cast({{.Number}} as bigint) + _member, _row is null
    {{if .Hashed}}, _hash{{end}} {{range .Bookkeeping}}, {{.}}{{end}} {{template "stored columns" .}}
from {{if .AllNew}} ({{template "net of new rows" .}}) n {{else}} _net where _exists and not _same {{end}}
{{end}}

{{define "stored columns"}}{{.Columns "" .Stored}}{{if .HasHiddenShard}}, _shard{{end}}{{end}}

{{define "net of new rows"}}
select * {{if .Hashed}}, {{.HashOf}} as _hash{{end}}
from (
    select _member, null as _row, _writer as _writers, {{.Keys ""}}
        {{range .Values}}, {{if not ($.Write .)}}{{$.Null .Type}} as {{end}}{{.Column}}{{end}}
    from {{.Relation}} r
) r
{{end}}

{{define "append"}}
insert into {{.Table}} (_opened, _new, _writers, _record, _part, _origin {{range .Writes}}, {{.Column}}{{end}})
select cast({{.Number}} as bigint) + _member, true, _writer, _record,
    {{if .FansOut}} row_number() over (partition by _member, _record order by _order) {{else}} _part {{end}},
    _origin {{range .Writes}}, {{.Column}}{{end}}
from {{.Relation}} r
{{end}}

{{define "count appended"}}
select _member, count(*) from {{.Relation}} r group by _member
{{end}}
