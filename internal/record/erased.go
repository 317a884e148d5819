package record

// An erased record keeps its place in its package, and so the others keep their numbers. All that is left of it is a
// _field without a _reason.

// NotErased is the condition, in SQL, that a record has not been erased.
const NotErased = "(_field is null or _reason is not null)"

// IsErased reports whether a row of a package has been erased.
func (b Batch) IsErased(row int) bool {
	return !b.IsNull(FieldColumn, row) && b.IsNull(ReasonColumn, row)
}

// Erased counts such rows.
func (b Batch) Erased() (count int64) {
	for row := 0; b.HasValues(FieldColumn) && row < b.rows; row++ {
		if b.IsErased(row) {
			count++
		}
	}
	return count
}

// AddErased appends such a row.
func (b *Builder) AddErased() {
	b.SetText(FieldColumn, "erased")
	b.EndRow()
}
