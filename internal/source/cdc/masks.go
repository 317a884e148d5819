package cdc

import (
	"fmt"
	"maps"
	"slices"
)

// Masks go by name, and in the database a column or a table can get another. Its source is then held, until it has a mask
// again or someone asks for its rows.

// leak says which masked values a table would let through as it is now, or gives nothing.
func (s *session) leak(t *table, now *shape) string {
	was := t.standing.Shape
	if was != nil && was.OID == now.OID {
		if leak := t.standing.unmasked(now, t.takes); leak != "" {
			return leak
		}
	}
	had := was.relations()
	gained := slices.DeleteFunc(now.relations(), func(oid uint32) bool { return slices.Contains(had, oid) })
	if len(gained) == 0 {
		return ""
	}
	isGained := func(oid uint32) bool { return slices.Contains(gained, oid) }
	for _, other := range s.tables {
		if other.Spec.Pull.TableID() == t.Spec.Pull.TableID() || !slices.ContainsFunc(other.standing.masked(), isGained) {
			continue
		}
		for _, field := range slices.Sorted(maps.Keys(t.takes)) {
			if take := t.takes[field]; take.Masking == "" && other.standing.masks(take.Column) {
				return fmt.Sprintf("column %q was masked while these rows were in %s, and here it is not", take.Column, other.Spec.Pull.Table.Value)
			}
		}
	}
	return ""
}

// masks reports whether the source has a mask on a column.
func (s standing) masks(column string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Takes)), func(t taken) bool { return t.Column == column && t.Masking != "" })
}

// masked gives the tables and partitions whose rows the source has ever read under a mask.
func (s standing) masked() []uint32 {
	if !slices.ContainsFunc(slices.Collect(maps.Values(s.Takes)), func(t taken) bool { return t.Masking != "" }) {
		return s.Masked
	}
	return slices.Compact(slices.Sorted(slices.Values(append(s.Shape.relations(), s.Masked...))))
}

// relations gives the table and its partitions.
func (s *shape) relations() []uint32 {
	if s == nil {
		return nil
	}
	return slices.AppendSeq([]uint32{s.OID}, maps.Keys(s.Leaves))
}

// unmasked names a column that has lost its mask along with its name, or gives nothing.
func (s standing) unmasked(now *shape, takes map[string]taken) string {
	for _, take := range takes {
		column, _ := now.column(take.Column)
		for _, earlier := range s.Takes {
			was, _ := s.Shape.column(earlier.Column)
			if was.Number == column.Number && was.Name != column.Name && earlier.Masking != "" && take.Masking == "" {
				return fmt.Sprintf("column %q was masked, and under its new name %q it is not", was.Name, column.Name)
			}
		}
	}
	return ""
}
