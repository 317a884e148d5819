package query

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"freshet/internal/format"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/source/database"
	"freshet/internal/sqltext"
)

// fetch reads a direct transfer's source, and gives a query that has its rows.
//
// A read cannot make a table, so the rows are part of the SQL: one constant for each column, which both engines take
// apart quickly.
func (s *Service) fetch(ctx context.Context, direct *plan.Direct) (string, error) {
	batch, err := s.readDirect(ctx, direct.Source)
	if err != nil {
		kind := problem.KindOf(err)
		if kind == problem.Internal && ctx.Err() == nil {
			kind = problem.Conflict
		}
		return "", problem.New(kind, "direct transfer %q: %s", direct.Name, s.plan.Project.Conceal(err.Error()))
	}
	dialect := s.engine.Dialect()
	var lists, values []string
	for i, field := range direct.Source.Schema.Fields {
		list, separator, null := joined(batch, record.FirstFieldColumn+i)
		lists = append(lists, fmt.Sprintf("unnest(string_to_array(%s, %s)) as %s", sqltext.String(list), sqltext.String(separator), field.Column()))
		value := fmt.Sprintf("nullif(%s, %s)", field.Column(), sqltext.String(null))
		if field.Type.Kind == record.Bytes {
			value = fmt.Sprintf(dialect.FromBase64, value)
		}
		values = append(values, dialect.Cast(value, field.Type)+" as "+field.Column())
	}
	return fmt.Sprintf("select %s from (select %s) texts limit %d", strings.Join(values, ", "), strings.Join(lists, ", "), batch.Len()), nil
}

// joined writes a column's values in their standard form, with a separator and a mark for NULL that none of them has.
// It ends with one NULL more, since the engines differ on what an empty text splits into.
func joined(batch record.Batch, column int) (list, separator, null string) {
	separator, null = "\x1f", "\x1e"
	var text []byte
	for row := 0; row < batch.Len(); row++ {
		start := len(text)
		if batch.IsNull(column, row) {
			text = append(text, null...)
		} else if text = batch.AppendText(text, column, row); bytes.Contains(text[start:], []byte(separator)) || string(text[start:]) == null {
			separator, null, text, row = "\x1f"+rand.Text(), rand.Text(), text[:0], -1
			continue
		}
		text = append(text, separator...)
	}
	return string(text) + null, separator, null
}

// readDirect gives the rows as staging would have them: converted and masked.
func (s *Service) readDirect(ctx context.Context, from *plan.Source) (record.Batch, error) {
	const narrower = "narrow the source with a query, load it into a store, or raise limits."
	limits, pull := s.plan.Project.Limits, from.Spec.Pull
	rows := record.NewBuilder(from.Schema.Columns())
	err := s.pools.Of(s.plan.Project, pull.Connection).Use(ctx, func(conn *database.Conn) error {
		err := conn.Read(ctx, pull, database.Fields(from.Spec), database.Rows{Limit: limits.DirectRows + 1}, func(values [][]byte) error {
			switch from.Layout.AppendRow(rows, &format.Row{Mode: record.After, Values: values}); {
			case int64(rows.Len()) > limits.DirectRows:
				return problem.New(problem.TooLarge, "source %q has more than %d rows; %sdirect_rows", from.Name, limits.DirectRows, narrower)
			case int64(rows.Size()) > min(limits.Body, largestConstant):
				return problem.New(problem.TooLarge, "source %q has more than %s; %sbody", from.Name,
					humanize.IBytes(uint64(min(limits.Body, largestConstant))), narrower)
			default:
				return nil
			}
		})
		if problem.KindOf(err) == problem.Conflict {
			return fmt.Errorf("%w; if the table has changed, run freshet apply", err)
		}
		return err
	})
	batch := rows.Batch()
	for row := 0; err == nil && row < batch.Len(); row++ {
		if !batch.IsNull(record.ReasonColumn, row) {
			err = problem.New(problem.Conflict, "in a row of source %q, %s", from.Name, batch.AppendText(nil, record.ReasonColumn, row))
		}
	}
	return batch, err
}

// largestConstant keeps a statement below the gigabyte that PostgreSQL takes, whatever the limits say.
const largestConstant = 512 << 20
