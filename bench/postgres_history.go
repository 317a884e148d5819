package main

import (
	"context"
	"iter"
)

var (
	historyContender = &contender{"history", "PostgreSQL with a history trigger", appendCSV, standardSQL, startWithHistory(historyTrigger)}
	indexedContender = &contender{"indexed", "PostgreSQL with an indexed history", appendCSV, standardSQL, startWithHistory(historyTrigger + changeIndexes)}
)

// historyTrigger is the cheapest that keeps every version with its period. It runs once for a statement, not for each
// row, and its table has no index.
const historyTrigger = `
	alter table bookings add column valid_from timestamptz not null default now();
	create table bookings_history (like bookings, valid_to timestamptz not null);
	create function keep_history() returns trigger language plpgsql as $$
	begin
		insert into bookings_history select *, now() from replaced;
		return null;
	end $$;
	create trigger updated after update on bookings referencing old table as replaced
		for each statement execute function keep_history();
	create trigger deleted after delete on bookings referencing old table as replaced
		for each statement execute function keep_history()`

// changeIndexes find the changes since some time without a scan, as a store's do for feeds and the stores downstream.
const changeIndexes = `;
	create index on bookings (valid_from);
	create index on bookings_history (valid_from);
	create index on bookings_history (valid_to)`

// withHistory is a PostgreSQL that keeps the rows which it replaces, as a store does.
type withHistory struct {
	*postgres
	script string // that follows the preload
}

func startWithHistory(script string) func(context.Context, string, dataset, options) (system, error) {
	return func(ctx context.Context, dir string, data dataset, _ options) (system, error) {
		p, err := openPostgres(ctx, dir, data, withoutSenders...)
		if err != nil {
			return nil, err
		}
		p.assignments += ", valid_from = excluded.valid_from"
		return withHistory{p, script}, nil
	}
}

func (h withHistory) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	if err := h.postgres.Preload(ctx, bodies); err != nil {
		return err
	}
	return h.exec(ctx, h.script)
}
