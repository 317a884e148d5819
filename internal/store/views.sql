{{define "fields"}}{{range $i, $field := .Fields}}{{if $i}}, {{end}}v.{{.Column}} as {{name .Name}}{{end}}{{end}}

{{define "time"}}to_timestamp(cast({{.}}.activated_at as double precision) / 1000000){{end}}

{{define "current"}}
select {{template "fields" .}} from {{.Table}} v where v._closed = 0
{{end}}

{{define "as of"}}
{{$then := printf "(select coalesce(max(activation), 0) from freshet.activations where store = %d and activated_at <= %d)" .Store.ID .At.UnixMicro}}
select {{template "fields" .Store}} from {{.Store.Versions}} v where v._opened <= {{$then}} and (v._closed = 0 or v._closed > {{$then}})
{{end}}

{{/* Each version is a change when it opens, and another when it closes. */}}
{{define "images"}}
{{range $i, $part := .Parts}}{{if $i}} union all {{end}}{{template "images of part" .}}{{end}}
{{end}}

{{define "images of part"}}
{{if .Closing}}
select _closed as _seq, case when _gone then 'reverse' else 'before' end as _mode, -1 as _sign {{template "image" .Store}}
from {{.Table}} v where _closed > {{.After}} {{if .UpTo}}and _closed <= {{.UpTo}}{{end}}
{{else}}
select _opened as _seq, case when _new then 'new' else 'after' end as _mode, 1 as _sign {{template "image" .Store}}
from {{.Table}} v where {{if eq .Table .Store.Past}} _closed > 0 {{else}} true {{end}}
    {{if .UpTo}}and _opened > {{.After}} and _opened <= {{.UpTo}}{{end}}
{{end}}
{{end}}

{{define "rows after"}}
select _opened as _seq, 'after' as _mode, 1 as _sign {{template "image" .Store}}
from {{.Store.Versions}} v where _opened <= {{.UpTo}} and (_closed = 0 or _closed > {{.UpTo}})
{{end}}

{{define "image"}}
{{if .IsAppend}}{{range .Identity}}, {{.}}{{end}}{{end}} {{range .Fields}}, {{.Column}}{{end}}
{{end}}

{{/* These two join each part by itself, because Citus cannot join a union on its workers. */}}
{{define "changes"}}
{{range $i, $part := .Parts}}
{{if $i}} union all {{end}}
select v._seq, a.request as _request, {{template "time" "a"}} as _at, v._mode, v._sign, {{template "fields" .Store}}
from ({{template "images of part" .}}) v
join freshet.activations a on a.store = {{.Store.ID}} and a.activation = v._seq
{{end}}
{{end}}

{{define "history"}}
{{range $past, $table := .Tables}}
{{if $past}} union all {{end}}
select {{template "fields" $}}, {{template "time" "opened"}} as _from, {{template "time" "closed"}} as _to
    {{range $.Retired}}, v.{{.Column}} as {{name .Name}}{{end}}
from {{$table}} v
join freshet.activations opened on opened.store = {{$.ID}} and opened.activation = v._opened
left join freshet.activations closed on closed.store = {{$.ID}} and closed.activation = v._closed
{{if $past}} where v._closed > 0 {{end}}
{{end}}
{{end}}
