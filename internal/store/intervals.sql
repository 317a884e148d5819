{{/*
intervals: plain records that do to a time-dependent store what the given ones ask for.

The first and last days of a key's stored intervals and of its records cut time into segments. Each segment goes to the
latest of those that cover it, and neighbouring segments with the same winner are joined again. All stored intervals are
then deleted and the results written; the usual fold leaves alone the ones that come out as they were.
*/}}
{{define "intervals"}}
{{$from := (index .Valid 0).Column}}{{$to := (index .Valid 1).Column}}
{{$key := join .Key.Columns ", "}}
with spans as materialized (
    select *,
        coalesce({{$from}}, date '0001-01-01') as _first,
        coalesce({{$to}}, date '9999-12-31') + 1 as _end
    from (
        select _order, _member, _writer, _mode, {{.Keys ""}}
            {{range .Values}}, {{if $.Write .}}{{.Column}}{{else}}{{$.Null .Type}} as {{.Column}}{{end}}{{end}}
        from {{.Relation}} r
        where _mode <> 'before'
        union all
        select -row_number() over (), 0, _writers, 'after', {{.Keys ""}} {{.Columns "" .Values}}
        from {{.Table}}
        where _closed = 0 and ({{$key}}) in (select {{$key}} from {{.Relation}} r)
    ) both_kinds
), edges as materialized (
    select *, row_number() over (order by {{$key}}, _day) as _edge
    from (select {{$key}}, _first as _day from spans union select {{$key}}, _end from spans) days
), segments as (
    select covered._edge, max(s._order) as _winner
    from spans s
    join edges opening on {{.SameFields "opening" "s" .Key}} and opening._day = s._first
    join edges closing on {{.SameFields "closing" "s" .Key}} and closing._day = s._end
    cross join lateral generate_series(opening._edge, closing._edge - 1) as covered(_edge)
    group by covered._edge
), runs as (
    select _winner, min(_edge) as _opening, max(_edge) + 1 as _closing
    from (select *, _edge - row_number() over (partition by _winner order by _edge) as _run from segments) numbered
    group by _winner, _run
), results as (
    select _member, _writer, 'delete' as _mode, {{.Keys ""}} {{.Columns "" .Values}}
    from spans
    where _order < 0
    union all
    select s._member, s._writer, 'after' {{.Columns "s" .Key}}, opening._day
        {{range .Values}},
            {{if eq .Column $to}} case when closing._day = s._end then s.{{$to}} else closing._day - 1 end
            {{else}} s.{{.Column}} {{end}}
        {{end}}
    from runs
    join spans s on s._order = runs._winner
    join edges opening on opening._edge = runs._opening
    join edges closing on closing._edge = runs._closing
    where s.{{template "writes"}}
)
select row_number() over (order by _mode = 'after') as _order, cast(null as bigint) as _record, * from results
{{end}}
