{{define "columns"}}
(
    _opened bigint not null,           -- the activation that wrote this version
    _closed bigint not null default 0, -- the one that ended it, or 0, which is quicker to scan and to update than NULL
    _new boolean not null,             -- no version came just before it
    _gone boolean                      -- none came just after it
    {{if .Hash}}, _hash {{.HashType}}{{.ScannedText}}{{end}}
    {{range .Bookkeeping}}, {{.}} bigint{{end}}
    {{if .IsAppend}}, _record bigint, _part integer, _origin text{{end}}
    {{if .HasHiddenShard}}, _shard integer not null{{end}}
    {{range .Stored}}, {{.Column}} {{$.ColumnType .}}{{end}}
)
{{end}}

{{define "create"}}
create table {{.Table}} {{template "columns" .}};
create table {{.Past}} {{template "columns" .Unscanned}};
{{if .Indexed}}
    {{if .Key}}
    create unique index on {{.Table}} ({{template "indexed key" .}}) {{.OftenWritten}} where _closed = 0;
    {{else}}
    create index on {{.Table}} (_record) where _closed = 0;
    {{end}}
    create index on {{.Past}} (_opened);
    create index on {{.Past}} (_closed);
    create index on {{.Table}} (_opened) {{.OftenWritten}};
    create index on {{.Table}} (_closed) {{.OftenWritten}} where _closed > 0;
{{end}}
{{.Distribute .Table .ShardColumn}}{{.Distribute .Past .ShardColumn}}
insert into freshet.stores values ({{.ID}}, 0, 0, 0, 0, 0, 0, '');
{{end}}

{{define "create contributions"}}
drop table if exists {{.Contributions}};
{{if .Recounted}}
    create table {{.Contributions}} (
        _values text{{.ScannedText}}, -- all that follow, as one text
        _count bigint
        {{range .Key}}, {{.Column}} {{$.Type .Type}}{{end}}
        {{if .HasHiddenShard}}, _shard integer not null{{end}}
        {{range .Recounted}}, {{.Column}} {{$.Type .Type}}{{end}}
    );
    {{if .Indexed}}
    create index on {{.Contributions}} (_values);
    create index on {{.Contributions}} ({{template "indexed key" .}});
    {{end}}
    {{.Distribute .Contributions .ShardColumn}}
{{end}}
{{end}}

{{/* An aggregate's keys are compared as arrays, in which NULL equals NULL. */}}
{{define "indexed key"}}
{{range $i, $field := .RowKey}}{{if $i}}, {{end}}{{if $.IsAggregate}}(array[{{.Column}}]){{else}}{{.Column}}{{end}}{{end}}
{{if .HasHiddenShard}}, _shard{{end}}
{{end}}
