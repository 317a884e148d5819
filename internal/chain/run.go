package chain

import (
	"context"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/project"
)

// Status is how far a run or a step has come.
type Status string

// The statuses. Only a run is queued, and only a step is pending or skipped.
const (
	Queued    Status = "queued"
	Pending   Status = "pending"
	Running   Status = "running"
	Green     Status = "green"
	Red       Status = "red"
	Cancelled Status = "cancelled"
	Skipped   Status = "skipped"
)

// IsOver reports whether the run or step has ended.
func (s Status) IsOver() bool { return s != Queued && s != Pending && s != Running }

// Run is one run of a chain.
type Run struct {
	ID        string     `json:"run"`
	Chain     string     `json:"chain"`
	Status    Status     `json:"status" enum:"queued,running,green,red,cancelled"`
	StartedBy string     `json:"started_by"`
	QueuedAt  time.Time  `json:"queued_at" doc:"When it was triggered or resumed; its deadline counts from here"`
	StartedAt time.Time  `json:"started_at,omitzero"`
	EndedAt   time.Time  `json:"ended_at,omitzero"`
	Server    string     `json:"server,omitempty" doc:"That runs it, or last did, where there can be several"`
	Steps     []*StepRun `json:"steps"`

	number  int64
	outcome Status // green or red: how it last ended, which holds while it is resumed
	cancels int
	owner   string // the member that runs its steps; empty for none
}

// StepRun is one step of a run. It is stored in this form.
type StepRun struct {
	ID        string           `json:"id"`
	Kind      project.StepKind `json:"kind"`
	Status    Status           `json:"status" enum:"pending,running,green,red,cancelled,skipped"`
	Message   string           `json:"message,omitempty" doc:"What it has done, or why it has failed or was skipped"`
	Attempts  int              `json:"attempts"`
	StartedAt time.Time        `json:"started_at,omitzero"`
	EndedAt   time.Time        `json:"ended_at,omitzero"`
	SkippedBy string           `json:"skipped_by,omitempty"`
	Unmet     bool             `json:"unmet,omitempty" doc:"It was skipped because of its when"`
	Child     string           `json:"child,omitempty" doc:"The run of the chain that it has started"`
	Memo      string           `json:"memo,omitempty" doc:"What the attempt needs to know if it is interrupted"`
}

func (r *Run) step(id string) *StepRun {
	if i := slices.IndexFunc(r.Steps, func(s *StepRun) bool { return s.ID == id }); i >= 0 {
		return r.Steps[i]
	}
	return nil
}

// Failed lists the steps that are red.
func (r *Run) Failed() []*StepRun {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s *StepRun) bool { return s.Status != Red })
}

const runPrefix = "c-"

var runID = regexp.MustCompile(`^` + runPrefix + `(.+)-(\d{1,18})$`)

func idOf(chain string, number int64) string {
	return runPrefix + chain + "-" + strconv.FormatInt(number, 10)
}

func selectRuns(ctx context.Context, from control.Reader, clauses string, args ...any) ([]*Run, error) {
	const query = "select chain, number, status, outcome, started_by, queued_at, started_at, ended_at, cancels, steps, member, server from chain_runs "
	runs := []*Run{}
	err := control.Select(from, query+clauses, args...).Each(ctx, func(rows *sql.Rows) error {
		r := &Run{}
		var steps []byte
		err := rows.Scan(&r.Chain, &r.number, &r.Status, &r.outcome, &r.StartedBy,
			control.Time(&r.QueuedAt), control.Time(&r.StartedAt), control.Time(&r.EndedAt), &r.cancels, &steps, &r.owner, &r.Server)
		if r.ID, runs = idOf(r.Chain, r.number), append(runs, r); err != nil {
			return err
		}
		return json.Unmarshal(steps, &r.Steps)
	})
	return runs, err
}

func unfinishedRuns(ctx context.Context, from control.Reader) ([]*Run, error) {
	return selectRuns(ctx, from, "where ended_at is null order by chain, number")
}

const newestFirst = "where chain = $1 order by number desc limit $2"

// findRun takes the id of a run, or the name of a chain for its newest.
func findRun(ctx context.Context, from control.Reader, id string) (_ *Run, err error) {
	var runs []*Run
	if parts := runID.FindStringSubmatch(id); parts != nil {
		number, _ := strconv.ParseInt(parts[2], 10, 64) // 18 digits always fit
		runs, err = selectRuns(ctx, from, "where chain = $1 and number = $2", parts[1], number)
	} else {
		runs, err = selectRuns(ctx, from, newestFirst, id, 1)
	}
	if err == nil && len(runs) == 0 {
		err = problem.New(problem.NotFound, "there is no run %q; ids look like c-nightly-1, see freshet chain list", id)
	}
	if err != nil {
		return nil, err
	}
	return runs[0], nil
}

func (r *Run) save(ctx context.Context, tx control.Tx) error {
	const save = `insert into chain_runs values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) on conflict (chain, number) do update
		set status = excluded.status, outcome = excluded.outcome, queued_at = excluded.queued_at, started_at = excluded.started_at,
			ended_at = excluded.ended_at, cancels = excluded.cancels, steps = excluded.steps, member = excluded.member, server = excluded.server`
	micros := func(at time.Time) sql.NullInt64 { return sql.NullInt64{Int64: at.UnixMicro(), Valid: !at.IsZero()} }
	steps, err := json.Marshal(r.Steps)
	if err == nil {
		_, err = tx.Exec(ctx, save, r.Chain, r.number, string(r.Status), string(r.outcome), r.StartedBy,
			micros(r.QueuedAt), micros(r.StartedAt), micros(r.EndedAt), r.cancels, string(steps), r.owner, r.Server)
	}
	return err
}
