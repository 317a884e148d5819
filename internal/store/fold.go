package store

import (
	"fmt"
	"slices"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// What activate.sql asks about the fields. A field's new value comes from one of three places, each dearer than the
// one before: the key's latest record, the stored row, or a fold over both and all records between.

// Write says how the records write a field, or is nil if they do not.
func (a *activation) Write(field record.Field) *Write {
	if i := slices.IndexFunc(a.Writes, func(w Write) bool { return w.ID == field.ID }); i >= 0 {
		return &a.Writes[i]
	}
	return nil
}

// Sums are the fields that are added up.
func (a *activation) Sums() []Write {
	return slices.DeleteFunc(slices.Clone(a.Writes), func(w Write) bool { return w.Aggregation != project.Sum })
}

// Subtracts reports whether some records take away from sums.
func (a *activation) Subtracts() bool {
	return a.IsAggregate() && (a.Befores || a.Removes) || a.Befores && len(a.Sums()) > 0
}

// IsLatest reports whether the field's value is simply that of its key's latest record.
func (a *activation) IsLatest(field record.Field) bool {
	write := a.Write(field)
	return write != nil && write.Aggregation == project.Overwrite && !write.Optional && !a.Subtracts()
}

// Folded are the fields that need a fold.
func (a *activation) Folded() []Write {
	return slices.DeleteFunc(slices.Clone(a.Writes), func(w Write) bool { return a.IsLatest(w.Field) })
}

// Mixed reports whether the records come from more than one transfer.
func (a *activation) Mixed() bool { return len(a.Origins) > 1 }

// Folds reports whether a row depends on more records than its key's last.
func (a *activation) Folds() bool { return len(a.Folded()) > 0 || a.Mixed() }

// Fetched are the fields whose stored values are needed.
func (a *activation) Fetched() record.Fields {
	return slices.DeleteFunc(a.Values(), func(field record.Field) bool {
		return a.Hashed() && a.IsLatest(field) && (a.Version == nil || *a.Version != field)
	})
}

// NeedsStoredKeys reports whether stored rows are put beside all records of their keys, and not just the last.
func (a *activation) NeedsStoredKeys() bool {
	return a.Folds() || a.IsAggregate() || a.Version != nil
}

// Signed is what a step adds to a sum.
func (a *activation) Signed(write Write) string {
	value := write.Column()
	if !a.Subtracts() {
		return value
	}
	if write.Type.IsInteger() {
		value = a.Cast(value, record.Type{Kind: record.Decimal, Precision: 19}) // the least integer has no opposite
	}
	return fmt.Sprintf("case when _sign > 0 then %s when _sign < 0 then -%[1]s end", value)
}

// Fold is the aggregate that gives a field's value from its key's steps.
func (a *activation) Fold(write Write) string {
	switch {
	case write.Aggregation == project.Sum && write.Type.Kind == record.Double:
		// Adding in order gives the same last digit however the records were cut into packages.
		return "sum(" + a.Signed(write) + " order by _order)"
	case write.Aggregation == project.Sum:
		return a.Cast("sum("+a.Signed(write)+")", write.Type)
	case write.Aggregation != project.Overwrite:
		return fmt.Sprintf("%s(%s) filter (where _sign > 0)", write.Aggregation, write.Column())
	case write.Optional:
		return fmt.Sprintf(a.Last, write.Column(), "_order", fmt.Sprintf("_sign > 0 and has%d", write.ID))
	default:
		return fmt.Sprintf(a.Last, write.Column(), "_order", "_sign > 0")
	}
}

// ContributionName is the column _values of the contributions.
func (a *activation) ContributionName() string {
	return sqltext.Fingerprint(slices.Concat(a.Key, a.Recounted).Columns())
}

// RecountedWrites are the Recounted fields, if this activation can have put them wrong.
func (a *activation) RecountedWrites() []Write {
	return slices.DeleteFunc(slices.Clone(a.Writes), func(w Write) bool {
		return !a.Subtracts() || !a.Recounted.Has(w.Field)
	})
}
