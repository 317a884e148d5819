package record

// A blank record has only a _field without a _reason. It is one that has been erased, and keeps its place in its package
// so that the others keep their numbers. Or it stands for a table that was found empty.

// NotBlank is the condition, in SQL, that a record has values.
const NotBlank = "(_field is null or _reason is not null)"

const erased, emptied = "erased", "emptied"

// IsBlank reports whether a row of a package is such a record.
func (b Batch) IsBlank(row int) bool {
	return !b.IsNull(FieldColumn, row) && b.IsNull(ReasonColumn, row)
}

// Blanks counts them.
func (b Batch) Blanks() (erasedRows, emptiedRows int64) {
	for row := 0; b.HasValues(FieldColumn) && row < b.rows; row++ {
		switch {
		case !b.IsBlank(row):
		case string(b.AppendText(nil, FieldColumn, row)) == erased:
			erasedRows++
		default:
			emptiedRows++
		}
	}
	return erasedRows, emptiedRows
}

// AddErased appends a record that has been erased.
func (b *Builder) AddErased() { b.addBlank([]byte(erased)) }

// AddEmptied appends a record that stands for an empty table.
func (b *Builder) AddEmptied() { b.addBlank([]byte(emptied)) }

// CopyBlank appends a blank row of a package.
func (b *Builder) CopyBlank(from Batch, row int) { b.addBlank(from.AppendText(nil, FieldColumn, row)) }

func (b *Builder) addBlank(why []byte) {
	b.SetBytes(FieldColumn, why)
	b.EndRow()
}
