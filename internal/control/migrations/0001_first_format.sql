-- This runs on SQLite and on PostgreSQL. Times are microseconds since 1970.

create table settings (
    name text primary key,
    value text not null
);

-- Every version of each source's schema, as JSON.
create table source_schemas (
    source text not null,
    version integer not null,
    definition text not null,
    defined_at bigint not null,
    primary key (source, version)
);

-- A stream's row is its lock, and counts its seals. A pulled one has staged all that its database had at fresh_at.
create table streams (
    name text primary key,
    last_seal bigint not null,
    source_position text not null,
    fresh_at bigint
);

-- The tables that sources read, as their databases last described them. See project.Table.
create table source_tables (
    name text primary key,
    definition text not null
);

-- How each cdc source's table stood when it was last in step. See cdc.standing.
create table captured_tables (
    source text primary key,
    stream text not null,
    standing text not null
);

-- A source's newest request has the counters that number its packages and records.
create table source_requests (
    source text not null,
    number bigint not null,
    opened_at bigint not null,
    closed_at bigint,
    closed_by text not null,
    first_package bigint not null,
    last_package bigint not null,
    records bigint not null,
    invalid bigint not null,
    first_record bigint not null,
    is_full boolean not null,
    file text not null,
    primary key (source, number)
);
create index full_requests on source_requests (source, number) where is_full;

-- The Arrow data comes last, so that SQLite reads the other columns without touching it. A package that was written
-- as part of a draft has its data there.
create table package_entries (
    source text not null,
    number bigint not null,
    request bigint not null,
    schema_version integer not null,
    first_record bigint not null,
    records bigint not null,
    invalid bigint not null,
    size bigint not null,
    seal bigint not null,
    staged_at bigint not null,
    due_since bigint not null,
    draft text,
    part bigint,
    data bytea,
    primary key (source, number)
);

-- The drafts that are being written, or that a member has left.
create table open_drafts (
    draft text primary key,
    member text not null
);

create table draft_parts (
    draft text not null,
    part bigint not null,
    source text not null,
    data bytea not null,
    primary key (draft, part)
);

-- This is for reading. Whoever deletes a package deletes its entry, and its part of a draft if it has one.
create view packages as
select e.source, e.number, e.request, e.schema_version, e.first_record, e.records, e.invalid, e.size, e.seal, e.staged_at,
    e.due_since, coalesce(e.data, d.data) as data
from package_entries e left join draft_parts d on d.draft = e.draft and d.part = e.part;

create table undeclared_fields (
    source text not null,
    name text not null,
    records bigint not null,
    primary key (source, name)
);

create table push_keys (
    source text not null,
    idempotency_key text not null,
    body_digest bytea not null,
    request bigint not null,
    records bigint not null,
    invalid bigint not null,
    pushed_at bigint not null,
    primary key (source, idempotency_key)
);
create index push_keys_by_age on push_keys (source, pushed_at);

-- The digests of the rows that a source's next poll reads again. See poll.window.
create table poll_windows (
    source text primary key,
    digests bytea not null
);

-- What was last loaded from each path. The stamp spares reading a file that has not been touched since.
create table loaded_files (
    source text not null,
    path text not null,
    stamp text not null,
    size bigint not null,
    digest bytea not null,
    request bigint not null,
    primary key (source, path)
);

-- Only the digests of secrets are kept. What a token allows is JSON: see auth.Grant.
create table tokens (
    name text primary key,
    digest bytea not null unique,
    allows text not null,
    created_by text not null,
    created_at bigint not null
);

-- The monitor's sessions, and the links that start one. Each has the digest of the token that it stands for.
create table sessions (
    digest bytea primary key,
    kind text not null,
    token bytea not null,
    ends_at bigint not null
);

create table daemons (
    number integer primary key,
    running boolean not null,
    changed_by text not null,
    changed_at bigint not null
);

-- See daemon.Assignment.
create table assignments (
    source text primary key,
    daemon integer not null,
    declared integer not null,
    assigned boolean not null,
    changed_by text not null,
    changed_at bigint not null
);

-- A chain's row is its lock. Its schedule has been served up to scheduled_to.
create table chains (
    name text primary key,
    enabled boolean not null,
    schedule text not null,
    scheduled_to bigint not null,
    last_run bigint not null
);

-- The last request of each source that has started a chain, or was closed before the chain listened.
create table chain_closes (
    chain text not null,
    source text not null,
    request bigint not null,
    primary key (chain, source)
);

-- The steps are JSON, so that a run is saved whole or not at all.
create table chain_runs (
    chain text not null,
    number bigint not null,
    status text not null,
    outcome text not null,
    started_by text not null,
    queued_at bigint not null,
    started_at bigint,
    ended_at bigint,
    cancels integer not null,
    steps text not null,
    member text not null, -- that runs its steps; empty for none
    server text not null, -- the name of the last one
    primary key (chain, number)
);
create index unfinished_runs on chain_runs (chain, number) where ended_at is null;

-- The alerts that have started and not ended, and the messages about them that have yet to be delivered.
create table alerts (
    kind text not null,
    subject text not null,
    text text not null,
    since bigint not null,
    primary key (kind, subject)
);

create table alert_messages (
    number bigint primary key,
    body text not null,
    failure text not null -- of its last delivery; empty before the first
);

-- See feed.subscriber. The positions are tokens.
create table subscribers (
    id bigint primary key,
    store integer not null,
    born bigint not null,
    name text not null,
    confirmed text not null default '',
    offered text not null default '',
    serial bigint not null default 0,
    started bigint not null default 0,
    served bigint not null default 0,
    moved_at bigint,
    url text not null default '',
    notified bigint not null default -1,
    failure text not null default '',
    unique (store, born, name)
);

-- The processes that share a PostgreSQL database: see package cluster. It is seen by the database's clock.
create table members (
    id text primary key,
    state text not null,
    seen_at bigint not null,
    about text not null
);

create table duties (
    name text primary key,
    member text not null references members on delete cascade
);

create table questions (
    id text primary key,
    asker text not null references members on delete cascade,
    asked text not null,
    errand text not null,
    question text not null,
    answer text
);

-- The number of the last plan that has touched each object.
create table touched_objects (
    name text primary key,
    plan bigint not null
);
