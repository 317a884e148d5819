{{define "create recalled"}}
create table if not exists {{.Table}} (_key text{{.ScannedText}}, _field text, _value text);
{{if .Indexed}} create index if not exists recalled_{{.ID}}_key on {{.Table}} (_key); {{end}}
{{end}}

{{/* The last word on each key, among the records that are not kept back. */}}
{{define "latest of each key"}}
select distinct on (_key) _key, _record, _ends
from (select {{.KeyText "f"}} as _key, _record, _second, _ends from ({{template "events" .}}) e) keyed
{{if .Verdicts}} where not exists (select 1 from {{.Verdicts}} v where v._record = keyed._record) {{end}}
order by _key, _record desc, _second desc
{{end}}

{{define "remember"}}
delete from {{.Recalled}} where _key in (select _key from {{.Latest}});
insert into {{.Recalled}}
{{range $i, $field := .Needs}}
    {{if $i}} union all {{end}}
    select l._key, {{$.Label .}}, {{$.AsText .}}
    from {{$.Latest}} l join {{$.Input}} i on i._record = l._record
    where not l._ends and coalesce(strpos(i._absent, '{{.AbsentMark}}'), 0) = 0
{{end}}
{{end}}
