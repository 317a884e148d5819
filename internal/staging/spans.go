package staging

import (
	"context"
	"fmt"

	"freshet/internal/control"
)

// Pruned gives the number of the last package that retention has removed from a source, or 0.
func (s *Staging) Pruned(ctx context.Context, source string) (last int64, err error) {
	query := "select coalesce((select min(number) - 1 from package_entries where source = $1), " + fmt.Sprintf(headOf, "$1") + ")"
	err = control.Select(s.db, query, source).Into(ctx, &last)
	return last, err
}

// Count adds up the records of a source's packages after one number and up to another.
func (s *Staging) Count(ctx context.Context, source Source, after, upTo int64) (first, records int64, err error) {
	const query = `select coalesce(min(first_record), 0), coalesce(sum(records), 0) from package_entries
		where source = $1 and number > $2 and number <= $3`
	err = control.Select(s.db, query, source.Name, after, upTo).Into(ctx, &first, &records)
	return first, records, err
}

func (s *Staging) firstRequest(ctx context.Context, clauses string, args ...any) (Request, error) {
	requests, err := selectRequests(ctx, s.db, clauses+" limit 1", args...)
	if len(requests) == 0 {
		return Request{}, err
	}
	return requests[0], nil
}

// RequestAfter gives the source's first request with a package after the given one, or else the zero Request.
func (s *Staging) RequestAfter(ctx context.Context, source string, after int64) (Request, error) {
	return s.firstRequest(ctx, "where source = $1 and last_package > $2 and records > 0 order by number", source, after)
}

// FullRequestAfter is RequestAfter for the requests that are Full.
func (s *Staging) FullRequestAfter(ctx context.Context, source string, after int64) (Request, error) {
	return s.firstRequest(ctx, "where source = $1 and is_full and last_package > $2 and records > 0 order by number", source, after)
}

// RequestsWithin lists the source's first requests that have packages after one number and up to another.
func (s *Staging) RequestsWithin(ctx context.Context, source string, after, upTo int64, limit int) ([]Request, error) {
	const clauses = "where source = $1 and last_package > $2 and first_package <= $3 and records > 0 order by number limit $4"
	return selectRequests(ctx, s.db, clauses, source, after, upTo, limit)
}

// ClosedBefore gives the source's newest closed request below a number, or else the zero Request.
func (s *Staging) ClosedBefore(ctx context.Context, source string, number int64) (Request, error) {
	return s.firstRequest(ctx, "where source = $1 and number < $2 and closed_at is not null order by number desc", source, number)
}

// ClosedHead gives the number of the last package of the source's closed requests, or 0.
func (s *Staging) ClosedHead(ctx context.Context, source string) (int64, error) {
	newest, err := s.firstRequest(ctx, "where source = $1 and closed_at is not null and records > 0 order by number desc", source)
	return newest.LastPackage, err
}
