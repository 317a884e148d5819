package query

import (
	"context"
	"sync"

	"freshet/internal/warehouse"
)

// Vet holds a query to a sandbox, and gives what it reads.
type Vet func(ctx context.Context, sql string) ([]warehouse.Relation, error)

// Bindings keeps what queries read and return, since dashboards repeat theirs. It is for relations that never change,
// like those of one plan. The zero value is ready.
type Bindings struct {
	mutex sync.Mutex
	known map[string]binding // by query
}

type binding struct {
	relations []warehouse.Relation
	columns   []warehouse.Column
}

const mostKept, longestKept = 256, 16 << 10

// Of has the engine bind a query that vet lets pass, unless both have been done before.
func (b *Bindings) Of(ctx context.Context, engine warehouse.Engine, sql string, vet Vet) ([]warehouse.Relation, []warehouse.Column, error) {
	b.mutex.Lock()
	known, ok := b.known[sql]
	b.mutex.Unlock()
	if ok {
		return known.relations, known.columns, nil
	}
	relations, err := vet(ctx, sql)
	if err != nil {
		return nil, nil, err
	}
	columns, err := engine.Describe(ctx, sql)
	if err == nil && len(sql) <= longestKept {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.known == nil || len(b.known) >= mostKept {
			b.known = map[string]binding{}
		}
		b.known[sql] = binding{relations, columns}
	}
	return relations, columns, err
}
