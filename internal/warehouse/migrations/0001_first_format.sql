-- This runs on DuckDB and on PostgreSQL. Times are microseconds since 1970. There are no keys, because DuckDB would
-- back them with indexes; writers take turns instead. Each store and each error stack adds tables of its own.

create schema if not exists changes;
create schema if not exists history;

-- Every version of each store's, transfer's and view's definition, as JSON. The id outlasts a change of name.
create table freshet.definitions (
    kind text not null,
    id integer not null,
    version integer not null,
    name text not null,
    definition text not null,
    defined_at bigint not null
);

-- Every version of each object's definition, as the user wrote it. The digests are of the values of its ${NAME}s.
create table freshet.revisions (
    kind text not null,
    name text not null,
    version integer not null,
    action text not null,
    yaml text not null,
    digests text not null,
    done_by text not null,
    done_at bigint not null
);

-- The stores and transfers that have been dropped, and the sources whose data has yet to be removed.
create table freshet.drops (
    kind text not null,
    id integer not null,
    name text not null,
    fate text not null
);

-- The staging whose packages the positions count.
create table freshet.staging (
    id text not null
);

-- The views that exist now, so that a start replaces them only if they changed.
create table freshet.views (
    ordinal integer not null,
    name text not null,
    query text not null
);

create table freshet.stores (
    store integer not null,
    last_activation bigint not null,
    activated_at bigint not null,
    row_count bigint not null,
    pruned_up_to bigint not null, -- see store.State for this and the rest
    pruned_at bigint not null,
    forgotten_up_to bigint not null,
    outdated text not null
);

-- The journal: see store.Origin. Numbers rise, and may have gaps.
create table freshet.activations (
    store integer not null,
    activation bigint not null,
    activated_at bigint not null,
    arrived_at bigint not null,
    changes bigint not null,
    transfer integer not null,
    request text not null,
    rules_version integer not null,
    input text not null,
    input_after bigint not null,
    input_up_to bigint not null,
    record_after bigint not null,
    record_up_to bigint not null,
    extent text not null,
    variables text not null,
    alone boolean not null,
    void boolean not null
);

-- The source requests that have been undone. Transfers pass over their packages.
create table freshet.withdrawals (
    source text not null,
    request bigint not null,
    record_after bigint not null,
    record_up_to bigint not null,
    done_by text not null,
    done_at bigint not null
);

-- The tables that an erasure has deleted from, until their files have been cleared of that.
create table freshet.scrubs (
    name text not null
);

-- The erasures whose keys are kept for a subscriber. See feed.erasure.
create table freshet.erasures (
    store integer not null,
    subscriber bigint not null,
    activation bigint not null,
    started bigint not null,
    served bigint not null,
    restates boolean not null,
    records bigint not null,
    erased_at bigint not null
);

-- How far each transfer has read: a package of a source, or an activation of a store.
create table freshet.positions (
    transfer integer not null,
    reached bigint not null,
    records bigint not null,
    stacked bigint not null,
    last_request bigint not null,
    open_request bigint not null,
    red_request bigint not null,
    grouping_rule text not null,
    accepts_gap boolean not null,
    seal bigint not null
);

create table freshet.requests (
    transfer integer not null,
    number bigint not null,
    id text not null,
    kind text not null,
    status text not null,
    source_request bigint not null,
    rules_version integer not null,
    opened_at bigint not null,
    closed_at bigint,
    messages text not null,
    extent text not null,
    variables text not null,
    reached_before bigint not null,
    input_after bigint not null,
    input_up_to bigint not null,
    record_after bigint not null,
    record_up_to bigint not null,
    shift bigint not null,
    judged bigint not null,
    base bigint not null,
    released boolean not null,
    due_again boolean not null,
    records bigint not null,
    applied bigint not null,
    filtered bigint not null,
    failed bigint not null,
    held bigint not null,
    waiting bigint not null,
    superseded bigint not null,
    discarded bigint not null,
    retried bigint not null,
    undone bigint not null,
    fetched bigint not null,
    warnings bigint not null
);

-- What operators did to stacked records.
create table freshet.stack_log (
    transfer integer not null,
    record bigint not null,
    action text not null,
    detail text not null,
    done_by text not null,
    done_at bigint not null
);
