package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/source/postgres"
)

// Describe implements source.Kind.
func (Kind) Describe(ctx context.Context, outline *project.Project, c *project.Connection, known project.Tables) (project.Tables, error) {
	conn, err := connect(ctx, c.URL, nil)
	if err != nil {
		return nil, err
	}
	defer postgres.Close(conn)
	if err := refuseOldServer(ctx, conn); err != nil {
		return nil, err
	}
	entries, err := readCatalog(ctx, conn, outline, c, known, nil)
	if err != nil {
		return nil, postgres.Explain(err)
	}
	tables, locked := project.Tables{}, map[uint32]bool{}
	for id, e := range entries {
		table := describe(c, e, known[id])
		for i, column := range table.Columns {
			if column.Type == (record.Type{}) {
				if table.Columns[i].Type, err = fitNumeric(ctx, conn, e.shape, column.Name, locked); err != nil {
					return nil, err
				}
			}
		}
		tables[id] = table
	}
	return tables, nil
}

// fitNumeric does without the values of a table that is locked, since the whole stream waits for the answer.
func fitNumeric(ctx context.Context, conn *pgx.Conn, s *shape, column string, locked map[uint32]bool) (record.Type, error) {
	const lockNotAvailable = "55P03"
	if locked[s.OID] {
		return source.Decimal(0, 0), nil
	} else if _, err := conn.Exec(ctx, "set lock_timeout = '1s'"); err != nil {
		return record.Type{}, postgres.Explain(err)
	}
	fitting, err := postgres.FitNumeric(ctx, conn, s.rows(), column)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == lockNotAvailable {
		locked[s.OID], err = true, nil
	}
	return fitting, err
}

func refuseOldServer(ctx context.Context, conn *pgx.Conn) error {
	const oldest = 13
	var version int
	err := conn.QueryRow(ctx, "select current_setting('server_version_num')::int / 10000").Scan(&version)
	if err == nil && version < oldest {
		return fmt.Errorf("cdc needs PostgreSQL %d or later, and this is %d; upgrade it, or use poll", oldest, version)
	}
	return postgres.Explain(err)
}

// describe leaves the type of a new numeric column without a size to be chosen.
func describe(c *project.Connection, e entry, known project.Table) project.Table {
	table, s := project.Table{Schema: e.Schema, Name: e.Name, Unusable: e.unusable()}, e.shape
	if table.Missing = e.OID == 0; table.Unusable != "" {
		return table
	}
	if note := s.onlyInserts(); note != "" {
		table.Notes = append(table.Notes, note)
	} else {
		table.Key, table.WholeImages = s.Key, s.Identity == fullIdentity && !s.Partitioned
	}
	if table.WholeImages && len(table.Key) == 0 {
		table.Notes = append(table.Notes, "the table has no primary key, so only its inserts arrive, unless the source names a key")
	}
	ignoresNew := len(known.Columns) > 0 && c.Mirror.Has(s.Schema, s.Name) && c.Mirror.IgnoreNewColumns
	for _, column := range s.Columns {
		was := slices.IndexFunc(known.Columns, func(k project.Column) bool { return k.Number == column.Number || k.Name == column.Name })
		switch {
		case column.Generated:
			table.Notes = append(table.Notes, fmt.Sprintf("column %q is left out, since the log does not have generated values; compute it with a rule", column.Name))
		case ignoresNew && was < 0 && !slices.Contains(table.Key, column.Name):
			table.Notes = append(table.Notes, fmt.Sprintf("column %q is left out, since new_columns is ignore", column.Name))
		default:
			table.Columns = append(table.Columns, describeColumn(s, column, table, known))
		}
	}
	if len(table.Columns) == 0 {
		return project.Table{Schema: e.Schema, Name: e.Name, Unusable: "the table has no column that can be read"}
	}
	return table
}

func describeColumn(s *shape, c column, table, known project.Table) project.Column {
	described := project.Column{Name: c.Name, Native: c.Native, Number: c.Number, Type: postgres.TypeOf(c.Base, c.Modifier)}
	for _, was := range slices.Concat(known.Columns, known.Latest().Columns) {
		if described.Type == (record.Type{}) && was.Name == c.Name && was.Native == c.Native {
			described.Type = was.Type // it was chosen by the values, and stays whatever they are now
		}
	}
	if kind := described.Type.Kind; slices.Contains(table.Key, c.Name) && (kind == record.Double || kind == record.JSON) {
		described.Type = record.Type{Kind: record.Text} // these cannot be a store's key
	}
	const alwaysInline = 18 // digits that take less room than a pointer to them
	small := described.Type.Kind == record.Decimal && described.Type.Precision <= alwaysInline
	described.Large = c.Varying && !small && !table.WholeImages && len(table.Key) > 0 && !slices.Contains(table.Key, c.Name) &&
		(s.Partitioned || s.anyLeaf(func(l leaf) bool { return l.Toasts }))
	return described
}

func (e entry) unusable() string {
	name := e.Schema + "." + e.Name
	switch {
	case e.OID == 0 || e.shape == nil && (e.Kind == "r" || e.Kind == "p"):
		return "the database has no table " + name
	case e.shared:
		return "two tables are written " + name + ", since their names have dots; rename one"
	case e.shape == nil:
		return name + " is a view or a foreign table, whose changes are not in the log; read it with poll"
	case e.Partition:
		return name + " is a partition; read the table that it is part of"
	case e.shape.anyLeaf(func(l leaf) bool { return !l.Logged }):
		return name + " is unlogged, or has an unlogged or foreign partition, so its changes are not in the log; read it with poll"
	default:
		return ""
	}
}

// onlyInserts says why the table's updates and deletes cannot be published, or gives nothing if they can. PostgreSQL
// would refuse those statements to the database's users.
func (s *shape) onlyInserts() string {
	const firstToRefuseGenerated = 18
	isGenerated := func(c column) bool { return c.Generated }
	anyFull := s.anyLeaf(func(l leaf) bool { return l.Identity == fullIdentity })
	var cause, remedy string
	switch identity := "alter table " + s.quoted() + " replica identity default"; {
	case slices.ContainsFunc(s.Columns, func(c column) bool { return c.Generated && slices.Contains(s.Key, c.Name) }):
		cause, remedy = "its key has a generated column", "read it with poll"
	case s.Server >= firstToRefuseGenerated && anyFull && slices.ContainsFunc(s.Columns, isGenerated):
		cause, remedy = "it has replica identity full and a generated column", "in the source run: "+identity
	case s.Identity == fullIdentity && !s.Partitioned:
		return ""
	case len(s.Key) == 0:
		cause, remedy = "it has no primary key, or a deferrable one", "give it one"
	case s.Identity == noIdentity:
		cause, remedy = "its replica identity is nothing", "in the source run: "+identity
	case s.Partitioned && (s.Identity != defaultIdentity && s.Identity != fullIdentity ||
		s.anyLeaf(func(l leaf) bool { return l.Identity != defaultIdentity && l.Identity != fullIdentity })):
		cause, remedy = "not all of its partitions are identified by its primary key", "give it and each of them replica identity default"
	default:
		return ""
	}
	return "only the table's inserts arrive, since " + cause + "; for its updates and deletes, " + remedy
}
