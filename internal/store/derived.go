package store

import (
	"slices"

	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// DerivedColumns follow from the other columns of their row, in a way that depends on the engine. A backup leaves them out.
var DerivedColumns = []string{"_hash", "_values", "_shard"}

// Derived gives those columns' expressions on an engine, by table and column.
func (s *Store) Derived(dialect warehouse.Dialect) map[string]map[string]string {
	t, versions := table{s, dialect}, map[string]string{}
	contributions := map[string]string{"_values": sqltext.Fingerprint(slices.Concat(s.Key, s.Recounted).Columns())}
	if t.Hashed() {
		versions["_hash"] = t.HashOf()
	}
	if t.HasHiddenShard() {
		versions[hiddenShard], contributions[hiddenShard] = t.shardOfKey(), t.shardOfKey()
	}
	return map[string]map[string]string{s.Table(): versions, s.Past(): versions, s.Contributions(): contributions}
}
