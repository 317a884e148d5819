{{define "create"}}
create table {{.Table}} (
    _record bigint not null,
    _request bigint not null,
    _stacked_at bigint not null,
    _state text not null,
    _group text,
    _old_group text, -- of a record that moves its row to another key
    _step text,
    _why text,
    _why_field text,
    _why_value text,
    {{if .Settled}}
    _outcome text not null,
    _left_in bigint not null, -- the request during which it left the stack
    _left_by bigint,          -- the record that superseded it
    {{end}}
    {{range $i, $column := .Schema.Columns}}{{if $i}}, {{end}}{{.Name}} {{$.Type .Type}}{{end}}
);
{{if .Indexed}} create unique index on {{.Table}} (_record); {{end}}
{{if and .Indexed (not .Settled)}}
create index on {{.Table}} (_group);
create index on {{.Table}} (_old_group) where _old_group is not null;
{{end}}
{{.Distribute .Table "_record"}}
{{end}}

{{define "add"}}
insert into {{.Table}}
select i._record, {{.Request}}, {{.Now}}, coalesce(v._state, 'waiting'), v._group, v._old_group,
    v._step, v._why, v._why_field, v._why_value {{range .Schema.Columns}}, i.{{.Name}}{{end}}
from {{.Input}} i
{{if .Halted}} left {{end}} join {{.Verdicts}} v on v._record = i._record
where v._state is distinct from 'superseded';
{{if .Superseded}}
insert into {{.Archive.Table}}
select i._record, {{.Request}}, {{.Now}}, case when v._step is null then 'held' else 'failed' end, v._group, v._old_group,
    v._step, v._why, v._why_field, v._why_value, 'superseded', {{.Request}}, cast(v._by as bigint)
    {{range .Schema.Columns}}, i.{{.Name}}{{end}}
from {{.Input}} i join {{.Verdicts}} v on v._record = i._record
where v._state = 'superseded'
{{end}}
{{end}}

{{define "restate"}}
update {{.Table}} as s
set _state = v._state, _group = v._group, _old_group = v._old_group,
    _step = v._step, _why = v._why, _why_field = v._why_field, _why_value = v._why_value
from {{.Verdicts}} v
where v._record = s._record and v._state <> 'superseded' and (
    v._state <> s._state or v._group is distinct from s._group or v._old_group is distinct from s._old_group
    or v._why is distinct from s._why
)
{{end}}

{{/* The entries that pass are kept as they were applied, which may be after converting them again. */}}
{{define "let pass"}}
{{if .Halted}}
update {{.Table}} as s set _state = 'waiting', _step = null, _why = null, _why_field = null, _why_value = null
{{else}}
insert into {{.Archive.Table}}
select {{.Heading "s."}}, case when v._record is null then 'retried' else 'superseded' end, {{.Request}}, cast(v._by as bigint)
    {{range .Schema.Columns}}, i.{{.Name}}{{end}}
from {{.Table}} s
join {{.Input}} i on i._record = s._record
left join {{.Verdicts}} v on v._record = s._record
where v._record is null or v._state = 'superseded';
delete from {{.Table}} as s
{{end}}
where s._record in (
    select _record from {{.Input}} i except select _record from {{.Verdicts}} where _state <> 'superseded'
)
{{end}}

{{/* blockers: for each group, its first entry that is not itself among the records at hand. */}}
{{define "blockers"}}
select e._group, min(e._record) as _since, bool_or(e._moves) as _moves
from (
    select _group, _record, _old_group is not null as _moves from {{.Table}}
    union all
    select _old_group, _record, true from {{.Table}} where _old_group is not null
) e
left join {{.Input}} i on i._record = e._record
where e._group in (select _group from {{.Verdicts}}) and i._record is null and e._record > {{.Selection.After}}
group by e._group
{{end}}

{{define "selected"}}
select _record from (
    select _record, coalesce(_mode, 'after') as _mode, _state as __state, _step as __step, _why as __why
        {{range .Schema.Fields}}, {{.Column}} as {{name .Name}}{{end}}
    from {{.Table}}
) package
where _record > {{.Selection.After}} and __state <> 'waiting'
    {{with .Selection.IDs}} and _record in ({{range $i, $id := .}}{{if $i}}, {{end}}{{.}}{{end}}){{end}}
    {{with .Selection.UpTo}} and _record <= {{.}}{{end}}
    {{with .Selection.Cause}} and __state = 'failed' and split_part(__why, ': ', 1) = {{string .}}{{end}}
    {{with .Selection.State}} and __state = {{string (print .)}}{{end}}
    {{with .Selection.Step}} and __step = {{string (print .)}}{{end}}
    {{with .Selection.Reason}} and strpos(lower(__why), lower({{string .}})) > 0{{end}}
    {{with .Selection.Where}} and ({{.}}
    ){{end}}
{{end}}

{{/* Entries are retried with all of their group, and with the other image of their pair. */}}
{{define "with groups"}}
with chosen as (
    select _record, _group, _old_group from {{.Table}} where _record in (select _record from {{.Input}})
), chosen_groups as (
    select _group from chosen union select _old_group from chosen
), members as (
    select _record from chosen
    union select _record from {{.Table}} where _group in (select _group from chosen_groups)
    union select _record from {{.Table}} where _old_group in (select _group from chosen_groups)
), pairs as (
    select _record from {{.Table}} where _paired
)
select _record from members
union select _record from pairs where _record + 1 in (select _record from members)
union select _record + 1 from pairs where _record in (select _record from members)
{{end}}

{{/* orphans: held entries that have nothing left in front of them. */}}
{{define "orphans"}}
with entries as (
    select _group, _record, _state from {{.Table}}
    union all
    select _old_group, _record, _state from {{.Table}} where _old_group is not null
)
select min(_record) as _record from entries
where _group is not null
group by _group
having min(_record) = min(_record) filter (where _state = 'held')
union
select _record from entries where _group is null and _state = 'held'
{{end}}
