package query

import (
	"context"
	"errors"

	"freshet/internal/auth"
	"freshet/internal/plan"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// MayRead reports whether a grant covers a relation. A store brings its change log and history along. A view is covered
// by its own name, whatever it reads, so that it can show a part of a store.
func (s *Service) MayRead(grant auth.Grant, relation warehouse.Relation) bool {
	name := s.nameOf(relation)
	return name != "" && grant.CoversStore(name)
}

func (s *Service) nameOf(relation warehouse.Relation) string {
	if found, view := s.plan.Resolve(relation); found != nil {
		return found.Name
	} else if view != nil {
		return view.Name
	}
	return ""
}

func (s *Service) holdToScope(ctx context.Context, relations []warehouse.Relation) error {
	grant := auth.GrantOf(ctx)
	for _, relation := range relations {
		if !s.MayRead(grant, relation) {
			return grant.OutOfScope()
		}
	}
	return nil
}

// withinScope keeps the reason for rejecting a query from naming other stores, or their columns.
func (s *Service) withinScope(ctx context.Context, sql string, rejection error) error {
	grant := auth.GrantOf(ctx)
	if len(grant.Stores) == 0 {
		return rejection
	} else if errors.Is(rejection, plan.ErrUnknownRelation) {
		return grant.OutOfScope()
	}
	for _, reference := range sqltext.References(sql) {
		for _, part := range reference.Parts {
			if name := s.nameOf(warehouse.Relation{Name: part}); name != "" && !grant.CoversStore(name) {
				return grant.OutOfScope()
			}
		}
	}
	return rejection
}
