package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/warehouse"
)

// On an engine with several nodes, all versions of a key are on one of them. An activation sends each record there
// first, and every later statement joins only rows of one node, which it has to say by comparing the ShardColumn.

// hiddenShard stands in for the key of an aggregate, which may be NULL.
const hiddenShard = "_shard"

// HasHiddenShard reports whether the tables have that column.
func (t table) HasHiddenShard() bool { return t.Distributed() && t.IsAggregate() }

// ShardColumn is the one by which the rows are spread. It is empty if they are not.
func (t table) ShardColumn() string {
	switch {
	case !t.Distributed() || t.Replicated:
		return ""
	case t.IsAggregate():
		return hiddenShard
	case t.IsAppend():
		return "_record"
	default:
		return t.Key[0].Column()
	}
}

func (t table) shardOfKey() string {
	return fmt.Sprintf(t.ShardOf, strings.Join(t.Key.Columns(), ", "))
}

// AndShard adds the ShardColumn to a list of columns.
func (t table) AndShard() string {
	if column := t.ShardColumn(); column != "" {
		return ", " + column
	}
	return ""
}

// Beside adds to the condition of a join, which goes by other columns, that both rows are on one node.
func (t table) Beside(left, right string) string {
	if column := t.ShardColumn(); column != "" {
		return fmt.Sprintf(" and %s.%s = %s.%[2]s", left, column, right)
	}
	return ""
}

// Pinned adds what a RowID leaves open about the stored row s: that it is the row of n, and meets a condition which
// lets an index find it.
func (t table) Pinned(condition string) string {
	switch {
	case !t.Distributed():
		return ""
	case t.IsAppend():
		return " and " + condition + " and " + t.SameRow("n", "s")
	default:
		return " and " + condition + " and " + t.SameKey("n", "s")
	}
}

// Pins are the columns that Pinned reads of n, apart from the Bookkeeping.
func (t table) Pins() []string {
	switch {
	case !t.Distributed():
		return nil
	case t.IsAppend():
		return t.Identity()[1:]
	default:
		return t.keyColumns()
	}
}

// Near is the table, for an outer join that finds current rows. A query gives the values that the first field of their
// key can have, so that the nodes need not send all their rows.
func (s *Store) Near(dialect warehouse.Dialect, values string) string {
	if (table{s, dialect}).ShardColumn() == "" {
		return s.Table()
	}
	return fmt.Sprintf("(select * from %s where _closed = 0 and %s in (%s))", s.Table(), s.Key[0].Column(), values)
}

// moves reports whether the rows belong on other nodes than under an earlier definition.
func (t table) moves(earlier *Store) bool {
	return t.Distributed() && (t.Replicated != earlier.Replicated || !slices.Equal(t.Key, earlier.Key))
}

// moved puts a script that changes the tables between their gathering and their distribution.
func (t table) moved(earlier *Store, script string) string {
	if len(earlier.Recounted) > 0 {
		script = t.Gather(t.Contributions()) + script
	}
	for _, name := range t.Tables() {
		if script = t.Gather(name) + script; t.HasHiddenShard() {
			script += fmt.Sprintf("update %s set %s = %s;\n", name, hiddenShard, t.shardOfKey())
		}
		script += t.Distribute(name, t.ShardColumn())
	}
	if len(t.Recounted) > 0 {
		script += t.Distribute(t.Contributions(), t.ShardColumn())
	}
	return script
}

// FoldsApart reports whether the fold is a work table. The nodes cannot join the union behind it with several others.
func (a *activation) FoldsApart() bool {
	return a.ShardColumn() != "" && (len(a.RecountedWrites()) > 0 || a.Folds() && !a.IsAggregate())
}

// scatter sends the records to the nodes of their keys.
func (a *activation) scatter(ctx context.Context) error {
	if a.HasHiddenShard() {
		a.Relation = fmt.Sprintf("(select *, %s as %s from %s r)", a.shardOfKey(), hiddenShard, a.Relation)
	}
	if a.ShardColumn() == "" {
		return nil
	}
	_, err := a.fill(ctx, "_scattered", "select * from "+a.Relation+" r")
	a.Relation = "_scattered"
	return err
}

// fill computes a work table that has the ShardColumn, on the nodes that have the store.
func (a *activation) fill(ctx context.Context, work, query string) (int64, error) {
	if column := a.ShardColumn(); column != "" {
		return a.tx.ComputeBeside(ctx, work, query, a.Table(), column)
	}
	return a.tx.Compute(ctx, work, query)
}
