package cdc

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/record"
)

// standing is what is stored about a source's table, from the end of its first copy on.
type standing struct {
	// Why it is out of step; empty while it is in step. It was in step up to FreshAt.
	Why     string    `json:"why,omitempty"`
	FreshAt time.Time `json:"fresh_at,omitzero"`
	// Held keeps it from being copied until someone asks for that.
	Held  bool `json:"held,omitempty"`
	Leaks bool `json:"leaks,omitempty"` // it is held for a mask that it has lost
	// HasAllRows is false if it began without data, and has not been copied since.
	HasAllRows bool `json:"has_all_rows,omitempty"`

	Shape *shape           `json:"shape"`
	Takes map[string]taken `json:"takes"`          // by field
	Gone  []string         `json:"gone,omitempty"` // the columns that have been dropped since the copy
	Had   []string         `json:"had,omitempty"`  // the fields that it has ever had, whose values its stores may have kept

	Masked []uint32 `json:"masked,omitempty"` // see masked; as of its last copy
}

// taken is how a field gets its values.
type taken struct {
	Column  string          `json:"column"`
	Masking project.Masking `json:"masking,omitempty"`
	AsText  bool            `json:"as_text,omitempty"` // PostgreSQL's, which is not that of a value staged as another type
}

func takesOf(spec *project.Source) map[string]taken {
	takes := map[string]taken{}
	for _, field := range spec.Fields {
		take := taken{Column: field.From, AsText: field.Type.Kind == record.Text}
		for _, mask := range spec.Masks {
			if strings.EqualFold(mask.Path, field.From) {
				take.Masking = mask.Masking
			}
		}
		takes[field.Name] = take
	}
	return takes
}

func loadStandings(ctx context.Context, from control.Reader, stream string) (map[string]standing, error) {
	standings := map[string]standing{}
	query := control.Select(from, "select source, standing from captured_tables where stream = $1", stream)
	return standings, query.Each(ctx, func(rows *sql.Rows) error {
		var name string
		var text []byte
		var one standing
		if err := rows.Scan(&name, &text); err != nil {
			return err
		}
		err := json.Unmarshal(text, &one)
		standings[name] = one
		return err
	})
}

func (s standing) save(ctx context.Context, tx control.Tx, stream, source string) error {
	const save = `insert into captured_tables values ($1, $2, $3)
		on conflict (source) do update set stream = excluded.stream, standing = excluded.standing`
	text, err := json.Marshal(s)
	if err == nil {
		_, err = tx.Exec(ctx, save, source, stream, string(text))
	}
	return err
}

func (s standing) isInStep() bool { return s.Shape != nil && s.Why == "" }

// following gives the standing for a shape that needs no copy.
func (s standing) following(now *shape, takes map[string]taken) standing {
	for _, was := range s.Shape.Columns {
		if _, kept := now.column(was.Name); !kept {
			s.Gone = append(slices.Clip(s.Gone), was.Name)
		}
	}
	s.Shape, s.Takes, s.Had = now, takes, s.having(takes)
	return s
}

func (s standing) having(takes map[string]taken) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(s.Had), maps.Keys(takes)))))
}

// divergence says why staging may not have the rows that the table has, though it has all of the log. Mostly that is nothing.
func (s standing) divergence(now *shape, takes map[string]taken) string {
	was := s.Shape
	switch {
	case was.OID != now.OID:
		return "another table has taken its name"
	case !maps.Equal(was.Published, now.Published):
		return "it was taken out of its publication"
	case !slices.Equal(was.Key, now.Key) || was.Identity != now.Identity:
		return "its key or replica identity has changed"
	}
	rewritten := false
	for oid, leaf := range was.Leaves {
		if still, kept := now.Leaves[oid]; !kept || still.Links != leaf.Links {
			return "a partition was dropped or detached"
		}
		rewritten = rewritten || now.Leaves[oid].File != leaf.File
	}
	for oid, leaf := range now.Leaves {
		if _, known := was.Leaves[oid]; !known && leaf.Attached {
			return "a partition was attached"
		} else if !known && leaf.File != oid { // a table's first file has its number
			rewritten = true
		}
	}
	if rewritten && now.Partitioned { // the log leaves out the truncation of one partition
		return "a partition was truncated or rewritten"
	}
	for _, field := range slices.Sorted(maps.Keys(takes)) {
		if why := s.fieldDivergence(now, field, takes[field], rewritten); why != "" {
			return fmt.Sprintf("column %q %s", takes[field].Column, why)
		}
	}
	return ""
}

func (s standing) fieldDivergence(now *shape, field string, take taken, rewritten bool) string {
	column, _ := now.column(take.Column)
	was, existed := s.Shape.column(take.Column)
	earlier, wasTaken := s.Takes[field]
	switch {
	case existed && was.Number != column.Number || slices.Contains(s.Gone, column.Name) ||
		!existed && slices.ContainsFunc(s.Had, func(had string) bool { return strings.EqualFold(had, field) }):
		return "is not the one that had its name"
	case !existed && column.Number <= s.Shape.LastNumber:
		return "was renamed"
	case !existed && (column.Filled || rewritten || s.missedColumns(now)):
		return "was added with values"
	case !existed:
		return ""
	case !wasTaken || earlier.Column != take.Column:
		return "was not read before"
	case earlier.Masking != take.Masking:
		return "has another mask"
	case earlier.AsText != take.AsText:
		return "is read as another type"
	case rewritten && was.Version != column.Version:
		return "was converted"
	}
	for oid, label := range was.Labels {
		if column.Labels[oid] != label {
			return "has a renamed value"
		}
	}
	return ""
}

// missedColumns reports whether any have come and gone between two looks. The log may have one under the name of a later one.
func (s standing) missedColumns(now *shape) bool {
	added := slices.DeleteFunc(slices.Clone(now.Columns), func(c column) bool { return c.Number <= s.Shape.LastNumber })
	return len(added) < now.LastNumber-s.Shape.LastNumber
}
