{{define "create recalled"}}
create table if not exists {{.Recalled}} (_key text{{.ScannedText}}, _field text, _value text, _opened bigint, _closed bigint);
{{if .Indexed}} create index if not exists recalled_{{.ID}}_key on {{.Recalled}} (_key) where _closed = 0; {{end}}
{{.Distribute .Recalled "_key"}}
{{end}}

{{/* recalled values: a row for each key whose chain still lacks one. This is the one search through the table. */}}
{{define "recalled values"}}
select _key {{range .Needs}},
    max(_value) filter (where _field = {{$.Label .}}) as value{{.ID}}, max(1) filter (where _field = {{$.Label .}}) as found{{.ID}}
{{end}}
from {{.Recalled}}
where _closed = 0 and _key in (
    select {{.KeyText "c.start"}} from {{.Chains}} c
    where (false {{range .Needs}} or lacks{{.ID}}{{end}}) {{if gt .Pages 1}} and {{.OnPage "c"}}{{end}}
)
group by _key
{{end}}

{{/* The last word on each key, among the records that are not kept back. */}}
{{define "latest of each key"}}
select distinct on (_key) _key, _record, _ends
from (
    select {{.KeyText "f"}} as _key, _record, _second, _ends from ({{template "events" .}}) e
    {{if gt .Pages 1}} where {{printf .Hash (join .Identity.Columns ", ")}} % {{.Pages}} = {{.Page}} {{end}}
) keyed
{{if .Verdicts}} where not exists (select 1 from {{.Verdicts}} v where v._record = keyed._record) {{end}}
order by _key, _record desc, _second desc
{{end}}

{{define "rewind recalled"}}
delete from {{.Table}} where _opened > {{.Base}};
update {{.Table}} set _closed = 0 where _closed > {{.Base}}
{{end}}

{{define "remember"}}
{{$activation := print "(select last_activation from freshet.stores where store = " .To.ID ")"}}
update {{.Recalled}} set _closed = {{$activation}} where _closed = 0 and _key in (select _key from {{.Latest}});
insert into {{.Recalled}}
{{range $i, $field := .Needs}}
    {{if $i}} union all {{end}}
    select l._key, {{$.Label .}}, {{$.AsText .}}, {{$activation}}, 0
    from {{$.Latest}} l join {{$.Input}} i on i._record = l._record
    where not l._ends and coalesce(strpos(i._absent, '{{.AbsentMark}}'), 0) = 0
{{end}}
{{end}}
