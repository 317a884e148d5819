{{define "create kept"}}
create table {{.Kept}} (
    _record bigint, _part bigint, _mode text, _passes boolean, _absent text, _origin text, _filled text
    {{range .WarningColumns}}, {{.}} boolean{{end}}
    {{range $i, $rule := .Group}}, group{{$i}} {{$.Type .Field.Type}}{{end}}
    {{range .Rules}}, {{.Field.Column}} {{$.Type .Field.Type}}{{end}}
);
{{if .Indexed}} create index on {{.Kept}} (_record); {{end}}
{{.Distribute .Kept "_record"}}
{{end}}

{{define "create copied"}}
create table if not exists {{.Copied}} (_record bigint {{range .From.Schema.Columns}}, {{.Name}} {{$.Type .Type}}{{end}});
{{if .Indexed}} create index if not exists copied_{{.ID}}_{{.From.Schema.Version}} on {{.Copied}} (_record); {{end}}
{{.Distribute .Copied "_record"}}
{{end}}

{{define "drop kept"}}
delete from {{.Kept}} where _record in (select _record from {{.Input}} i);
{{end}}

{{define "keep"}}
insert into {{.Kept}}
select e._record, e._part, e._mode, e._passes, e._absent, e._origin, {{if .From.Partial}}{{.Values}}{{else}}null{{end}}
    {{range .WarningColumns}}, e.{{.}}{{end}}
    {{range $i, $rule := .Group}}, e.group{{$i}}{{end}}
    {{range .Rules}}, e.{{.Field.Column}}{{end}}
from {{.Accepted}} e
{{if .From.Partial}} join {{.Filled}} i on i._record = e._record {{end}}
{{if not .Leaves}} where e._passes {{end}}
{{end}}

{{define "kept"}}
select *, cast(null as text) as _failure from {{.Kept}} where _record in (select _record from {{.Input}} i)
{{end}}

{{define "filled otherwise"}}
select i._record from {{.Filled}} i join {{.Kept}} k on k._record = i._record where k._filled <> {{.Values}} order by 1 limit 1
{{end}}

{{/* results: some rules, without anything else that a transfer does. */}}
{{define "results"}}
select _record {{range .Results}}, {{.SQL}} as {{.Name}}{{end}}
from (
    select _record, coalesce(_mode, 'after') as _mode
        {{range .Variables}}, {{.SQL}} as {{.Name}}{{end}} {{range .Fields}}, {{.Column}} as {{name .Name}}{{end}}
    from {{.Input}} i
) package
{{end}}
