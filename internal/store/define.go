package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// table is a store on an engine. The statements in the .sql files are written in its terms.
type table struct {
	*Store
	warehouse.Dialect
}

// Hashed reports whether rows carry a hash of their values, which spares reading them to see that they changed.
func (t table) Hashed() bool { return t.Hash != "" && len(t.Key) > 0 && len(t.Values()) > 0 }

// HashOf is the hash of the values in the row at hand.
func (t table) HashOf() string { return fmt.Sprintf(t.Hash, strings.Join(t.Values().Columns(), ", ")) }

// ColumnType is the type of a field's column.
func (t table) ColumnType(field record.Field) string {
	if field.Type.Kind == record.Text && t.Key.Has(field) {
		return t.Type(field.Type) + t.ScannedText
	}
	return t.Type(field.Type)
}

// Unscanned is the table as it is defined for versions that no activation reads.
func (t table) Unscanned() table {
	t.ScannedText = ""
	return t
}

// Columns lists fields for a select, each after a comma, from the relation with the given alias if there is one.
func (t table) Columns(alias string, fields record.Fields) string {
	if alias != "" {
		alias += "."
	}
	return strings.Join(fields.Map(func(f record.Field) string { return ", " + alias + f.Column() }), "")
}

// Keys lists the columns of the row key.
func (t table) Keys(alias string) string {
	if alias != "" {
		alias += "."
	}
	return alias + strings.Join(t.keyColumns(), ", "+alias)
}

func (t table) keyColumns() []string {
	if t.HasHiddenShard() {
		return append(t.RowKey().Columns(), hiddenShard)
	}
	return t.RowKey().Columns()
}

// SameKey joins two relations by the row key. Only an aggregate can have NULL in it, as a GROUP BY can.
func (t table) SameKey(left, right string) string {
	same := t.SameFields(left, right, t.RowKey())
	if t.HasHiddenShard() {
		same += t.Beside(left, right)
	}
	return same
}

// SameRow joins two relations by the Identity.
func (t table) SameRow(left, right string) string {
	if !t.IsAppend() {
		return t.SameFields(left, right, t.RowKey())
	}
	return fmt.Sprintf("%s._writers = %s._writers and %[1]s._record = %[2]s._record and %[1]s._part = %[2]s._part", left, right)
}

// SameFields joins two relations by some fields of the key.
func (t table) SameFields(left, right string, fields record.Fields) string {
	pattern := "%s = %s"
	if t.IsAggregate() {
		pattern = t.Same
	}
	return strings.Join(fields.Map(func(f record.Field) string {
		return fmt.Sprintf(pattern, left+"."+f.Column(), right+"."+f.Column())
	}), " and ")
}

// SameValues compares two rows outside their key. Doubles are compared as text, which tells -0 from 0.
func (t table) SameValues(left, right string) string { return t.sameValues(left+".", right+".") }

// Wide reports whether a row has no room for its stored values beside its new ones.
func (t table) Wide() bool {
	return t.MostFields > 0 && 2*(len(t.Stored())+len(t.Bookkeeping())) > t.MostFields
}

// Unchanged is SameValues for a row that has each of its stored values beside the new one.
func (t table) Unchanged(row string) string { return t.sameValues(row+".", row+".was") }

func (t table) sameValues(left, right string) string {
	comparisons := t.Values().Map(func(f record.Field) string {
		pattern := "%s is not distinct from %s"
		if f.Type.Kind == record.Double {
			pattern = "cast(%s as text) is not distinct from cast(%s as text)"
		}
		return fmt.Sprintf(pattern, t.Comparable(left+f.Column(), f.Type), t.Comparable(right+f.Column(), f.Type))
	})
	return "(" + strings.Join(append(comparisons, "true"), " and ") + ")"
}

// SampleHash gives the value for Store.HashSample on this engine.
func SampleHash(ctx context.Context, from control.Reader, dialect warehouse.Dialect) (sample string, err error) {
	if dialect.Hash == "" {
		return "", nil
	}
	const values = `true, cast(-7 as smallint), -7, cast(-7 as bigint), cast(0.7 as double), cast(0.7 as decimal(12,2)),
		cast(0.7 as decimal(38,2)), 'short', 'a text that is too long to be inlined', date '2020-02-02', null`
	err = control.Select(from, "select cast("+fmt.Sprintf(dialect.Hash, values)+" as text)").Into(ctx, &sample)
	return sample, err
}

// Define creates the store's tables, or changes those of its earlier definition. That may differ by fields that are
// new or wider.
func (s *Store) Define(ctx context.Context, tx warehouse.Tx, earlier *Store) error {
	t := table{s, tx.Dialect()}
	if earlier == nil {
		_, err := tx.Exec(ctx, statements.Render("create", t)+statements.Render("create contributions", t))
		return err
	}
	var changes []string
	for _, field := range s.Stored() {
		switch was, existed := earlier.Stored().Find(field.Name); {
		case !existed:
			changes = append(changes, "add column "+field.Column()+" "+t.Type(field.Type))
			if s.IsAggregate() {
				changes = append(changes, fmt.Sprintf("add column n%d bigint default 0", field.ID))
			}
		case was.Type != field.Type:
			changes = append(changes, "alter column "+field.Column()+" type "+t.Type(field.Type))
		}
	}
	script := ""
	for _, change := range changes {
		script += fmt.Sprintf("alter table %s %s;\nalter table %s %[2]s;\n", s.Table(), change, s.Past())
	}
	if t.Hashed() && (len(changes) > 0 || s.HashSample != earlier.HashSample) {
		// As a change of type, this rewrites the column at once, and can share a transaction with the other changes.
		script += fmt.Sprintf("alter table %s alter column _hash type %s using %s;\n", s.Table(), t.HashType, t.HashOf())
	}
	if !slices.Equal(s.Recounted, earlier.Recounted) || !slices.Equal(s.Key, earlier.Key) {
		script += statements.Render("create contributions", t)
	}
	if t.moves(earlier) {
		script = t.moved(earlier, script)
	}
	if script == "" {
		return nil
	}
	_, err := tx.Exec(ctx, script)
	return err
}
