{{define "fields"}}{{range $i, $field := .Fields}}{{if $i}}, {{end}}v.{{.Column}} as {{name .Name}}{{end}}{{end}}

{{define "time"}}to_timestamp(cast({{.}}.activated_at as double precision) / 1000000){{end}}

{{define "current"}}
select {{template "fields" .}} from {{.Table}} v where v._closed = 0
{{end}}

{{define "as of"}}
select {{template "fields" .Store}}
from {{.Store.Versions}} v, (
    select coalesce(max(activation), 0) as activation from freshet.activations
    where store = {{.Store.ID}} and activated_at <= {{.At.UnixMicro}}
) a
where v._opened <= a.activation and (v._closed = 0 or v._closed > a.activation)
{{end}}

{{/* Each version is a change when it opens, and another when it closes. */}}
{{define "images"}}
select _opened as _seq, case when _new then 'new' else 'after' end as _mode, 1 as _sign
    {{template "image" .Store}}
from {{.Store.Versions}} v {{if .UpTo}}where _opened > {{.After}} and _opened <= {{.UpTo}}{{end}}
union all
select _closed, case when _gone then 'reverse' else 'before' end, -1
    {{template "image" .Store}}
from {{.Store.Versions}} v where _closed > {{.After}} {{if .UpTo}}and _closed <= {{.UpTo}}{{end}}
{{end}}

{{define "rows after"}}
select _opened as _seq, 'after' as _mode, 1 as _sign {{template "image" .Store}}
from {{.Store.Versions}} v where _opened <= {{.UpTo}} and (_closed = 0 or _closed > {{.UpTo}})
{{end}}

{{define "image"}}
{{if .IsAppend}}{{range .Identity}}, {{.}}{{end}}{{end}} {{range .Fields}}, {{.Column}}{{end}}
{{end}}

{{define "changes"}}
select v._seq, a.request as _request, {{template "time" "a"}} as _at, v._mode, v._sign, {{template "fields" .Store}}
from ({{template "images" .}}) v
join freshet.activations a on a.store = {{.Store.ID}} and a.activation = v._seq
{{end}}

{{define "history"}}
select {{template "fields" .}}, {{template "time" "opened"}} as _from, {{template "time" "closed"}} as _to
    {{range .Retired}}, v.{{.Column}} as {{name .Name}}{{end}}
from {{.Versions}} v
join freshet.activations opened on opened.store = {{.ID}} and opened.activation = v._opened
left join freshet.activations closed on closed.store = {{.ID}} and closed.activation = v._closed
{{end}}
