package cdc

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
)

// announced is a table as the log describes it before its changes. That is how it was then, which the catalog no longer says.
type announced struct {
	*pglogrepl.RelationMessage
	readers    []*relationReader
	partitions []uint32 // that were announced right after it
}

type relationReader struct {
	table   *table
	mapping *mapping
	vouched *shape // that the relation has been found to fit
}

// takeRelation notes how the next changes of a table look. A partition's follows that of its table.
func (s *session) takeRelation(message *pglogrepl.RelationMessage) {
	r := &announced{RelationMessage: message}
	for _, t := range s.tables {
		if t.shape != nil && t.shape.OID == r.RelationID || t.standing.Shape != nil && t.standing.Shape.OID == r.RelationID {
			r.readers = append(r.readers, &relationReader{table: t, mapping: newMapping(t, message)})
		}
	}
	if s.justAnnounced != nil && len(r.readers) == 0 {
		s.justAnnounced.partitions = append(s.justAnnounced.partitions, r.RelationID)
	}
	s.relations[r.RelationID], s.justAnnounced = r, r
}

// vouchFor makes sure that a source can take a change as the log has it. Otherwise its table falls out of step.
func (s *session) vouchFor(ctx context.Context, r *announced, reader *relationReader) error {
	t := reader.table
	if !t.wants(s.xid) || reader.vouched == t.expected().Shape {
		return nil
	}
	// The log has a commit a moment before other sessions see it.
	for pause := time.Duration(0); t.wants(s.xid) && !r.is(t.expected().Shape) && !s.looked.sees(s.xid); pause = 20 * time.Millisecond {
		time.Sleep(pause)
		if err := s.look(ctx); err != nil {
			return err
		}
	}
	if !t.wants(s.xid) {
		return nil
	} else if !r.precedes(t.expected()) {
		return s.fallOut(ctx, t, "its definition has changed more than once")
	}
	reader.vouched = t.expected().Shape
	return nil
}

// is reports whether the relation has just this shape.
func (r *announced) is(s *shape) bool {
	logged := slices.DeleteFunc(slices.Clone(s.Columns), func(c column) bool { return c.Generated })
	return r.hasRowsOf(s) && slices.EqualFunc(r.Columns, logged, func(a *pglogrepl.RelationMessageColumn, b column) bool {
		return a.Name == b.Name && a.DataType == b.Declared
	})
}

// precedes reports whether the relation has this shape, or has come to have it by changes that need no copy.
func (r *announced) precedes(s *standing) bool {
	return r.hasRowsOf(s.Shape) && !slices.ContainsFunc(r.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
		_, kept := s.Shape.column(c.Name)
		return !kept && !slices.Contains(s.Gone, c.Name)
	})
}

// hasRowsOf reports whether the relation's rows are in the shape's partitions, and are told apart in the same way.
func (r *announced) hasRowsOf(s *shape) bool {
	isUnknown := func(oid uint32) bool { return s.Partitioned && s.Leaves[oid] == leaf{} }
	if r.RelationID != s.OID || string(rune(r.ReplicaIdentity)) != s.Identity || slices.ContainsFunc(r.partitions, isUnknown) {
		return false
	}
	const inKey = 1
	return s.Identity == fullIdentity || s.onlyInserts() != "" || !slices.ContainsFunc(r.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
		return (c.Flags&inKey != 0) != slices.Contains(s.Key, c.Name)
	})
}
