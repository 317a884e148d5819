{{/*
evaluate: filter, rules and checks in one statement. It gives a row for each record, or several if the transfer's sql
fans out, with what the store would get and with the first thing that is wrong.

Each expression of the user's sees the input's fields by their names, in a table called package. The columns that
start with two underscores are ours, and so are the tables that start with one. evaluate.go supplies the expressions,
each guarded by the condition under which it applies.
*/}}
{{define "evaluate"}}
with _extracted as (
    select _record, coalesce(_mode, 'after') as _mode, _reason is not null as __invalid, _absent as __absent,
        {{if .Moved}} {{template "moves" .From.Schema}} {{else}} false {{end}} as __moves,
        {{.Origin}} as __origin {{range .Constants}}, {{.SQL}} as {{.Name}}{{end}}
        {{range .From.Schema.Fields}}, {{.Column}} as {{name .Name}}{{end}}
    from {{.Input}} i where {{.Range}}
    {{if .Moved}}
    {{/* A record that moves its row also deletes the old key. That half goes by the negative number. */}}
    union all
    select -_record, 'delete', _reason is not null, null, false, null {{range .Constants}}, {{.SQL}}{{end}}
        {{range .From.Schema.Fields}}, {{if $.From.Schema.Key.Has .}}{{.OldColumn}}{{else}}null{{end}}{{end}}
    from {{.Input}} i where {{.Range}} and {{template "moves" .From.Schema}}
    {{end}}
), _matched as (
    select *, {{.Matches}} as __matches from _extracted package
), _filtered as (
    select *, not __invalid and (coalesce(__matches, false) or {{.BareDelete}}) as __selected from _matched
)
{{$records := "_filtered"}}
{{range $i, $join := .Joins}}
, _keyed{{$i}} as (
    select * {{range .Key}}, {{.SQL}} as {{.Name}}{{end}} from {{$records}} package
), _joined{{$i}} as (
    select package.*, found._opened is not null as __found{{$i}}
        {{range .Fields}}, found.{{.Column}} as {{name (print $join.Name "." .Name)}}{{end}}
    from _keyed{{$i}} package
    left join {{.Store.Near $.Dialect (printf "select %s from _keyed%d" (index .Key 0).Name $i)}} found
        on found._closed = 0 and {{.On}}
)
{{$records = print "_joined" $i}}
{{end}}
{{if .SQL}}
, _produced as (
    with package as (
        select _record, _mode {{range .SQL.Operands}}, {{name .Name}}{{end}} from {{$records}} where {{.Produces}}
    )
    select *, row_number() over () as __part from {{.SQL.SQL}} q({{join .Outputs ", "}})
), _fanned_out as (
    select package.*, {{join .Outputs ", "}}, {{.SQL.Output "_record"}} is not null as __produced,
        coalesce(_produced.__part, 1) as __part,
        {{with .SQL.Output "_mode"}} coalesce(cast({{.}} as text), _mode) {{else}} _mode {{end}} as __mode,
        __selected and ({{.SQL.Output "_record"}} is not null or _mode = 'delete') as __passes
    from {{$records}} package
    left join _produced on {{.SQL.Output "_record"}} = package._record
)
{{else}}
, _fanned_out as (
    select *, 1 as __part, _mode as __mode, __selected as __passes from {{$records}}
)
{{end}}
, _ruled as (
    select _record, __mode as _mode, __mode, __part, __passes, __absent, __origin, {{.RecordFailure}} as __failure
        {{range .Groups}}, {{.SQL}} as __{{.Name}}{{end}}
        {{range .Results}}, {{.SQL}} as __{{.Name}}{{end}}
        {{range .Checked}}{{if not .Result}}, {{name .Name}}{{end}}{{end}}
    from _fanned_out package
)
select abs(_record) as _record, case when _record < 0 then 0 else __part end as _part, _mode, __passes as _passes,
    coalesce(__failure, {{.RowFailure}}) as _failure, __absent as _absent, __origin as _origin
    {{range .Warnings}}, {{.SQL}} as {{.Name}}{{end}}
    {{range .Groups}}, __{{.Name}} as {{.Name}}{{end}}
    {{range .Results}}, __{{.Name}} as {{.Name}}{{end}}
from (select * {{range .Checked}}{{if .Result}}, __{{.Result.Column}} as {{name .Name}}{{end}}{{end}} from _ruled) package
{{end}}

{{/*
copied: what evaluate comes to for a transfer that only copies fields, once it is known that no record fails. The
statements that read it are planned in a fraction of the time.
*/}}
{{define "copied"}}
select _record, 1 as _part, coalesce(_mode, 'after') as _mode, true as _passes, cast(null as text) as _failure, _absent,
    {{.Origin}} as _origin
    {{range $i, $rule := .Group}}, {{$.Cast .Copies.Column .Field.Type}} as group{{$i}}{{end}}
    {{range .Rules}}, {{$.Cast .Copies.Column .Field.Type}} as {{.Field.Column}}{{end}}
from {{.Input}} i
{{end}}
