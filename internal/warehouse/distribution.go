package warehouse

import (
	"fmt"

	"freshet/internal/sqltext"
)

// Distribution is how an engine spreads tables over several nodes. It is empty on one that does not. The texts are
// patterns for fmt, and each statement can be repeated.
type Distribution struct {
	// ByColumn spreads a table (1) by a column (2). Tables whose columns have one type keep equal values on one node.
	ByColumn string
	// ToAll gives every node a copy of a table, and ToOne takes either back.
	ToAll, ToOne string
	// ShardOf gives an integer for a list of values, which may be NULL.
	ShardOf string
	// Merged is a subquery that keeps the order of a query (1), which the nodes' parts of it would lose.
	Merged string
	// Fenced is a query for the rows of a subquery (1), which is planned apart from what reads it, but for its conditions.
	Fenced string
}

// Distributed reports whether the engine has several nodes.
func (d Distribution) Distributed() bool { return d.ByColumn != "" }

// Distribute is a script that spreads a table by a column, or without one copies it to every node.
func (d Distribution) Distribute(table, column string) string {
	switch {
	case !d.Distributed():
		return ""
	case column == "":
		return fmt.Sprintf(d.ToAll, table) + ";\n"
	default:
		return fmt.Sprintf(d.ByColumn, table, column) + ";\n"
	}
}

// InOrder encloses a query so that whatever reads just that gets its rows in their order.
func (d Distribution) InOrder(query string) string {
	if d.Merged != "" && sqltext.HasWord(query, "order") {
		return fmt.Sprintf(d.Merged, Subquery(query))
	}
	return Subquery(query)
}

// ViewOf gives the text with which to create a view.
func (d Distribution) ViewOf(query string) string {
	if d.Fenced != "" && sqltext.HasWord(query, "union") {
		return fmt.Sprintf(d.Fenced, Subquery(query))
	}
	return query
}

// Gather is a script that takes Distribute back.
func (d Distribution) Gather(table string) string {
	if !d.Distributed() {
		return ""
	}
	return fmt.Sprintf(d.ToOne, table) + ";\n"
}
