package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/sqltext"
)

// Input is what an activation took its records from, or else what it did.
type Input string

// The inputs.
const (
	FromStaging    Input = "staging"
	FromChanges    Input = "changes" // of another store
	FromExtract    Input = "extract" // what a standard request copied from a store or a view
	FromErrorStack Input = "stack"
	ByDelete       Input = "delete"
	ByRevision     Input = "revision" // what came after the activation Span.After was done over
	ByErasure      Input = "erasure"
	// ErasedElsewhere marks that records behind the earlier activations were erased for the sake of another store.
	ErasedElsewhere Input = "erased elsewhere"
)

// Extent says how much of their source some records are.
type Extent string

// The extents.
const (
	Delta     Extent = "delta"
	Full      Extent = "full"    // they settle what is on the error stack from before
	Replacing Extent = "replace" // and the rows that they lack are deleted
)

// Range is the numbers after one and up to another.
type Range struct{ After, UpTo int64 }

// Len is the count of the numbers.
func (r Range) Len() int64 { return max(r.UpTo-r.After, 0) }

// Within gives the numbers that both ranges have.
func (r Range) Within(other Range) Range {
	return Range{max(r.After, other.After), min(r.UpTo, other.UpTo)}
}

// Shifted adds to every number.
func (r Range) Shifted(by int64) Range { return Range{r.After + by, r.UpTo + by} }

// Holds is the condition, in SQL, that a value is in the range.
func (r Range) Holds(value string) string {
	return fmt.Sprintf("(%s > %d and %[1]s <= %[3]d)", value, r.After, r.UpTo)
}

// Origin says where the records of an activation came from, in enough detail to replay it.
type Origin struct {
	Transfer     int
	Request      string
	RulesVersion int
	Input        Input
	Span         Range // positions in that input
	Records      Range // as the transfer numbers them
	Extent       Extent
	Variables    string // JSON
	Alone        bool   // the transfer's siblings had been through these records before
	ArrivedAt    time.Time
}

// Counts are the net changes of an activation, in rows, and the records that a newer row made pointless.
type Counts struct {
	Inserted, Updated, Deleted int64
	Stale                      int64
}

// Changes is the number of entries in the change log.
func (c Counts) Changes() int64 { return c.Inserted + 2*c.Updated + c.Deleted }

// journal records one activation for each origin, numbered on from the state that the store had.
func (s *Store) journal(ctx context.Context, tx control.Tx, was State, origins []Origin, counts []Counts) error {
	// Times rise strictly, whatever the clock does, so that a time picks out one state.
	at := max(control.Now().UnixMicro(), was.ActivatedAt.UnixMicro()+1)
	rows, entries := was.Rows, make([]string, len(origins))
	for i, o := range origins {
		rows += counts[i].Inserted - counts[i].Deleted
		entries[i] = fmt.Sprintf("(%d, %d, %d, %d, %d, %d, %s, %d, '%s', %d, %d, %d, %d, '%s', %s, %t, false)",
			s.ID, was.LastActivation+int64(i)+1, at, o.ArrivedAt.UnixMicro(), counts[i].Changes(), o.Transfer,
			sqltext.String(o.Request), o.RulesVersion, o.Input, o.Span.After, o.Span.UpTo, o.Records.After, o.Records.UpTo,
			o.Extent, sqltext.String(o.Variables), o.Alone)
	}
	if _, err := tx.Exec(ctx, "insert into freshet.activations values "+strings.Join(entries, ", ")); err != nil {
		return err
	}
	const advance = `update freshet.stores set last_activation = %d, activated_at = %d, row_count = %d
		where store = %d and last_activation = %d`
	last := was.LastActivation + int64(len(origins))
	changed, err := tx.Exec(ctx, fmt.Sprintf(advance, last, at, rows, s.ID, was.LastActivation))
	if err == nil && changed != 1 {
		err = fmt.Errorf("store %q was activated by someone else meanwhile", s.Name)
	}
	return err
}

// Activation is an entry of the journal.
type Activation struct {
	Origin
	Number      int64
	ActivatedAt time.Time // the same for those of one commit
	Changes     int64
	Void        bool // its request has been undone, so it is not replayed
}

// Activations lists the activations in a range, in order, at most limit of them. Of their origins it gives only the time.
func (s *Store) Activations(ctx context.Context, from control.Reader, numbers Range, limit int) ([]Activation, error) {
	const query = `select activation, activated_at, arrived_at, changes from freshet.activations
		where store = %d and %s order by activation limit %d`
	statement := control.Select(from, fmt.Sprintf(query, s.ID, numbers.Holds("activation"), limit))
	return control.Collect(ctx, statement, func(a *Activation) []any {
		return []any{&a.Number, control.Time(&a.ActivatedAt), control.Time(&a.ArrivedAt), &a.Changes}
	})
}

// Journal is like Activations, and gives the entries whole.
func (s *Store) Journal(ctx context.Context, from control.Reader, numbers Range, limit int) ([]Activation, error) {
	const query = `select activation, activated_at, arrived_at, changes, void, transfer, request, rules_version, input,
			input_after, input_up_to, record_after, record_up_to, extent, variables, alone
		from freshet.activations where store = %d and %s order by activation limit %d`
	statement := control.Select(from, fmt.Sprintf(query, s.ID, numbers.Holds("activation"), limit))
	return control.Collect(ctx, statement, func(a *Activation) []any {
		return []any{
			&a.Number, control.Time(&a.ActivatedAt), control.Time(&a.ArrivedAt), &a.Changes, &a.Void, &a.Transfer, &a.Request,
			&a.RulesVersion, &a.Input, &a.Span.After, &a.Span.UpTo, &a.Records.After, &a.Records.UpTo, &a.Extent, &a.Variables, &a.Alone,
		}
	})
}

// Amend changes the entries of the journal that meet a condition, so that they are replayed in another way.
func (s *Store) Amend(ctx context.Context, tx control.Tx, assignments, condition string) error {
	_, err := tx.Exec(ctx, fmt.Sprintf("update freshet.activations set %s where store = %d and (%s)", assignments, s.ID, condition))
	return err
}

// Since is how long a record has been waiting.
type Since struct {
	InSource time.Time // at the earliest; freshness goes by this
	InInput  time.Time // of a transfer; its lag goes by this
}

// Backlog counts the changes of some activations, and says since when the oldest of them waits.
func (s *Store) Backlog(ctx context.Context, from control.Reader, numbers Range) (changes int64, oldest Since, err error) {
	const query = `select cast(coalesce(sum(changes), 0) as bigint), min(arrived_at), min(activated_at) from freshet.activations
		where store = %d and %s and changes > 0`
	statement := control.Select(from, fmt.Sprintf(query, s.ID, numbers.Holds("activation")))
	err = statement.Into(ctx, &changes, control.Time(&oldest.InSource), control.Time(&oldest.InInput))
	return changes, oldest, err
}

// HasErased reports whether versions have ever been erased, so that the change log is not what it was.
func (s *Store) HasErased(ctx context.Context, from control.Reader) (bool, error) {
	return s.HasErasedAfter(ctx, from, 0)
}

// HasErasedAfter is HasErased for the time since an activation.
func (s *Store) HasErasedAfter(ctx context.Context, from control.Reader, activation int64) (erased bool, err error) {
	const query = "select exists (select 1 from freshet.activations where store = %d and input = '%s' and activation > %d)"
	err = control.Select(from, fmt.Sprintf(query, s.ID, ByErasure, activation)).Into(ctx, &erased)
	return erased, err
}

// LastArrival is Since for the records that a transfer last took from its input.
func (s *Store) LastArrival(ctx context.Context, from control.Reader, transfer int) (last Since, err error) {
	const query = `select max(arrived_at), max(activated_at) from freshet.activations
		where store = %d and transfer = %d and input_up_to > 0`
	err = control.Select(from, fmt.Sprintf(query, s.ID, transfer)).Into(ctx, control.Time(&last.InSource), control.Time(&last.InInput))
	return last, err
}
