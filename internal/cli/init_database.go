package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/source/database"
)

// databaseProject is a project that keeps the tables of a database in step.
type databaseProject struct {
	File       string        `json:"file"` // the project's
	Connection string        `json:"connection"`
	Variable   string        `json:"variable"` // in .env, with the URL
	Tables     int           `json:"tables"`
	Mirror     []string      `json:"mirror,omitempty"`
	Polled     []polledTable `json:"polled,omitempty"`
	LeftOut    []string      `json:"left_out,omitempty"`
}

func (s *session) initFromDatabase(ctx context.Context, address string, poll bool, path string) error {
	if file, ok := database.SQLitePath(address); ok {
		address = "sqlite:" + pathFrom(s.dir, file)
	}
	conn, err := database.Connect(ctx, address, s.dir)
	if err != nil {
		return err
	}
	defer conn.Close()
	tables, err := conn.Tables(ctx)
	if err != nil {
		return err
	} else if len(tables) == 0 {
		return errors.New("the database has no table that this user can see; check the URL's database and the user's privileges")
	}
	p := databaseProject{File: path, Connection: connectionName(address), Tables: len(tables)}
	connection := &project.Connection{Object: project.Object{Name: p.Connection}, URL: address}
	if connection.IsPostgres() && !poll {
		p.Mirror = mirrorPatterns(tables)
	} else if err := p.planPolls(ctx, conn, connection, tables); err != nil {
		return err
	}
	if p.Variable, err = keepSecret(s.dir, p.Connection, address); err != nil {
		return err
	}
	text := fmt.Sprintf("# After a change, \"freshet check\" lists whatever is wrong.\n\nconnections:\n  %s:\n    url: ${%s} # in .env\n",
		yamlText(p.Connection), p.Variable)
	rest, advice := p.polls()
	if p.Mirror != nil {
		var patterns []string
		for _, pattern := range p.Mirror {
			patterns = append(patterns, yamlText(pattern))
		}
		rest = "    # Each of these tables gets a store, which follows the database's log. Those that are made later do too.\n" +
			"    mirror: [" + strings.Join(patterns, ", ") + "]\n"
		advice = "Mirroring needs wal_level = logical and some privileges; check names what is missing. " +
			"If those are not to be had, init with --poll.\n"
	}
	if err := writeProject(s.dir, []byte(text+rest)); err != nil {
		return err
	}
	return s.result(p, "Wrote %s, with %s. The URL is in .env, as %s.\n%sNext:\n  %s check\n  %[5]s serve\n",
		path, count(int64(p.Tables), "table"), p.Variable, advice, s.program())
}

// connectionName is the name of the database, which is no secret.
func connectionName(address string) string {
	var name string
	if file, ok := database.SQLitePath(address); ok {
		name, _, _ = strings.Cut(filepath.Base(file), ".")
	} else if parsed, err := url.Parse(address); err == nil {
		settings := parsed.Query()
		name = cmp.Or(settings.Get("database"), settings.Get("dbname"), settings.Get("defaultSchema"), parsed.Path)
	}
	return project.ObjectName(format.Identifier(name, "db"))
}

// mirrorPatterns has one for each schema.
func mirrorPatterns(tables []database.Listed) (patterns []string) {
	for _, table := range tables {
		// A dot would end the schema, so any character stands for it.
		pattern := strings.ReplaceAll(patternCharacter.ReplaceAllString(table.Schema, `\$0`), ".", "?") + ".*"
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
