package warehouse

import (
	"context"
	"database/sql"
	"strings"

	"freshet/internal/control"
	"freshet/internal/record"
)

// ScanValues reads a query whose columns are all made by Dialect.Text, and have the given types. Values leave the
// engines as text because the drivers round or reshape some of them. The slice that visit gets is used again.
func ScanValues(ctx context.Context, query control.Statement, types []record.Type, visit func([]record.Value) error) error {
	texts, targets := make([]sql.NullString, len(types)), make([]any, len(types))
	for i := range texts {
		targets[i] = &texts[i]
	}
	values := make([]record.Value, len(types))
	return query.Each(ctx, func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, text := range texts {
			values[i] = record.Value{Text: standardForm(text.String, types[i]), Set: text.Valid}
		}
		return visit(values)
	})
}

// Streamer is a reader whose Query would hold a whole result in memory, and which has another way for text columns.
type Streamer interface {
	StreamTexts(ctx context.Context, query string, visit func([]record.Value) error, args ...record.Value) error
}

// StreamValues is ScanValues for a result of any size. If visit fails, the rest is not computed, and the read is over.
func StreamValues(ctx context.Context, from control.Reader, query string, types []record.Type, visit func([]record.Value) error,
	args ...record.Value,
) error {
	if streamer, ok := from.(Streamer); ok {
		return streamer.StreamTexts(ctx, query, func(values []record.Value) error {
			for i, t := range types {
				values[i].Text = standardForm(values[i].Text, t)
			}
			return visit(values)
		}, args...)
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if arg.Set {
			texts[i] = arg.Text
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return ScanValues(ctx, control.Select(from, query, texts...), types, func(values []record.Value) error {
		err := visit(values)
		if err != nil {
			cancel() // or closing the rows would read them all
		}
		return err
	})
}

// standardForm removes the few differences between the engines' text and the standard form.
func standardForm(text string, t record.Type) string {
	switch t.Kind {
	case record.Timestamp, record.TimestampTZ:
		const dateLength = len("2006-01-02")
		clock, zoned := strings.CutSuffix(text, "+00")
		if len(clock) <= dateLength || clock[dateLength] != ' ' || strings.Contains(clock, "BC") {
			return clock
		}
		if clock = clock[:dateLength] + "T" + clock[dateLength+1:]; zoned {
			return clock + "Z"
		}
		return clock
	case record.Double:
		if standard, ok := specialDoubles[text]; ok {
			return standard
		}
		return strings.TrimSuffix(text, ".0")
	case record.Decimal:
		// DuckDB drops the zero before the point where a decimal has no room for a digit there.
		if strings.HasPrefix(strings.TrimPrefix(text, "-"), ".") {
			return strings.Replace(text, ".", "0.", 1)
		}
	}
	return text
}

var specialDoubles = map[string]string{"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

// SelectColumns reads the given columns of a relation, which may be followed by further clauses.
func SelectColumns(ctx context.Context, from control.Reader, dialect Dialect, columns []record.Column, relation string,
	visit func([]record.Value) error,
) error {
	texts, types := make([]string, len(columns)), make([]record.Type, len(columns))
	for i, column := range columns {
		// Under their own names, the texts would take the columns' place in an ORDER BY.
		texts[i], types[i] = dialect.Text(column.Name, column.Type)+` as "text"`, column.Type
	}
	return ScanValues(ctx, control.Select(from, "select "+strings.Join(texts, ", ")+" from "+relation), types, visit)
}
