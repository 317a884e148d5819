package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
	"freshet/internal/store"
)

// cell is a column of freshet.requests: where its value is scanned to, and that value in SQL.
type cell struct {
	column string
	target any
	sql    string
}

func numberCell[T int | int64 | bool](column string, value *T) cell {
	return cell{column, value, fmt.Sprint(*value)}
}

func textCell[T ~string](column string, value *T) cell {
	return cell{column, value, sqltext.String(string(*value))}
}

func timeCell(column string, value *time.Time) cell {
	if value.IsZero() {
		return cell{column, control.Time(value), "null"}
	}
	return cell{column, control.Time(value), fmt.Sprint(value.UnixMicro())}
}

type jsonTarget[T any] struct{ value *T }

func (t jsonTarget[T]) Scan(text any) error { return json.Unmarshal([]byte(fmt.Sprint(text)), t.value) }

func jsonCell[T any](column string, value *T) cell {
	text, _ := json.Marshal(value) // texts and numbers always encode
	return cell{column, jsonTarget[T]{value}, sqltext.String(string(text))}
}

func (r *Request) cells() []cell {
	cells := []cell{
		numberCell("number", &r.Number), textCell("id", &r.ID), textCell("kind", &r.Kind), textCell("status", &r.Status),
		numberCell("source_request", &r.sourceRequest), numberCell("rules_version", &r.RulesVersion),
		timeCell("opened_at", &r.OpenedAt), timeCell("closed_at", &r.ClosedAt), jsonCell("messages", &r.Messages),
		textCell("extent", &r.Extent), jsonCell("variables", &r.Variables), numberCell("reached_before", &r.reachedBefore),
		numberCell("input_after", &r.Span.After), numberCell("input_up_to", &r.Span.UpTo),
		numberCell("record_after", &r.Numbers.After), numberCell("record_up_to", &r.Numbers.UpTo),
		numberCell("shift", &r.shift), numberCell("judged", &r.judged), numberCell("base", &r.base),
		numberCell("released", &r.Released), numberCell("due_again", &r.DueAgain),
	}
	for i, count := range r.each() {
		cells = append(cells, numberCell(countColumns[i], count))
	}
	return cells
}

func (r *Request) row() (columns, values []string) {
	for _, c := range r.cells() {
		columns, values = append(columns, c.column), append(values, c.sql)
	}
	return columns, values
}

func (r *Request) save(ctx context.Context, tx control.Tx, t *plan.Transfer) error {
	columns, values := r.row()
	statement := fmt.Sprintf("insert into freshet.requests (transfer, %s) values (%d, %s)",
		strings.Join(columns, ", "), t.ID, strings.Join(values, ", "))
	if r.stored != nil {
		var assignments []string
		for i, was := range r.stored {
			if was != values[i] {
				assignments = append(assignments, columns[i]+" = "+values[i])
			}
		}
		if len(assignments) == 0 {
			return nil
		}
		statement = fmt.Sprintf("update freshet.requests set %s where transfer = %d and number = %d",
			strings.Join(assignments, ", "), t.ID, r.Number)
	}
	_, err := tx.Exec(ctx, statement)
	r.stored = values
	return err
}

func selectRequests(ctx context.Context, from control.Reader, t *plan.Transfer, clauses string) ([]Request, error) {
	return selectAmong(ctx, from, []*plan.Transfer{t}, clauses)
}

func selectAmong(ctx context.Context, from control.Reader, transfers []*plan.Transfer, clauses string) ([]Request, error) {
	byID, ids := map[int]*plan.Transfer{}, []string{}
	for _, t := range transfers {
		byID[t.ID], ids = t, append(ids, strconv.Itoa(t.ID))
	}
	columns, _ := new(Request).row()
	query := fmt.Sprintf("select transfer, %s from freshet.requests where transfer in (%s) and %s",
		strings.Join(columns, ", "), strings.Join(ids, ", "), clauses)
	requests, err := control.Collect(ctx, control.Select(from, query), func(r *Request) []any {
		targets := []any{&r.transferID}
		for _, c := range r.cells() {
			targets = append(targets, c.target)
		}
		return targets
	})
	for i := range requests {
		r := &requests[i]
		r.Transfer = byID[r.transferID]
		if _, r.stored = r.row(); r.sourceRequest > 0 {
			r.SourceRequest = staging.RequestID(r.Transfer.From.Name, r.sourceRequest)
		}
	}
	return requests, err
}

// Newest lists the newest requests of some transfers, the newest first. An empty status stands for any.
func Newest(ctx context.Context, from control.Reader, transfers []*plan.Transfer, status Status, limit int) ([]Request, error) {
	if len(transfers) == 0 {
		return nil, nil
	}
	const clauses = "%s in ('', status) order by opened_at desc, transfer, number desc limit %d"
	return selectAmong(ctx, from, transfers, fmt.Sprintf(clauses, sqltext.String(string(status)), limit))
}

// FindRequest reads one of a transfer's requests.
func FindRequest(ctx context.Context, from control.Reader, t *plan.Transfer, number int64) (*Request, error) {
	requests, err := selectRequests(ctx, from, t, fmt.Sprint("number = ", number))
	if err == nil && len(requests) == 0 {
		err = problem.New(problem.NotFound, "there is no request %s; see freshet request list", RequestID(t, number))
	}
	if err != nil {
		return nil, err
	}
	return &requests[0], nil
}

// IsPending is Request.IsPending as a condition on freshet.requests.
const IsPending = "kind = 'standard' and status in ('open', 'waiting', 'red')"

// Pending lists a transfer's standard requests that have yet to be activated, in order.
func Pending(ctx context.Context, from control.Reader, t *plan.Transfer) ([]Request, error) {
	return selectRequests(ctx, from, t, IsPending+" order by number")
}

// took is the condition that a request took some of the records that have these numbers in staging.
func took(staged store.Range) string {
	return fmt.Sprintf("%s and record_after - shift < %d and record_up_to - shift > %d", takingKinds, staged.UpTo, staged.After)
}

// Staged gives the numbers of a source request's records.
func Staged(request staging.Request) store.Range {
	return store.Range{After: request.FirstRecord - 1, UpTo: request.FirstRecord - 1 + request.Records}
}

// Staged gives the numbers that the request's records have in staging, if it has them from a source.
func (r *Request) Staged() store.Range { return r.Numbers.Shifted(-r.shift) }

// Request finds one of a transfer's requests.
func (r *Runner) Request(ctx context.Context, t *plan.Transfer, number int64) (request *Request, err error) {
	err = r.Engine.Read(ctx, func(from control.Reader) error {
		request, err = FindRequest(ctx, from, t, number)
		return err
	})
	return request, err
}

// Requests lists a transfer's newest requests, the newest first. With a source's request, it lists those that took it.
func (r *Runner) Requests(ctx context.Context, t *plan.Transfer, sourceRequest int64, limit int) (requests []Request, err error) {
	condition := "true"
	if sourceRequest > 0 {
		source, err := r.Staging.Request(ctx, t.From.Name, sourceRequest)
		if err != nil {
			return nil, err
		}
		condition = took(Staged(source))
	}
	err = r.Engine.Read(ctx, func(from control.Reader) error {
		requests, err = selectRequests(ctx, from, t, fmt.Sprint(condition, " order by number desc limit ", limit))
		return err
	})
	return requests, err
}
