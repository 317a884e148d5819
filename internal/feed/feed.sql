{{/* The activation with which a stretch reaches its Size. There is no row if it does not. */}}
{{define "end of rows"}}
select _opened from {{.Versions}} v where {{template "in first read" .}} order by _opened limit 1 offset {{.Size}}
{{end}}

{{define "end of changes"}}
select activation
from (
    select activation, sum(changes) over (order by activation) as so_far
    from freshet.activations where store = {{.ID}} and {{.Holds "activation"}}
) a
where so_far >= {{.Size}}
order by activation limit 1
{{end}}

{{define "in first read"}}{{.Holds "_opened"}} and (_closed = 0 or _closed > {{.Start}}){{end}}

{{define "columns"}}{{join .Identity ", "}}{{range .Others}}, {{.Column}}{{end}}{{end}}

{{define "key only"}}{{join .Typed ", "}}{{range .Others}}, {{$.Null .Type}} as {{.Column}}{{end}}{{end}}

{{/* The versions as they were when the stretch was cut. Of those that have been erased since, the keys stand in. */}}
{{define "versions"}}
(
    select _opened, _closed, _new, _gone, false as _gap, {{template "columns" .}} from {{.Versions}} v
    {{range .Erasures}}{{if and (gt .Activation $.Cut) (not .Restates)}}
    union all
    select _opened, _closed, false, false, true, {{template "key only" $}} from {{.Table}}
    {{end}}{{end}}
) s
{{end}}

{{/*
A stretch's records. Within an activation, whatever takes a row away comes before whatever brings one. They are
sorted before they become text, which takes less room. Both engines' readers keep a subquery's order, on Citus
once it is materialized.
*/}}
{{define "records"}}
select case when _gap then '' else _mode end as "text", cast(_seq as text) as "text"
    {{if .IsAppend}}, concat(_writers, '-', _record, '-', _part) as "text"{{end}}
    {{range .Fields}}, {{$.Text .Column .Type}} as "text"{{end}}
from ({{if .Distributed}} with sorted as materialized ({{end}} select * from (
    {{if .First}}
    select {{.Start}} as _seq, 'new' as _mode, _gap, _opened, {{template "columns" .}}
    from {{template "versions" .}} where {{template "in first read" .}}
    {{else}}
    select _closed as _seq, 1 as _step, case when _gone then 'reverse' else 'before' end as _mode, _gap, {{template "columns" .}}
    from {{template "versions" .}} where {{.Holds "_closed"}}
    union all
    select _opened, 2, case when _new then 'new' else 'after' end, _gap, {{template "columns" .}}
    from {{template "versions" .}} where {{.Holds "_opened"}}
    {{range .Erasures}}{{if and (gt .Activation $.After) (le .Activation $.UpTo)}}
        union all
        select {{.Activation}}, 0, 'delete', false, {{template "key only" $}}
        from (select distinct {{join $.Identity ", "}} from {{.Table}} where {{.Had}}) erased
        {{if .Restates}}
        union all
        select {{.Activation}}, 2, 'new', _gap, {{template "columns" $}} from {{template "versions" $}}
        where _opened < {{.Activation}} and (_closed = 0 or _closed > {{.Activation}}) and {{$.Named .}}
        {{end}}
    {{end}}{{end}}
    {{end}}
) r order by {{if .First}}_opened{{else}}_seq, _step{{end}}, {{join .Order ", "}}
{{if .Distributed}}) select * from sorted {{end}}) sorted
{{end}}
