package staging

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/sqltext"
)

// RequestRef names a source's request.
type RequestRef struct {
	Source string
	Number int64
}

// RequestChoice chooses requests of some sources.
type RequestChoice struct {
	Sources              []string
	OnlyOpen, OnlyClosed bool
	// Listed are left out, or with OnlyListed, all the others are.
	Listed     []RequestRef
	OnlyListed bool
}

// NewestRequests lists the newest of the chosen requests, the newest first.
func (s *Staging) NewestRequests(ctx context.Context, chosen RequestChoice, limit int) ([]Request, error) {
	sources, listed := []string{"''"}, []string{"''"} // SQL has no empty list
	for _, source := range chosen.Sources {
		sources = append(sources, sqltext.String(source))
	}
	for _, request := range chosen.Listed {
		listed = append(listed, sqltext.String(fmt.Sprint(request.Source, " ", request.Number)))
	}
	clauses := "where source in (" + strings.Join(sources, ", ") + ")"
	if len(chosen.Listed) > 0 || chosen.OnlyListed {
		clauses += fmt.Sprintf(" and (source || ' ' || cast(number as text) in (%s)) = %t", strings.Join(listed, ", "), chosen.OnlyListed)
	}
	if chosen.OnlyOpen || chosen.OnlyClosed {
		clauses += fmt.Sprintf(" and (closed_at is null) = %t", chosen.OnlyOpen)
	}
	return selectRequests(ctx, s.db, clauses+" order by opened_at desc, source, number desc limit $1", limit)
}
