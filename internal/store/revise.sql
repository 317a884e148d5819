{{/*
net, for a revision: each row that was current at Base and has been closed since, beside the draft that is current in
its place. Rows of an append store are never updated, so there only equal ones make a pair.
*/}}
{{define "net of revision"}}
select was._row, draft._row as _draft,
    was._row is not null and draft._row is not null and {{.SameValues "was" "draft"}} as _same,
    false {{range .Bookkeeping}} or was.{{.}} <> draft.{{.}}{{end}} as _rebooked
    {{range .Bookkeeping}}, coalesce(draft.{{.}}, was.{{.}}) as {{.}}{{end}}
    {{range .Pins}}, coalesce(draft.{{.}}, was.{{.}}) as {{.}}{{end}}
from (select {{.RowID}} as _row, * from {{.Table}} where _closed > {{.Base}} and _opened <= {{.Base}}) was
full join (select {{.RowID}} as _row, * from {{.Table}} where _opened > {{.Base}} and _closed = 0) draft
    on {{.SameRow "was" "draft"}} {{.Beside "was" "draft"}} {{if .IsAppend}} and {{.SameValues "was" "draft"}}{{end}}
{{end}}

{{define "count revision"}}
select count(*) filter (where _row is null),
    count(*) filter (where _row is not null and _draft is not null and not _same),
    count(*) filter (where _draft is null),
    count(*) filter (where _same and _rebooked)
from _net
{{end}}

{{define "drop drafts"}}
delete from freshet.activations where store = {{.ID}} and activation > {{.Base}};
delete from {{.Table}} where _opened > {{.Base}} and _closed > 0;
{{end}}

{{define "settle drafts"}}
delete from {{.Table}} as s using _net n where {{.Page.Joins .RowID "n._draft"}} {{.Pinned "s._closed = 0"}} and n._same;
update {{.Table}} as s set _opened = {{.Number}}, _new = n._row is null
from _net n where {{.Page.Joins .RowID "n._draft"}} {{.Pinned "s._closed = 0"}} and not n._same;
{{end}}

{{define "settle closed"}}
update {{.Table}} as s
set _closed = case when n._same then 0 else {{.Number}} end, _gone = case when n._draft is null then true end
    {{if .Rebooked}}{{range .Bookkeeping}}, {{.}} = case when n._same then n.{{.}} else s.{{.}} end{{end}}{{end}}
from _net n where {{.Page.Joins .RowID "n._row"}} {{.Pinned .Replaced}};
{{end}}

{{define "restore versions"}}
{{$columns := print (join .Bookkeeping ", ") (.Columns "" .Stored)}}
{{if .IsAppend}}{{$columns = print "_record, _part, _origin, " $columns}}{{end}}
{{if .HasHiddenShard}}{{$columns = print "_shard, " $columns}}{{end}}
insert into {{.Table}} (_opened, _new, {{if .Hashed}} _hash, {{end}} {{$columns}})
select {{.Number}}, true, {{if .Hashed}} {{.HashOf}}, {{end}} {{$columns}}
from {{.Versions}} v
where _closed > {{.Base}} and _opened <= {{.Base}}
{{end}}

{{define "restore bookkeeping"}}
update {{.Table}} as s set {{range $i, $column := .Bookkeeping}}{{if $i}}, {{end}}{{.}} = was.{{.}}{{end}}
from (
    select distinct on ({{.Keys ""}}) {{.Keys ""}}, {{join .Bookkeeping ", "}} from {{.Past}}
    where _closed < -{{.Base}} and _opened <= {{.Base}}
    order by {{.Keys ""}}, _closed desc
) was
where s._closed = 0 and {{.SameKey "was" "s"}}
{{end}}

{{define "keep retired"}}
update {{.Table}} as s set {{range $i, $field := .Retired}}{{if $i}}, {{end}}{{.Column}} = was.{{.Column}}{{end}}
from (select * from {{.Table}} where _closed > {{.Base}} and _opened <= {{.Base}}) was
where s._opened > {{.Base}} and s._closed = 0 and {{.SameRow "was" "s"}} {{.Beside "was" "s"}};
{{if .Hashed}} update {{.Table}} set _hash = {{.HashOf}} where _opened > {{.Base}} and _closed = 0 {{end}}
{{end}}

{{/* A delete by command stays in the journal, so that a rebuild cannot overlook it. */}}
{{define "forget"}}
update freshet.stores set forgotten_up_to = {{.UpTo}} where store = {{.ID}};
delete from {{.Past}} where _closed < 0 and _closed >= -{{.UpTo}};
{{if .Unneeded}}
delete from freshet.activations as a
where store = {{.ID}} and activation < {{.Unneeded}} and not (input = 'delete' and changes > 0)
    and not exists (
        select 1 from (select {{if .Distributed}} distinct {{end}} _opened from {{.Versions}} v where _opened < {{.Unneeded}}) v
        where v._opened = a.activation
    )
{{end}}
{{end}}
