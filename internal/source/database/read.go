package database

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/internal/project"
	"freshet/internal/record"
)

// Fields selects the column of each of a source's fields. What a mask drops does not leave the database.
func Fields(s *project.Source) []Selected {
	selected := make([]Selected, len(s.Fields))
	for i, field := range s.Fields {
		if !slices.Contains(s.Masks, project.Mask{Path: field.From, Masking: project.Drop}) {
			selected[i].Column, _ = s.Pull.Found.Column(field.From)
			selected[i].For = field.Type.Kind
		}
	}
	return selected
}

// Rows chooses some of a table's rows.
type Rows struct {
	Where string // from Since; empty for all
	Limit int64  // 0 for none
}

// Read gives the values of each row to visit, which must not keep them. They come from one statement.
func (c *Conn) Read(ctx context.Context, pull *project.Pull, selected []Selected, rows Rows, visit func(values [][]byte) error) error {
	from := c.from(pull, pull.Found)
	if rows.Where != "" {
		from += " where " + rows.Where
	}
	return c.each(ctx, c.query(strings.Join(c.list(selected), ", "), from, rows.Limit), nil, selected, visit)
}

func (c *Conn) list(selected []Selected) []string {
	list := make([]string, len(selected))
	for i, one := range selected {
		switch list[i] = c.quote(one.Name); {
		case one.Name == "":
			list[i] = "nullif(0, 0)" // a bare NULL has a type that not every driver reads
		case c.value != nil:
			list[i] = c.value(list[i], one.Column)
		}
	}
	return list
}

func (c *Conn) query(list, from string, limit int64) string {
	switch {
	case limit == 0:
		return fmt.Sprintf("select %s from %s", list, from)
	case c.top:
		return fmt.Sprintf("select top %d %s from %s", limit, list, from)
	default:
		return fmt.Sprintf("select %s from %s limit %d", list, from, limit)
	}
}

// Since is a condition that holds at least for the rows in which a column has a value from least on, or none. A time is
// given in microseconds since 1970.
func (c *Conn) Since(column project.Column, least int64) string {
	name := c.quote(column.Name)
	condition := fmt.Sprint(name, " >= ", least)
	if !column.Type.IsNumber() {
		// The second more is for databases that round a time to their own steps.
		condition = c.since(name, column, time.UnixMicro(least).UTC().Add(-time.Second).Truncate(time.Second))
	}
	return condition + " or " + name + " is null"
}

// Highest gives the highest value of a column, or nil. Of times it takes only those before a limit, in microseconds.
func (c *Conn) Highest(ctx context.Context, pull *project.Pull, column project.Column, limit int64) (highest []byte, err error) {
	name, from := c.quote(column.Name), c.from(pull, pull.Found)
	if !column.Type.IsNumber() {
		from += " where not (" + c.Since(column, limit) + ")"
	}
	err = c.each(ctx, c.query("max("+name+")", from, 0), nil, []Selected{{Column: column}}, func(values [][]byte) error {
		highest = bytes.Clone(values[0])
		return nil
	})
	return highest, err
}

const (
	dateLayout   = "2006-01-02"
	secondLayout = "2006-01-02 15:04:05"
)

// ParseTime reads a date or timestamp to the microsecond. One that names no zone is taken for UTC.
func ParseTime(text []byte) (time.Time, error) {
	const microseconds = len("2006-01-02 15:04:05.000000")
	if len(text) > microseconds && text[len(secondLayout)] == '.' {
		if rest := bytes.TrimLeft(text[len(secondLayout)+1:], "0123456789"); len(text)-len(rest) > microseconds {
			text = slices.Concat(text[:microseconds], rest)
		}
	}
	return record.ParseInstant(string(text), time.UTC)
}
