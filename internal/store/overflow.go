package store

import (
	"context"
	"fmt"
	"math"
	"strings"

	"freshet/internal/control"
	"freshet/internal/record"
)

// Overflow is a record that would take a sum past what its field holds.
type Overflow struct {
	Member int
	Record int64
	Field  record.Field
	Value  string
}

// Overflows has the first such record of each key.
type Overflows []Overflow

func (o Overflows) Error() string { return fmt.Sprintf("%d records would overflow a sum", len(o)) }

// largestDoubleSum leaves room to add up any number of records without an error. It also keeps out NaN and the
// infinities, from which a sum would never recover.
const largestDoubleSum = 1e290

// findOverflows looks at the running totals, not just the last ones, so that the same record fails however the
// records were cut into packages. That takes a sort, so a cheap bound comes first.
func (a *activation) findOverflows(ctx context.Context) error {
	if len(a.Sums()) == 0 {
		return nil
	}
	var possible bool
	if err := a.query("may overflow").Into(ctx, &possible); err != nil || !possible {
		return err
	}
	type found struct {
		Overflow
		sum int
	}
	rows, err := control.Collect(ctx, a.query("overflows"), func(f *found) []any {
		return []any{&f.Member, &f.Record, &f.sum, &f.Value}
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	overflows := make(Overflows, len(rows))
	for i, row := range rows {
		overflows[i] = row.Overflow
		overflows[i].Field = a.Sums()[row.sum].Field
	}
	return overflows
}

// Rough is a number as a double that is safe to add up.
func (a *activation) Rough(value string) string {
	return fmt.Sprintf("case when %s is not null then greatest(least(cast(%[1]s as double precision), %g), -%[2]g) end",
		value, 2*largestDoubleSum)
}

// RoughLimit is a little less than the largest sum that a field holds.
func (a *activation) RoughLimit(write Write) string {
	limit := largestDoubleSum
	switch t := write.Type; {
	case t.IsInteger():
		limit = math.Exp2(integerBits[t.Kind]-1) - 1
	case t.Kind == record.Decimal:
		limit = math.Pow10(t.Precision-t.Scale) - math.Pow10(-t.Scale)
	}
	return fmt.Sprintf("%e", limit*0.99999)
}

var integerBits = map[record.Kind]float64{record.SmallInt: 16, record.Integer: 32, record.BigInt: 64}

// Overflowed is the condition that the running total of a sum, in the window named running, does not fit.
func (a *activation) Overflowed(write Write) string {
	const digitsSafeToAdd = 30
	total := "sum(" + a.Signed(write) + ") over running"
	switch t := write.Type; {
	case t.IsInteger():
		largest := int64(math.MaxInt64) >> (64 - int(integerBits[t.Kind]))
		return fmt.Sprintf("%s not between %d and %d", total, -largest-1, largest)
	case t.Kind == record.Decimal && t.Precision <= digitsSafeToAdd:
		return "abs(" + total + ") >= 1" + strings.Repeat("0", t.Precision-t.Scale)
	default:
		return "abs(sum(" + a.Rough("("+a.Signed(write)+")") + ") over running) > " + a.RoughLimit(write)
	}
}
