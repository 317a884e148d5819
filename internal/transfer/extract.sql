{{/* A store's changes or a view's rows, with the columns of a package. One key's before image comes right before its after image. */}}
{{define "as records"}}
select cast({{.Taken}} + row_number() over ({{.Order}}) as bigint) as _record,
    _mode, _mode = 'before' as _paired, cast(null as text) as _absent, cast(null as text) as _rest,
    cast(null as text) as _reason, cast(null as text) as _field, cast(null as text) as _value
    {{range .Schema.Fields}}, {{$.Cast .Column .Type}} as {{.Column}}{{end}}
    {{range .Schema.Key}}, {{$.Null .Type}} as {{.OldColumn}}{{end}}
from ({{.Rows}}) images
{{end}}

{{/*
Filling in what partial records leave out.

Each record points at its key's previous record, under the old key if it moves the row. In every round it takes what it
lacks from there, and then points where that one pointed, so a chain of any length is done in a few rounds. A delete
ends a chain. What is still lacking at the end comes from the key with which the chain began: from its stored row, or
else its recalled values (see recall.go).
*/}}
{{define "chains"}}
with events as (
    {{template "events" .}}
), followed as (
    select *, lag(_record) over by_key as _previous, lag(_ends) over by_key as _after_end
    from events
    window by_key as (partition by {{join .Identity.Columns ", "}} order by _record, _second)
), links as (
    select distinct on (_record) * from followed order by _record, _second
)
select i._record, case when not l._after_end then l._previous end as _previous
    {{range .Identity}}, case when l._previous is null then coalesce(l.{{.Column}}, i.{{.Column}}) end as start{{.ID}}{{end}}
    {{range .Fields}}, i.{{.Column}}, coalesce(strpos(i._absent, '{{.AbsentMark}}') > 0, false) as lacks{{.ID}}{{end}}
from {{.Input}} i
left join links l on l._record = i._record
{{end}}

{{/* events: what the records do to each key. A move ends its old key first. */}}
{{define "events"}}
select _record, 1 as _second, coalesce(_mode, 'after') in ('delete', 'reverse') as _ends
    {{range .Identity}}, {{.Column}}{{end}}
from {{.Input}} i
where _mode is distinct from 'before'
{{if .Moved}}
union all
select _record, 0, true {{range .Identity}}, {{.OldColumn}}{{end}}
from {{.Input}} i
where {{template "moves" .From.Schema}}
{{end}}
{{end}}

{{define "moves"}}
{{(index .Key 0).OldColumn}} is not null and coalesce(_mode, 'after') in ('after', 'new', 'add')
and (false {{range .Key}} or {{.OldColumn}} is distinct from {{.Column}}{{end}})
{{end}}

{{define "still chained"}}
select count(*) from {{.Chains}} where _previous is not null and (false {{range .Fields}} or lacks{{.ID}}{{end}})
{{end}}

{{define "follow chains"}}
select c._record, p._previous
    {{range .Identity}}, case when c._previous is null then c.start{{.ID}} else p.start{{.ID}} end as start{{.ID}}{{end}}
    {{range .Fields}},
        case when c.lacks{{.ID}} then p.{{.Column}} else c.{{.Column}} end as {{.Column}},
        c.lacks{{.ID}} and coalesce(p.lacks{{.ID}}, true) as lacks{{.ID}}
    {{end}}
from {{.Chains}} c
left join {{.Chains}} p on p._record = c._previous
{{end}}

{{define "moved keys"}}
select {{join .Identity.Columns ", "}} from {{.Input}} i where {{template "moves" .From.Schema}}
union
select {{range $i, $field := .Identity}}{{if $i}}, {{end}}{{.OldColumn}}{{end}} from {{.Input}} i where {{template "moves" .From.Schema}}
{{end}}

{{/* unfilled has the columns of filled. */}}
{{define "unfilled"}}
select _record, _mode, _reason, _absent
    {{range .From.Schema.Fields}}, {{.Column}}{{end}} {{range .From.Schema.Key}}, {{.OldColumn}}{{end}}
from {{.Input}} i
{{end}}

{{define "filled"}}
select i._record, i._mode, i._reason,
    nullif('' {{range .From.Schema.Fields}} || case when
        {{if $.Fields.Has .}}
            {{if not ($.Needs.Has .)}} not i._moves and strpos(i._absent, '{{.AbsentMark}}') > 0 or {{end}} c.lacks{{.ID}}
            {{if $.Recalls .}} and r.found{{.ID}} is null {{end}} {{if $.StoredAs .}} and s._opened is null {{end}}
        {{else}} strpos(i._absent, '{{.AbsentMark}}') > 0 {{end}}
    then '{{.AbsentMark}}'
        {{if $.Adds .}} when strpos(i._absent, '{{.AbsentMark}}') > 0 then '{{$.BorrowedMark .}}' {{end}}
    else '' end {{end}}, '') as _absent
    {{range .From.Schema.Fields}},
        {{if $.Fields.Has .}}
            case {{if not ($.Needs.Has .)}} when not i._moves then i.{{.Column}} {{end}}
            when not c.lacks{{.ID}} then c.{{.Column}}
            {{if $.StoredAs .}} when s._opened is not null then {{$.Cast (print "s." ($.StoredAs .).Column) .Type}} {{end}}
            {{if $.Recalls .}} else {{$.FromText (print "r.value" .ID) .Type}} {{end}}
            end
        {{else}} i.{{.Column}} {{end}} as {{.Column}}
    {{end}}
    {{range .From.Schema.Key}}, i.{{.OldColumn}}{{end}}
from (select *, {{if .Moved}} {{template "moves" .From.Schema}} {{else}} false {{end}} as _moves from {{.Input}} i) i
join {{.Chains}} c on c._record = i._record
    {{if gt .Pages 1}} and {{.OnPage "c"}} and {{.OnPage "i"}} {{end}}
{{if .RecallsAny}} left join ({{template "recalled values" .}}) r on r._key = {{.KeyText "c.start"}} {{end}}
{{if .FindsRows}}
left join {{.To.Near .Dialect (printf "select start%d from %s" (.Rule (index .To.Key 0)).Copies.ID .Chains)}} s on s._closed = 0
    {{range .To.Key}} and s.{{.Column}} = c.start{{($.Rule .).Copies.ID}}{{end}}
{{end}}
{{end}}
