package query

import (
	"fmt"
	"strconv"
	"strings"

	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// Statement is a query with what $1, $2 and so on stand for.
//
// The values never become part of any SQL. The sandbox sees the query with a sample in each parameter's place, and the
// engine gets the same with a placeholder there, and the values beside it.
type Statement struct {
	SQL        string
	Parameters []Parameter
}

// Parameter is a type, and its values once it has been bound.
type Parameter struct {
	ParameterType
	// Values are in their standard form. There is one, unless the type is a list. For NULL it is nil.
	Values []record.Value
}

// ParameterType is the zero value until it is known. A decimal has as many digits as its value.
type ParameterType struct {
	Kind     record.Kind
	Interval bool // in place of a Kind
	List     bool
}

func (t ParameterType) known() bool { return t.Kind != 0 || t.Interval }

// samples are not NULL, since DuckDB gives many a function of NULL no type. The text is one that date_trunc takes.
var samples = map[record.Kind]string{
	record.Text: "day", record.Date: "2000-01-01", record.Time: "00:00:00", record.Timestamp: "2000-01-01",
	record.TimestampTZ: "2000-01-01", record.UUID: "00000000-0000-0000-0000-000000000000", record.Bytes: "AA==",
}

// rename keeps the samples out of the names that DuckDB makes up for columns, where they would pass for the values.
func (s Statement) rename(columns []Column) []Column {
	for i, column := range columns {
		if len(s.Parameters) > 0 && strings.Contains(column.Name, "CAST('") {
			columns[i].Name = "?column?"
		}
	}
	return columns
}

// Sample is the query with a constant of the right type for each parameter, or NULL if the type is not known.
func (s Statement) Sample(dialect warehouse.Dialect) string {
	return s.replace(func(_ int, p Parameter) string { return p.sample(dialect) })
}

func (p Parameter) sample(dialect warehouse.Dialect) string {
	sample, ok := samples[p.Kind]
	switch {
	case !p.known():
		return "(null)"
	case p.Interval:
		sample = "1 day"
	case !ok:
		sample = "1"
	}
	return p.expression(dialect, []record.Value{{Text: sample, Set: true}}, func(v record.Value) string { return sqltext.String(v.Text) })
}

// Bound is the query as the engine runs it, and the values for its placeholders.
func (s Statement) Bound(dialect warehouse.Dialect) (sql string, args []record.Value) {
	made := map[int]string{} // a parameter that is repeated stays the same expression, as GROUP BY needs it
	sql = s.replace(func(i int, p Parameter) string {
		if made[i] == "" {
			made[i] = p.expression(dialect, p.Values, func(v record.Value) string {
				args = append(args, v)
				return "$" + strconv.Itoa(len(args))
			})
		}
		return made[i]
	})
	return sql, args
}

func (p Parameter) expression(dialect warehouse.Dialect, values []record.Value, text func(record.Value) string) string {
	name := dialect.Type(typeHolding(p.Kind, values))
	if p.Interval {
		name = "interval"
	}
	elements := make([]string, len(values))
	for i, value := range values {
		if elements[i] = text(value); p.Kind == record.Bytes {
			elements[i] = fmt.Sprintf(dialect.FromBase64, elements[i])
		}
		elements[i] = "cast(" + elements[i] + " as " + name + ")"
	}
	expression := strings.Join(elements, ", ")
	if p.List {
		name += "[]"
		expression = "cast(array[" + expression + "] as " + name + ")"
	}
	if values == nil {
		expression = "cast(null as " + name + ")"
	}
	return "(" + expression + ")"
}

// typeHolding gives a decimal the digits that its values have, so that none is rounded.
func typeHolding(kind record.Kind, values []record.Value) record.Type {
	if kind != record.Decimal {
		return record.Type{Kind: kind}
	}
	whole, scale := 1, 0
	for _, value := range values {
		before, after, _ := strings.Cut(strings.TrimLeft(value.Text, "-0"), ".")
		whole, scale = max(whole, len(before)), max(scale, len(after))
	}
	if whole == 1 && scale == record.MaxPrecision {
		whole = 0 // there is no room for one, so it had better be a zero
	}
	return record.Type{Kind: kind, Precision: whole + scale, Scale: scale}
}

func (s Statement) replace(with func(index int, p Parameter) string) string {
	if len(s.Parameters) == 0 {
		return s.SQL
	}
	var sql strings.Builder
	for _, token := range sqltext.Tokens(s.SQL) {
		if n := token.Parameter(); 0 < n && n <= len(s.Parameters) {
			token.Text = with(n-1, s.Parameters[n-1])
		}
		sql.WriteString(token.Before + token.Text)
	}
	return sql.String()
}
