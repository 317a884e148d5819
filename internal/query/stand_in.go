package query

import (
	"context"
	"time"

	"freshet/internal/problem"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// standIns gives named queries that take the place of stores and views which a query reads. With a time they are all of
// them, as they were then. Without, they are the views that read a database.
func (s *Service) standIns(ctx context.Context, relations []warehouse.Relation, at time.Time) (named []string, _ error) {
	done := map[string]bool{}
	var add func(relations []warehouse.Relation) error
	add = func(relations []warehouse.Relation) error {
		for _, relation := range relations {
			found, view := s.plan.Resolve(relation)
			switch {
			case at.IsZero() && s.plan.DirectBehind(relation) == nil:
			case found != nil && !done[found.Name]:
				done[found.Name], named = true, append(named, sqltext.Name(found.Name)+" as ("+found.AsOf(at)+")")
			case view != nil && !done[view.Name]:
				query := view.Query
				if err := add(view.Uses); err != nil {
					return err
				} else if view.Direct != nil {
					rows, err := s.fetch(ctx, view.Direct)
					if query = view.Direct.Over(rows); err != nil {
						return err
					}
				}
				done[view.Name], named = true, append(named, sqltext.Name(view.Name)+" as "+sqltext.Enclose(query))
			}
		}
		return nil
	}
	err := add(relations)
	return named, err
}

// asOf is standIns for a time, which not every query can have.
func (s *Service) asOf(ctx context.Context, sql string, relations []warehouse.Relation, at time.Time) ([]string, error) {
	if direct := s.plan.DirectBehind(relations...); direct != nil {
		return nil, problem.New(problem.Invalid, "direct transfer %q has only the rows that its database has now, so as-of does not apply; "+
			"load source %q into a store to keep their history", direct.Name, direct.Source.Name)
	}
	named, err := s.standIns(ctx, relations, at)
	if err != nil {
		return nil, err
	}
	// A name with a schema would get past the stand-ins, and silently show today's rows.
	missed, err := s.engine.Inspect(ctx, sqltext.With(named, "select 1 from "+warehouse.Subquery(sql)+" q"))
	for _, relation := range missed {
		if relation.Schema != "freshet" {
			return nil, problem.New(problem.Invalid, "as-of applies to stores and views that are named without a schema, and "+
				"%q is not; for the change log put a condition on _at, and for history on _from and _to", relation.Name)
		}
	}
	return named, err
}
