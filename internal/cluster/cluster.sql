{{define "now"}}cast(extract(epoch from clock_timestamp()) * 1000000 as bigint){{end}}

{{/* The sessions of the member m, apart from that of its pulse. */}}
{{define "sessions"}}pg_stat_activity a where a.datname = current_database() and a.application_name like '%-' || m.id{{end}}

{{define "has pulse"}}exists (select from pg_stat_activity a where a.application_name like '%-' || m.id || '-pulse'){{end}}

{{define "plan"}}coalesce((select plan from touched_objects where name = 'plan'), 0), pg_postmaster_start_time(){{end}}

{{define "renew"}}
update members set seen_at = {{template "now"}}, about = $2 where id = $1 and state = 'alive' returning {{template "plan"}}
{{end}}

{{/* One that is being expelled has to wait until that is over. It comes back without duties. */}}
{{define "enter"}}
with entered as (
    insert into members values ($1, 'alive', {{template "now"}}, $2)
    on conflict (id) do update set state = 'alive', seen_at = excluded.seen_at, about = excluded.about where members.state = 'gone'
    returning id
), freed as (
    delete from duties where member in (select id from entered)
)
select {{template "plan"}} from entered
{{end}}

{{define "leave"}}
update members set state = 'left', seen_at = {{template "now"}}, about = $2 where id = $1
{{end}}

{{define "members"}}
select id, state, {{template "now"}} - seen_at, about, (select coalesce(json_agg(name order by name), '[]') from duties where member = id),
    {{if .}}{{template "has pulse"}}{{else}}true{{end}}
from members m order by id
{{end}}

{{define "mark silent"}}
update members set state = 'lost' where state = 'alive' and seen_at < {{template "now"}} - $1
{{end}}

{{define "mark predecessors"}}
update members m set state = 'lost'
where state = 'alive' and about::json ->> 'host' = $1 and about::json ->> 'folder' = $2 and not {{template "has pulse"}}
{{end}}

{{/* It goes on for those that are gone, which may have woken for a moment. */}}
{{define "end sessions"}}
select pg_terminate_backend(s.pid) from members m, lateral (select a.pid from {{template "sessions"}}) s where m.state in ('lost', 'gone')
{{end}}

{{define "mark gone"}}
update members m set state = 'gone' where state = 'lost' and not exists (select from {{template "sessions"}} and a.xact_start is not null)
{{end}}

{{define "forget"}}
delete from members where state = 'left' and seen_at < {{template "now"}} - $1 or state = 'gone' and seen_at < {{template "now"}} - $2
{{end}}

{{define "take"}}
insert into duties select unnest(cast($2 as text[])), $1
on conflict (name) do update set member = excluded.member
where exists (select from members where id = duties.member and state in ('gone', 'left'))
{{end}}

{{define "yield"}}
delete from duties where member = $1 and name = any($2)
{{end}}

{{define "fence"}}
select exists (select from freshet.members where id = $1 and state = 'alive'),
    coalesce((select max(plan) from freshet.touched_objects where name = $2 or name = 'everything' and $2 <> ''), 0)
{{end}}

{{define "touch"}}
insert into freshet.touched_objects select json_array_elements_text(cast($1 as json)), cast($2 as bigint)
on conflict (name) do update set plan = excluded.plan
{{end}}

{{define "open questions"}}
select q.id, errand, question from questions q join members m on m.id = q.asker and m.state = 'alive'
where asked = $1 and answer is null
{{end}}

{{define "answer"}}
select answer from questions q
where id = $1 and (answer is not null or (select count(*) from members where id in (q.asker, q.asked) and state = 'alive') = 2)
{{end}}
