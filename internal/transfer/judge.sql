{{/* accepted: the evaluated rows of the records that are not kept back. */}}
{{define "accepted"}}
{{if .Verdicts}}
(select e.* from {{.Evaluated}} e left join {{.Verdicts}} v on v._record = e._record where v._record is null)
{{else}}
{{.Evaluated}}
{{end}}
{{end}}

{{/* A before image that does not match shows only that the row was not this transfer's then. */}}
{{define "departs"}}(not {{.}}._passes and {{.}}._mode <> 'before'){{end}}

{{define "survey"}}
{{$distinct := ""}}{{if .SQL}}{{$distinct = "distinct"}}{{end}}
select count(_failure),
    count({{$distinct}} _record) filter (where _passes and _part > 0),
    count(*) filter (where not _passes),
    count(*) filter (where _passes and _mode in ('delete', 'reverse')),
    count(*) filter (where _passes and _mode = 'before'),
    count({{$distinct}} _record) filter (where false {{range .Warnings}} or {{.Name}}{{end}})
    {{range .Warnings}}, count({{$distinct}} _record) filter (where {{.Name}}){{end}}
from {{template "accepted" .}} e
{{end}}

{{/* marks: the rows that bear on the store, each with its semantic group as one text. */}}
{{define "marks"}}
select _record, _part, _passes, _mode, _failure, {{.GroupText}} as _group
from {{.Evaluated}} e
where _passes or _failure is not null {{if .Leaves}} or true{{end}}
{{end}}

{{/*
candidates: the records that fail, or share a group with one that does or with the error stack. Pairs and moves can
carry a hold from one group to the next. If anything is held at all, those are candidates too, with all records of their
groups, and are _tangled: they have to be decided together.
*/}}
{{define "candidates"}}
with blockers as ({{if .Stacked}} {{.Blockers}} {{else}} select cast(null as text) as _group, 0 as _since, false as _moves {{end}}),
troubled as (
    select _group from {{.Marks}} where _failure is not null
    {{if .Stacked}} union select _group from blockers {{end}}
)
{{$tangled := "false"}}
{{if .Linked}}
, pairs as (
    select a._record
    from {{.Marks}} a join {{.Marks}} b on b._record = a._record + 1
    where a._record in (select _record from {{.Input}} i where _paired)
        and coalesce(a._group <> b._group, coalesce(a._failure, b._failure, a._group, b._group) is not null)
), links as (
    select _record, _group from {{.Marks}}
    where exists (select 1 from troubled) and _record in (
        select _record from {{.Marks}} where _part = 0
        union all select _record from pairs
        union all select _record + 1 from pairs
    )
)
{{$tangled = "coalesce(m._record in (select _record from links) or m._group in (select _group from links), false)"}}
{{end}}
select m._record, m._part, {{$tangled}} as _tangled, coalesce(m._group, '') as _group, coalesce(m._failure, '') as _failure,
    {{template "departs" "m"}} as _departs,
    m._mode <> 'before' and (i._absent is null or m._mode in ('delete', 'reverse')) as _complete,
    coalesce(i._paired, false) as _paired, i._absent is not null as _borrows,
    coalesce(i._reason, '') as _reason, coalesce(i._field, '') as _field, coalesce(i._value, '') as _value,
    coalesce(b._since, 0) as _since, coalesce(b._moves, false) as _moves
from {{.Marks}} m
join {{.Input}} i on i._record = m._record
left join blockers b on b._group = m._group
where m._failure is not null or m._group in (select _group from troubled) or {{$tangled}}
{{end}}

{{/* rows: what one transfer hands to the store. */}}
{{define "rows"}}
select _record as _number, _part, _record, {{.Index}} as _member, cast({{.Writer}} as bigint) as _writer, _mode, _origin
    {{template "fields" .}}
from {{template "accepted" .}} e
where _passes
{{if .Alone}}
    {{/* Whatever came before a key's last departure is out of date: a sibling has been further already. */}}
    and _record > coalesce(
        (select max(_record) from {{template "accepted" .}} d where {{template "departs" "d"}} and {{.SameKey "d" "e"}}), 0)
{{end}}
{{if .Departures}}
union all
select _record, 0, null, {{.Index}}, {{.Writer}}, 'delete', _origin {{template "fields" .}}
from {{if .SoleWriter}} {{template "accepted" .}} {{else}} ({{template "departures" .}}) {{end}} e
where {{template "departs" "e"}}
{{end}}
{{end}}

{{define "fields"}}{{range .Columns}}, {{.SQL}} as {{.Name}}{{end}}{{end}}

{{/*
departures: a record that does not match takes its row out only if that is this transfer's: because the record before
matched, or because the stored row says so. Where the store has a version, the record before may yet be turned down as
older, so any earlier match counts that the stored row does not rule out.
*/}}
{{define "departures"}}
{{$matched := "e._passes and e._mode in ('after', 'new', 'add')"}}
select * from (
    select e.*, s._writers & {{.Writer}} <> 0 {{if .Alone}} and s._writers & {{.SiblingWriters}} = 0{{end}} as _is_ours,
        {{if .Alone}} cast(null as boolean)
        {{else if .Versioned}}{{$version := .To.Version.Column}}
            nullif(bool_or({{$matched}} and coalesce(e.{{$version}} >= s.{{$version}}, true)) over by_key, false)
        {{else}} lag({{$matched}}) over by_key
        {{end}} as _was_in
    from {{template "accepted" .}} e
    left join {{.To.Near .Dialect (printf "select %s from %s e" (index .To.Key 0).Column .Evaluated)}} s
        on s._closed = 0 and {{.SameKey "s" "e"}}
    where e._mode <> 'before'
    window by_key as (
        partition by {{range $i, $field := .To.Key}}{{if $i}}, {{end}}e.{{.Column}}{{end}} order by e._record, e._part
    )
) e
where coalesce(_was_in, _is_ours)
{{end}}
