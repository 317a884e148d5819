package transfer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/store"
)

// carryOut takes a standard request through the packages that it has left, and activates it unless it has to wait.
func (r *Runner) carryOut(ctx context.Context, request *Request) (*Request, error) {
	packages, t, number := &packages{Runner: r}, request.Transfer, request.Number
	for open := request.Status == Open; open; {
		err := r.change(ctx, t, func(b *book) error {
			request, err := b.request(ctx, number)
			if err == nil && request.Status == Open {
				err = packages.next(ctx, b, request)
			}
			open = err == nil && request.Status == Open
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if _, err := r.activateWaiting(ctx, []*plan.Transfer{t}, false); err != nil {
		return nil, err
	}
	return r.Request(ctx, t, number)
}

// packages judges the records of a standard request, a part at a time.
type packages struct {
	*Runner
	cursor int64 // the staged packages up to this one are done with
}

// judgedAtActivation reports whether a request has no packages to go through. Partial records are filled from the rows
// that they meet in the store, and a request that is small and does not wait would only be evaluated twice.
func judgedAtActivation(t *plan.Transfer, request *Request) bool {
	waits := t.Spec.ManualActivation || t.Spec.ManualStatus
	return t.From.Partial() || !waits && request.Records <= packageSize(t)
}

// packageSize is unbounded for sql, which alone could tell if a semantic group were split.
func packageSize(t *plan.Transfer) int64 {
	if t.SQL != nil {
		return 1 << 60
	}
	return min(t.Spec.PackageSize, 1<<60)
}

func (p *packages) next(ctx context.Context, b *book, request *Request) error {
	if request.RulesVersion != b.Version {
		return outdatedRequest(b.Transfer, request)
	}
	if request.judged < request.Numbers.UpTo && !judgedAtActivation(b.Transfer, request) {
		if err := p.judge(ctx, b, request); err != nil || request.Status == Red || request.judged < request.Numbers.UpTo {
			return err
		}
	}
	if request.Status = Waiting; holds(b.Transfer, request, request.Failed, request.Warnings) {
		return b.turnRed(ctx, request)
	}
	return nil
}

func (p *packages) judge(ctx context.Context, b *book, request *Request) error {
	records, err := p.extract(ctx, b, request)
	if err != nil {
		return err
	}
	m := p.newMember(b, request, records)
	m.whole.numbers = request.Numbers
	if err := (&step{tx: b.tx, members: []*member{m}}).prepare(ctx); err != nil {
		return err
	}
	outcome, before := m.outcome(), request.Failed
	outcome.Waiting, outcome.Applied, outcome.Filtered = outcome.Applied+outcome.Filtered, 0, 0
	request.recount(outcome)
	request.judged = records.numbers.UpTo
	m.noteWarnings()
	if err := m.stack(ctx, records.table, false); err != nil {
		return err
	}
	if err := inTurn(ctx, m.keep, m.supersede); err != nil || !stops(b.Transfer, request, outcome.Failed, before) {
		return err
	}
	return b.turnRed(ctx, request)
}

// extract loads the next package, which does not end between a before image and its after image.
func (p *packages) extract(ctx context.Context, b *book, request *Request) (records batch, err error) {
	wanted := request.stretch()
	wanted.only = request.Numbers.Within(store.Range{After: request.judged, UpTo: request.judged + packageSize(b.Transfer)})
	for split := true; split; wanted.only.UpTo++ {
		if b.From.Source != nil {
			if err := p.narrow(ctx, b, request, &wanted); err != nil {
				return records, err
			}
		}
		records, err = p.standardInput(b.Transfer).extract(ctx, b.tx, fmt.Sprint("_package", wanted.only.UpTo), wanted)
		if split = false; err == nil && records.paired && wanted.only.UpTo < request.Numbers.UpTo {
			query := fmt.Sprintf("select true from %s i where _paired and _record = %d", records.table, wanted.only.UpTo)
			_, err = control.Select(b.tx, query).Find(ctx, &split)
		}
	}
	return records, err
}

// narrow cuts a stretch down to the staged packages that have the wanted records.
func (p *packages) narrow(ctx context.Context, b *book, request *Request, wanted *stretch) error {
	staged := stagedInput{log: p.Staging, source: b.From.Source}
	for found, err := range staged.packages(ctx, store.Range{After: max(p.cursor, request.Span.After), UpTo: request.Span.UpTo}) {
		if err != nil {
			return err
		}
		after := found.FirstRecord - 1 + request.shift
		if after <= wanted.only.After {
			p.cursor, wanted.span.After, wanted.taken = found.Number-1, found.Number-1, after
		}
		if wanted.span.UpTo = found.Number; after+found.Records >= wanted.only.UpTo {
			break
		}
	}
	return nil
}

func (r *Runner) standardInput(t *plan.Transfer) input {
	if t.From.Source != nil {
		return r.log(t)
	}
	return copiedInput{t}
}

// recount books what has become of records that were waiting.
func (r *Request) recount(outcome Counts) {
	r.Waiting, outcome.Records = r.Waiting-outcome.Records, 0
	r.Add(outcome)
}

func (r *Request) forgetWarnings() {
	r.Warnings, r.Messages = 0, slices.DeleteFunc(r.Messages, func(m Message) bool { return strings.HasSuffix(m.Text, warns) })
}

// stops reports whether new failures turn a standard request red on the spot. A release lifts errors.max.
func stops(t *plan.Transfer, request *Request, now, before int64) bool {
	errors := t.Spec.Errors
	return now > 0 && (errors.Mode == project.Stop || !request.Released && errors.Max != project.NoLimit && before+now > errors.Max)
}

// holds reports whether a standard request that has been through all its records is red until it is released.
func holds(t *plan.Transfer, request *Request, failed, warned int64) bool {
	return !request.Released && (t.Spec.Errors.Mode == project.Hold && failed > 0 || t.Spec.RedOnWarning && warned > 0)
}

// turnRed names the first of a standard request's records that have failed, or else its warnings.
func (b *book) turnRed(ctx context.Context, request *Request) error {
	var number int64
	var reason string
	query := fmt.Sprintf("select _record, _why from %s where _state = 'failed' and %s order by _record limit 1",
		b.Stack().Table(), request.Numbers.Holds("_record"))
	found, err := control.Select(b.tx, query).Find(ctx, &number, &reason)
	if found && (stops(b.Transfer, request, request.Failed, 0) || holds(b.Transfer, request, request.Failed, 0)) {
		request.stopAt(fmt.Sprintf("record %d: %s", number, reason), request.Failed)
	} else {
		request.stopAt("its warnings, since on_warning is red", request.Warnings)
	}
	return err
}
