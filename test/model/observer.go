package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/sqltext"
)

// Observer looks at a project through its API.
type Observer struct{ *api.Client }

// Lines gives each row as its values with spaces between.
func Lines(table api.Table) []string {
	rows := make([]string, len(table.Rows))
	for i, row := range table.Rows {
		cells := make([]string, len(row))
		for j, cell := range row {
			if cells[j] = string(cell); strings.HasPrefix(cells[j], `"`) && cells[j] != `""` {
				_ = json.Unmarshal(cell, &cells[j]) // it was decoded as JSON before
			}
		}
		rows[i] = strings.Join(cells, " ")
	}
	return rows
}

// Sorted gives rows as one text, in which their order plays no part.
func Sorted(rows []string) string { return strings.Join(slices.Sorted(slices.Values(rows)), "; ") }

// States gives entries as Model.States does.
func States(entries []api.Entry) string {
	words := make([]string, len(entries))
	for i, entry := range entries {
		words[i] = fmt.Sprint(entry.ID, " ", entry.State)
	}
	return strings.Join(words, "; ")
}

// Differ gives an error unless two values are equal.
func Differ[T comparable](what string, got, want T) error {
	if got == want {
		return nil
	}
	return fmt.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
}

// Look decodes a route's answer.
func Look[T any](ctx context.Context, o Observer, path string) (answer T, _ error) {
	body, err := o.Get(ctx, path)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(body, &answer)
}

// Query gives the result, and its Lines.
func (o Observer) Query(ctx context.Context, sql string) (result api.Result, lines []string, _ error) {
	body, err := o.Post(ctx, "/v1/query", api.Query{SQL: sql})
	if err == nil {
		err = json.Unmarshal(body, &result)
	}
	return result, Lines(result.Table), err
}

// Audit checks what has to hold after any history: no record has vanished, and the change logs add up. A transfer
// delivers once if it is to take each of its source's records just once.
func (o Observer) Audit(ctx context.Context, deliversOnce func(transfer string) bool) error {
	status, err := Look[daemon.Status](ctx, o, "/v1/status")
	for _, t := range status.Transfers {
		err = errors.Join(err, o.auditCounts(ctx, t))
		for _, source := range status.Sources {
			if source.Name == t.From && t.Undone == 0 && deliversOnce(t.Name) {
				err = errors.Join(err, Differ("records taken and due in "+t.Name, t.Records+t.Due, source.Records))
			}
		}
	}
	for _, s := range status.Stores {
		err = errors.Join(err, o.auditLog(ctx, sqltext.Name(s.Name), s.Rows))
	}
	return err
}

// Entries lists a transfer's error stack.
func (o Observer) Entries(ctx context.Context, transfer string) ([]api.Entry, error) {
	return Look[[]api.Entry](ctx, o, "/v1/transfers/"+transfer+"/errors?limit=100000")
}

func (o Observer) auditCounts(ctx context.Context, t daemon.TransferStatus) error {
	requests, err := Look[[]api.Request](ctx, o, "/v1/requests?limit=100000&name=transfer/"+t.Name)
	for _, r := range requests {
		var sum int64
		for _, part := range []int64{r.Applied, r.Filtered, r.Failed, r.Held, r.Waiting, r.Superseded, r.Discarded, r.Retried, r.Undone, r.Fetched} {
			if sum += part; part < 0 {
				err = errors.Join(err, fmt.Errorf("request %s has a negative count: %+v", r.ID, r.Counts))
			}
		}
		err = errors.Join(err, Differ(fmt.Sprintf("the sum of %+v in %s", r.Counts, r.ID), sum, r.Records))
	}
	entries, unlisted := o.Entries(ctx, t.Name)
	inState := map[string]int64{}
	for _, entry := range entries {
		inState[entry.State]++
	}
	return errors.Join(err, unlisted, Differ("failed and held entries of "+t.Name, [2]int64{inState["failed"], inState["held"]}, [2]int64{t.Failed, t.Held}))
}

// auditLog replays the change log, and compares it and the history with the current rows.
func (o Observer) auditLog(ctx context.Context, store string, count int64) error {
	result, current, err := o.Query(ctx, "select * from "+store)
	if err != nil {
		return err
	}
	var columns string
	for _, column := range result.Columns {
		columns += ", " + sqltext.Name(column.Name)
	}
	_, changes, err := o.Query(ctx, "select _sign"+columns+" from changes."+store+" order by _seq, _sign")
	copies, versions := map[string]int{}, 0
	for _, line := range changes {
		if sign, row, _ := strings.Cut(line, " "); sign == "1" {
			copies[row]++
			versions++
		} else if copies[row]--; copies[row] < 0 {
			return fmt.Errorf("the change log of %s takes back %q, which it never had", store, row)
		}
	}
	var replayed, open []string
	for row, n := range copies {
		replayed = append(replayed, slices.Repeat([]string{row}, n)...)
	}
	_, history, unread := o.Query(ctx, "select _to >= _from"+columns+" from history."+store)
	for _, line := range history {
		if ended, row, _ := strings.Cut(line, " "); ended == null {
			open = append(open, row)
		} else if ended != "true" {
			return fmt.Errorf("version %q of %s ends before it begins", row, store)
		}
	}
	rows := Sorted(current)
	return errors.Join(err, unread,
		Differ("the number of rows in "+store, int64(len(current)), count),
		Differ("the replayed change log of "+store, Sorted(replayed), rows),
		Differ("the open versions of "+store, Sorted(open), rows),
		Differ("the number of versions of "+store, len(history), versions))
}
