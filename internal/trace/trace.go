// Package trace tells one key's whole story: its records as they arrived, what became of them, and its changes in each
// store on the way.
package trace

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"

	"github.com/go-faster/jx"
)

// Event is one thing that has happened.
type Event struct {
	At      time.Time       `json:"at"`
	Kind    string          `json:"kind" enum:"source,transfer,store"`
	Name    string          `json:"name"`
	What    string          `json:"what" doc:"Arrived; where a record stands in a transfer; or the mode of a change"`
	Request string          `json:"request,omitempty"`
	ID      int64           `json:"id,omitempty" doc:"Of the record"`
	Reason  string          `json:"reason,omitempty"`
	Values  json.RawMessage `json:"values,omitempty"`
}

// Story is the events of a key, in order.
type Story struct {
	Events []Event  `json:"events"`
	Gaps   []string `json:"gaps" doc:"What it leaves out"`
}

type tracer struct {
	*transfer.Runner
	Story
	most     int // events from one place; the newest are taken
	deadline time.Time
}

// Key traces a key of a store, which is given as the text of each of its fields.
func Key(ctx context.Context, runner *transfer.Runner, target *store.Store, key []string, most int) (Story, error) {
	t := &tracer{runner, Story{[]Event{}, []string{}}, most, time.Now().Add(runner.Plan.Project.Limits.QueryTime)}
	keys, err := t.relation(target, key)
	if err == nil {
		err = t.upstream(ctx, target, keys)
	}
	if err == nil {
		err = t.downstream(ctx, target, keys, "true")
	}
	slices.SortStableFunc(t.Events, func(a, b Event) int { return a.At.Compare(b.At) })
	return t.Story, transfer.OperatorError(runner.Engine.Blame(err))
}

// relation is a subquery for the key.
func (t *tracer) relation(target *store.Store, key []string) (string, error) {
	if target.IsAppend() {
		return "", problem.New(problem.Invalid, "store %q has no key; query changes.%[1]s, or trace a store before or after it", target.Name)
	} else if len(key) != len(target.Key) {
		return "", problem.New(problem.Invalid, "give a value for each field of the key of store %q: %s", target.Name, strings.Join(target.Key.Names(), ", "))
	}
	columns := make([]string, len(key))
	for i, field := range target.Key {
		value, err := record.Standard(key[i], field.Type, &record.Notation{Zone: t.Plan.Project.Timezone, Alpha: t.Plan.Alpha(target, field)})
		if err != nil {
			return "", problem.New(problem.Invalid, "key field %q is %s, and %q %w", field.Name, field.Type, key[i], err)
		}
		columns[i] = t.Engine.Dialect().Constant(value, field.Type) + " as " + field.Column()
	}
	return "(select " + strings.Join(columns, ", ") + ")", nil
}

func (t *tracer) gap(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.Gaps, text) {
		t.Gaps = append(t.Gaps, text)
	}
}

// upstream follows some keys of a store back to the sources. It adds the stores before it, and not the store itself.
func (t *tracer) upstream(ctx context.Context, target *store.Store, keys string) error {
	dialect := t.Engine.Dialect()
	for _, into := range t.Plan.Into(target) {
		behind := func(records string) string { return behind(dialect, into, keys, records) }
		if into.KeyRules() == nil && !target.IsAppend() && !into.Keeps() {
			continue
		}
		if err := t.stacked(ctx, into, behind); err != nil {
			return err
		}
		var err error
		switch from := into.From.Store; {
		case into.From.Source != nil:
			err = t.staged(ctx, into, behind)
		case from == nil:
			t.gap("view %s is not traced further back", into.From.Name)
		default:
			rows := fmt.Sprintf("(select distinct %s from %s s where %s in (%s))", strings.Join(from.KeyColumns(), ", "),
				from.Versions(), transfer.RowName(into.From.Schema), rowsBehind(dialect, into, keys))
			if err = t.upstream(ctx, from, rows); err == nil {
				err = t.changes(ctx, from, rows, "true")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// behind is a query for the _record of those records in a relation that are behind some keys. For an append store, or
// where a lookup or sql gives the key, it finds only the ones that have reached the store, by the transfer's numbers.
func behind(dialect warehouse.Dialect, t *plan.Transfer, keys, records string) string {
	switch hasKey := t.To.HasKeyIn(dialect, keys); {
	case t.To.IsAppend():
		return fmt.Sprintf("select _record from %s k where _writers = %d", keys, t.To.WriterBit(t.ID))
	case t.KeyRules() == nil:
		return "select _record from " + transfer.KeptTable(t) + " s where " + hasKey
	default:
		return "select _record from (" + transfer.Results(dialect, t, t.KeyRules(), nil, records) + ") s where " + hasKey
	}
}

// rowsBehind is behind for a transfer from a store, and gives the rows' names.
func rowsBehind(dialect warehouse.Dialect, t *plan.Transfer, keys string) string {
	switch hasKey := t.To.HasKeyIn(dialect, keys); {
	case t.To.IsAppend():
		return "select _origin from " + t.To.Versions() + " s where " + hasKey
	case t.KeyRules() == nil:
		return "select _origin from " + transfer.KeptTable(t) + " s where " + hasKey
	default:
		return behind(dialect, t, keys, transfer.AsRecords(t, "true"))
	}
}

// downstream adds the changes of some keys in a store that meet a condition on _seq, and those that these have caused.
func (t *tracer) downstream(ctx context.Context, from *store.Store, keys, when string) error {
	if err := t.changes(ctx, from, keys, when); err != nil {
		return err
	}
	dialect := t.Engine.Dialect()
	hasKey := from.HasKeyIn(dialect, keys)
	for _, next := range t.Plan.From(from.Name) {
		records, target := transfer.AsRecords(next, hasKey), next.To
		names := "select _record from " + records + " r"
		var theirs string
		switch {
		case target.IsAppend():
			theirs = fmt.Sprintf("(select _writers, _record from %s v where _writers = %d and _origin in (%s))", target.Versions(), target.WriterBit(next.ID), names)
		case next.KeyRules() == nil:
			theirs = "(select * from " + transfer.KeptTable(next) + " where _origin in (" + names + "))"
		default:
			theirs = "(" + transfer.Results(dialect, next, next.KeyRules(), nil, records) + ")"
		}
		// A group changes for many rows. These are the activations that took a change of ours.
		const caused = `_seq in (select a.activation from freshet.activations a join (%s) s on %s and %s
			and s._seq > a.input_after and s._seq <= a.input_up_to where a.store = %d and a.transfer = %d)`
		then := fmt.Sprintf(caused, from.Images(0, 0), hasKey, when, target.ID, next.ID)
		err := t.stacked(ctx, next, func(entries string) string {
			return fmt.Sprintf("select _record from %s where %s in (%s)", entries, transfer.RowName(next.From.Schema), names)
		})
		if err == nil {
			err = t.downstream(ctx, target, theirs, then)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tracer) changes(ctx context.Context, s *store.Store, keys, when string) error {
	text, number := record.Type{Kind: record.Text}, record.NumberColumn.Type
	columns := []record.Column{{Name: "a.activated_at", Type: number}, {Name: "a.request", Type: text}, {Name: "s._mode", Type: text}}
	for _, field := range s.Fields {
		columns = append(columns, record.Column{Name: "s." + field.Column(), Type: field.Type})
	}
	const changes = `(select * from (%s) s where %s and %s) s join freshet.activations a on a.store = %d and a.activation = s._seq
		order by s._seq desc, s._sign desc`
	relation := fmt.Sprintf(changes, s.Images(0, 0), s.HasKeyIn(t.Engine.Dialect(), keys), when, s.ID)
	return t.Engine.Read(ctx, func(from control.Reader) error {
		if state, err := s.State(ctx, from); err != nil {
			return err
		} else if state.PrunedUpTo > 0 {
			t.gap("the history of store %s has been pruned up to %s", s.Name, state.PrunedAt.Format(time.RFC3339))
		}
		return t.collect(ctx, from, "changes of store "+s.Name, columns, relation, func(row []record.Value) Event {
			var values jx.Encoder
			values.Obj(func(to *jx.Encoder) {
				for i, field := range s.Fields {
					to.Field(field.Name, func(to *jx.Encoder) { row[3+i].EncodeJSON(to, field.Type) })
				}
			})
			return Event{At: time.UnixMicro(wholeNumber(row[0])).UTC(), Kind: "store", Name: s.Name, Request: row[1].Text, What: row[2].Text, Values: values.Bytes()}
		})
	})
}

// collect adds the events of the first rows of a relation, which has the newest first.
func (t *tracer) collect(ctx context.Context, from control.Reader, what string, columns []record.Column, relation string, event func([]record.Value) Event) error {
	var events []Event
	err := warehouse.SelectColumns(ctx, from, t.Engine.Dialect(), columns, fmt.Sprint(relation, " limit ", t.most+1), func(row []record.Value) error {
		events = append(events, event(row))
		return nil
	})
	t.add(what, events)
	return err
}

// add takes events that have the newest first.
func (t *tracer) add(what string, events []Event) {
	if len(events) > t.most {
		events = events[:t.most]
		t.gap("there are more than %d %s, and these are the newest", t.most, what)
	}
	for _, event := range slices.Backward(events) {
		known := func(e Event) bool {
			return e.ID > 0 && e.ID == event.ID && e.Kind == event.Kind && e.Name == event.Name && e.What == event.What
		}
		if !slices.ContainsFunc(t.Events, known) {
			t.Events = append(t.Events, event)
		}
	}
}

func wholeNumber(value record.Value) int64 {
	number, _ := strconv.ParseInt(value.Text, 10, 64) // the column is a bigint
	return number
}
