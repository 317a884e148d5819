package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"freshet/internal/project"
	"freshet/internal/source/database"
)

// polledTable is a table with a source, a transfer and a store.
type polledTable struct {
	Table  string   `json:"table"`
	Source string   `json:"source"`
	Store  string   `json:"store"`
	Key    []string `json:"key,omitempty"`
	Cursor string   `json:"cursor,omitempty"`

	likely string // a column that looks like a cursor, though nothing shows that it is kept up
	small  bool
}

// smallTable is the most rows that are read in full as often as a cursor is polled.
const smallTable = 10_000

var likelyCursor = regexp.MustCompile(`(?i)updated?|modif|changed`)

func (p *databaseProject) planPolls(ctx context.Context, conn *database.Conn, c *project.Connection, tables []database.Listed) error {
	taken := map[string]bool{}
	free := func(wanted string) string {
		name := project.ObjectName(wanted)
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = project.ObjectName(fmt.Sprintf("%.14s_%d", wanted, n))
		}
		taken[strings.ToLower(name)] = true
		return name
	}
	for _, table := range tables {
		pull := &project.Pull{Connection: c, Table: project.Text{Value: table.Written}}
		var err error
		if pull.Found, err = conn.Describe(ctx, pull, project.Table{}); err != nil {
			return err
		} else if pull.Found.Unusable != "" {
			p.LeftOut = append(p.LeftOut, table.Written+" is left out: "+pull.Found.Unusable)
			continue
		}
		polled := polledTable{Table: table.Written, Store: table.Name}
		if !table.IsDefault {
			polled.Store = table.Schema + "_" + table.Name
		}
		polled.Store = free(polled.Store)
		if err := polled.study(ctx, conn, pull); err != nil {
			return err
		}
		p.Polled = append(p.Polled, polled)
	}
	for i := range p.Polled { // the stores have had the first choice
		p.Polled[i].Source = free(c.Name + "_" + p.Polled[i].Store)
	}
	if p.Tables = len(p.Polled); p.Tables == 0 {
		return fmt.Errorf("no table can be read:\n  %s", strings.Join(p.LeftOut, "\n  "))
	}
	return nil
}

// study takes a cursor only if every insert and update is sure to move it, and a key says which row has changed.
func (t *polledTable) study(ctx context.Context, conn *database.Conn, pull *project.Pull) error {
	table, fields := pull.Found, pull.Found.FieldNames()
	for _, column := range table.Key {
		t.Key = append(t.Key, fields[column])
	}
	stamped, err := conn.Stamped(ctx, table)
	if err != nil {
		return err
	}
	for _, column := range slices.Backward(table.Columns) {
		switch {
		case len(t.Key) == 0 || !column.Type.IsMoment() && !column.Moment.IsMoment():
		case slices.Contains(stamped, column.Name):
			t.Cursor = fields[column.Name]
		case likelyCursor.MatchString(column.Name):
			t.likely = fields[column.Name]
		}
	}
	rows := 0
	err = conn.Read(ctx, pull, []database.Selected{{}}, database.Rows{Limit: smallTable + 1}, func([][]byte) error {
		rows++
		return nil
	})
	t.small = rows <= smallTable
	return err
}

// polls gives the project's objects, and what its user should know about them.
func (p *databaseProject) polls() (yaml, advice string) {
	var sources, stores, transfers strings.Builder
	cursors := 0
	for _, t := range p.Polled {
		fmt.Fprintf(&sources, "  %s:\n    poll:\n      connection: %s\n      table: %s\n", yamlText(t.Source), yamlText(p.Connection), yamlText(t.Table))
		if t.Cursor != "" {
			cursors++
			fmt.Fprintf(&sources, "      cursor: %s # the database sets it on every insert and update\n", yamlText(t.Cursor))
		} else if t.likely != "" {
			fmt.Fprintf(&sources, "      # cursor: %s # only if every insert and update sets it\n", yamlText(t.likely))
		}
		if t.Cursor == "" && t.small {
			fmt.Fprintf(&sources, "      every: %s # while the table is small\n", project.DefaultEvery)
		}
		store := "kind: append"
		if len(t.Key) > 0 {
			var key []string
			for _, field := range t.Key {
				key = append(key, yamlText(field))
			}
			store = "key: [" + strings.Join(key, ", ") + "]"
		}
		fmt.Fprintf(&stores, "  %s: {%s}\n", yamlText(t.Store), store)
		errors := ""
		if len(t.Key) > 0 {
			errors = ", errors: {supersede: true}"
		}
		fmt.Fprintf(&transfers, "  %s: {from: %[1]s, to: %s%s}\n", yamlText(t.Source), yamlText(t.Store), errors)
	}
	const deletes = "Polling sees deletes only on a full extraction."
	yaml = "\n# " + deletes + " A source without a cursor makes one at each poll, every 5 minutes unless\n" +
		"# it says otherwise. One with a cursor reads only new and changed rows, until: freshet load SOURCE --full\n" +
		"sources:\n" + sources.String() + "\nstores:\n" + stores.String() + "\ntransfers:\n" + transfers.String()
	advice = fmt.Sprintf("%s\n  %s without a cursor: read in full at each poll\n  %s with a cursor: deleted rows stay until freshet load SOURCE --full\n",
		deletes, count(int64(len(p.Polled)-cursors), "table"), count(int64(cursors), "table"))
	for _, line := range p.LeftOut {
		advice += line + "\n"
	}
	return yaml, advice
}
