package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// An expression that raises an error for one record fails the statement for all, and the engine does not say which
// record it was. So the whole batch is tried first, and only if that fails is the search for the culprits begun.

// messagesPerBatch bounds the records for which the engine's own words are fetched after TRY has swallowed them. Each
// takes a statement. The others' reasons still name the expression and its values.
// A large batch means heavy load, and gets fewer.
const messagesPerBatch, messagesPerLargeBatch, largeBatch = 10, 2, 50_000

func (e *evaluation) sql() string { return statements.Render("evaluate", e) }

// onlyCopies reports whether the transfer has no expression, and no sum that could yet turn a record down.
func (m *member) onlyCopies() bool {
	return !m.Sums() && !m.useKept && !slices.ContainsFunc(m.plain.faults, func(f fault) bool { return f.raises })
}

// evaluate runs filter, rules and checks, and leaves the outcome in m.evaluated.
func (m *member) evaluate(ctx context.Context) error {
	if m.useKept {
		return m.takeKept(ctx)
	}
	m.plain, m.messages = m.evaluation(plain), map[int64]string{}
	if m.onlyCopies() {
		m.evaluated = "(" + m.plain.sql() + ")" // nothing in it is dear, so it is not worth a copy
		return nil
	}
	m.evaluated = m.table("evaluated")
	canTry := m.tx.Dialect().Try != "" && m.SQL == nil
	if canTry && m.wary {
		_, err := m.tx.Compute(ctx, m.evaluated, m.over(trying, "true"))
		if !isRejected(err) {
			return err
		}
	}
	_, err := m.tx.Compute(ctx, m.evaluated, m.plain.sql())
	if !isRejected(err) {
		return err
	}
	if canTry {
		// TRY finds them all in one pass, but does not take every expression.
		if _, err = m.tx.Compute(ctx, m.evaluated, m.over(trying, "true")); err == nil {
			return m.fetchMessages(ctx)
		} else if !isRejected(err) {
			return err
		}
	}
	if _, err := m.tx.Compute(ctx, m.evaluated, m.over(plain, "false")); err != nil {
		return err // no record is to blame
	}
	numbers, err := control.Collect(ctx, control.Select(m.tx, "select _record from "+m.filled+" i order by _record"),
		func(number *int64) []any { return []any{number} })
	if err != nil {
		return err
	}
	return m.search(ctx, numbers)
}

// isRejected reports whether an error is the fault of the statement or its data, and has left the transaction usable.
func isRejected(err error) bool {
	_, rejected := errors.AsType[*warehouse.SQLError](err)
	return rejected && !errors.Is(err, warehouse.ErrAborted)
}

func (m *member) over(v variant, records string) string {
	e := m.evaluation(v)
	e.Range = records
	return e.sql()
}

// search evaluates ever smaller parts of the records, until each either passes or is a single culprit. Every part is
// copied once, so that the many statements on its pieces do not each read the whole batch.
func (m *member) search(ctx context.Context, numbers []int64) error {
	const recordsPerPart = 1024
	whole := m.filled
	defer func() { m.filled = whole }()
	m.filled = m.table("part")
	parts := max(recordsPerPart, len(numbers)/200)
	for part := range slices.Chunk(numbers, parts) {
		if _, err := m.tx.Compute(ctx, m.filled, "select * from "+whole+" i where "+between(part)); err != nil {
			return err
		}
		if err := m.bisect(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func between(numbers []int64) string {
	return fmt.Sprintf("_record between %d and %d", numbers[0], numbers[len(numbers)-1])
}

func (m *member) bisect(ctx context.Context, numbers []int64) error {
	_, err := m.tx.Extend(ctx, m.evaluated, m.over(plain, between(numbers)))
	switch half := len(numbers) / 2; {
	case !isRejected(err):
		return err
	case half == 0:
		return m.blame(ctx, numbers[0], err)
	default:
		if err := m.bisect(ctx, numbers[:half]); err != nil {
			return err
		}
		return m.bisect(ctx, numbers[half:])
	}
}

// blame finds the expression that raises an error for a record, by leaving out more and more of them from the end.
func (m *member) blame(ctx context.Context, number int64, err error) error {
	for i, f := range slices.Backward(m.plain.faults) {
		if !f.raises {
			continue
		}
		m.messages[number] = err.Error()
		variants := []variant{{stopAt: i, failing: true}}
		if f.hasSubquery {
			// An engine may run a subquery for every record, also for one that the filter has turned down. If all else
			// works, the record fails only if the expression applies to it.
			variants = slices.Insert(variants, 0, variant{stopAt: plain.stopAt, without: &i})
		}
		for _, v := range variants {
			if _, err = m.tx.Extend(ctx, m.evaluated, m.over(v, between([]int64{number}))); !isRejected(err) {
				return err
			}
		}
	}
	return err
}

// fetchMessages makes the first few records that TRY has caught raise their errors again.
func (m *member) fetchMessages(ctx context.Context) error {
	codes := "''"
	for i, f := range m.plain.faults {
		if f.raises {
			codes += fmt.Sprintf(", '%d'", i)
		}
	}
	most := messagesPerBatch
	if m.batch.records >= largeBatch {
		most = messagesPerLargeBatch
	}
	const query = "select _record from %s where split_part(_failure, chr(31), 1) in (%s) order by _record limit %d"
	numbers, err := control.Collect(ctx, control.Select(m.tx, fmt.Sprintf(query, m.evaluated, codes, most)),
		func(number *int64) []any { return []any{number} })
	for _, number := range numbers {
		if _, err := m.tx.Compute(ctx, m.table("probe"), m.over(plain, between([]int64{number}))); isRejected(err) {
			m.messages[number] = err.Error()
		} else if err != nil {
			return err
		}
	}
	return err
}
