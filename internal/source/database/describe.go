package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// from is what a query selects a source's rows from.
func (c *Conn) from(pull *project.Pull, table project.Table) string {
	if pull.Query.Value != "" {
		return sqltext.Enclose(sqltext.Trim(pull.Query.Value)) + " polled"
	}
	return c.qualified(table) + " polled"
}

func (c *Conn) qualified(table project.Table) string {
	if table.Schema == "" {
		return c.quote(table.Name)
	}
	return c.quote(table.Schema) + "." + c.quote(table.Name)
}

// meanings lists the tables that a name may stand for, the most literal first.
func meanings(written string) (tables []project.Table) {
	if names := sqltext.References(written); strings.Contains(written, `"`) && len(names) == 1 && len(names[0].Parts) <= 2 {
		parts := append([]string{""}, names[0].Parts...)
		tables = append(tables, project.Table{Schema: parts[len(parts)-2], Name: parts[len(parts)-1]})
	}
	spellings := []string{written}
	for _, folded := range []string{strings.ToLower(written), strings.ToUpper(written)} {
		if folded != written {
			spellings = append(spellings, folded)
		}
	}
	for _, spelling := range spellings {
		if schema, name, qualified := strings.Cut(spelling, "."); qualified {
			tables = append(tables, project.Table{Schema: schema, Name: name})
		}
		tables = append(tables, project.Table{Name: spelling})
	}
	return tables
}

// outline gives a table with the names and native types of its columns, or else with the reason why it is Unusable.
func (c *Conn) outline(ctx context.Context, pull *project.Pull) (project.Table, error) {
	var first *refusal
	tables := meanings(pull.Table.Value)
	for _, table := range tables {
		watched, unwatch := c.silence.watch(ctx, patienceForRows)
		columns, err := c.session.columns(watched, "select * from "+c.from(pull, table)+" where 1 = 0")
		err = c.explain(watched, err)
		unwatch()
		refused, ok := errors.AsType[*refusal](err)
		if table.Columns = columns; !ok {
			return usable(table), err
		} else if first == nil {
			first = refused
		}
	}
	why, err := c.whyNot(ctx, pull, tables[0], first)
	return project.Table{Unusable: why}, err
}

func usable(table project.Table) project.Table {
	seen := map[string]bool{}
	for _, column := range table.Columns {
		if seen[column.Name] {
			return project.Table{Unusable: fmt.Sprintf("it has two columns named %q; rename one with AS", column.Name)}
		}
		seen[column.Name] = true
	}
	if len(seen) == 0 {
		return project.Table{Unusable: "it has no columns"}
	}
	return table
}

func (c *Conn) whyNot(ctx context.Context, pull *project.Pull, table project.Table, refused *refusal) (string, error) {
	if refused.fault == denied {
		user, err := c.texts(ctx, c.user)
		if pull.Query.Value != "" {
			return fmt.Sprintf("%s; for each table of the query, run there: %s", refused, c.grant("TABLE", "", strings.Join(user, ""))), err
		}
		return fmt.Sprintf("%s; run there: %s", refused, c.grant(c.qualified(table), table.Schema, strings.Join(user, ""))), err
	} else if refused.fault != missing || pull.Query.Value != "" {
		return refused.Error(), nil
	}
	listed, err := c.Tables(ctx)
	var names []string
	for _, one := range listed {
		names = append(names, one.Written)
	}
	return fmt.Sprintf("connection %q has no table %q%s", pull.Connection.Name, pull.Table.Value, problem.Suggest(pull.Table.Value, names)), err
}

// Describe asks about the table or query of a pull. A column that is known, and has not changed, keeps its type.
func (c *Conn) Describe(ctx context.Context, pull *project.Pull, known project.Table) (project.Table, error) {
	table, err := c.outline(ctx, pull)
	if err != nil || table.Unusable != "" {
		return table, err
	}
	var open []*project.Column
	for i, column := range table.Columns {
		if at := slices.IndexFunc(known.Columns, func(was project.Column) bool { return isSame(was, column) }); at >= 0 {
			table.Columns[i] = known.Columns[at]
		} else if column.Type.Kind == 0 {
			open = append(open, &table.Columns[i])
		}
	}
	if err = c.fit(ctx, c.from(pull, table), open); err == nil && pull.Query.Value == "" {
		table.Key, err = c.texts(ctx, c.key, table.Schema, table.Name)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return project.Table{Unusable: refused.Error()}, nil
	}
	for _, name := range table.Key {
		if column, ok := table.Column(name); !ok || column.Type.Kind == record.Double || column.Type.Kind == record.JSON {
			table.Key = nil // no store can have it
		}
	}
	return table, err
}

func isSame(a, b project.Column) bool { return a.Name == b.Name && a.Native == b.Native }

// HasChanged reports whether a pull's columns, or the reason why it has none, are no longer those that were found.
func (c *Conn) HasChanged(ctx context.Context, pull *project.Pull) (bool, error) {
	was := pull.Found.Latest()
	now, err := c.outline(ctx, pull)
	return err == nil && !slices.EqualFunc(was.Columns, now.Columns, isSame), err
}

// Listed is a table that the connection's user can see.
type Listed struct {
	Schema, Name string
	IsDefault    bool   // its schema goes without saying
	Written      string // as the setting table names it
}

// Tables lists all but the database's own.
func (c *Conn) Tables(ctx context.Context) (tables []Listed, err error) {
	err = c.each(ctx, c.tables, nil, nil, func(values [][]byte) error {
		table := Listed{Schema: string(values[0]), Name: string(values[1]), IsDefault: string(values[2]) == "1"}
		parts := []string{table.Schema, table.Name}
		if table.IsDefault {
			parts = parts[1:]
		}
		if strings.ContainsAny(strings.Join(parts, ""), `."`) {
			for i := range parts {
				parts[i] = sqltext.Name(parts[i])
			}
		}
		table.Written = strings.Join(parts, ".")
		tables = append(tables, table)
		return nil
	})
	return tables, err
}

// Stamped lists the columns that the database itself sets to the time of each insert and update.
func (c *Conn) Stamped(ctx context.Context, table project.Table) ([]string, error) {
	return c.texts(ctx, c.stamped, table.Schema, table.Name)
}

// Estimate is about the number of a table's rows, or 0 if the database does not say.
func (c *Conn) Estimate(ctx context.Context, table project.Table) (rows int64) {
	if table.Name == "" {
		return 0
	}
	if texts, _ := c.texts(ctx, c.estimate, table.Schema, table.Name); len(texts) > 0 { // it only serves to show progress
		rows, _ = strconv.ParseInt(texts[0], 10, 64)
	}
	return max(rows, 0)
}
