package retention

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// forget deletes what only a replay would need, up to each store's last activation whose input is gone. No replay can
// get past that one anyway.
func (k *Keeper) forget(ctx context.Context, now time.Time) error {
	lost, err := k.lostInputs(ctx, now)
	if err != nil || len(lost) == 0 {
		return err
	}
	const query = `select a.store, max(a.activation) from freshet.activations a
		join freshet.stores s on s.store = a.store and a.activation > s.forgotten_up_to
		join (values %s) lost(transfer, input_up_to, activated_at) on lost.transfer = a.transfer
		where not a.void and a.input <> 'stack' and (a.input_up_to <= lost.input_up_to and a.input <> 'extract'
			or a.input = 'extract' and a.activated_at <= lost.activated_at)
		group by a.store`
	horizons, err := k.byID(ctx, fmt.Sprintf(query, strings.Join(lost, ", ")))
	for _, s := range k.Plan.Stores {
		if upTo := horizons[s.ID]; upTo > 0 {
			err = errors.Join(err, k.Engine.Write(ctx, []string{s.Name}, func(tx warehouse.Tx) error { return k.forgetUpTo(ctx, tx, s, upTo) }))
		}
	}
	return err
}

// lostInputs gives a row for each transfer that has lost any input: its id, the last position that is gone, and the
// time up to which its copies of a view are to go.
func (k *Keeper) lostInputs(ctx context.Context, now time.Time) (rows []string, _ error) {
	pruned, err := k.byID(ctx, "select store, pruned_up_to from freshet.stores")
	for _, t := range k.Plan.Transfers {
		var position, copiedBy int64
		switch kept := k.Plan.Project.Retention.Staging; {
		case err != nil:
		case t.From.Source != nil:
			position, err = k.Staging.Pruned(ctx, t.From.Source.Name)
		case t.From.Store != nil:
			position = pruned[t.From.Store.ID]
		case kept != project.Forever:
			copiedBy = now.Add(-kept).UnixMicro()
		}
		if position > 0 || copiedBy > 0 {
			rows = append(rows, fmt.Sprintf("(%d, %d, %d)", t.ID, position, copiedBy))
		}
	}
	return rows, err
}

func (k *Keeper) forgetUpTo(ctx context.Context, tx warehouse.Tx, s *store.Store, upTo int64) error {
	histories, err := k.Plan.Histories(ctx, tx, s)
	if err != nil {
		return err
	}
	for _, history := range histories {
		if err := forgetRecords(ctx, tx, s, history, upTo); err != nil {
			return err
		}
	}
	return s.Forget(ctx, tx, upTo)
}

// forgetRecords spares the entries of the archive that a later activation has retried or superseded, and their kept rows.
func forgetRecords(ctx context.Context, tx warehouse.Tx, s *store.Store, history *plan.History, upTo int64) error {
	t := history.Latest()
	var last int64
	const lastRecord = `select coalesce(max(record_up_to), 0) from freshet.activations
		where store = %d and transfer = %d and activation <= %d and not void and input <> 'stack'`
	if err := control.Select(tx, fmt.Sprintf(lastRecord, s.ID, t.ID, upTo)).Into(ctx, &last); err != nil {
		return err
	}
	const settled = `delete from %s where _record <= %d and coalesce(_left_by, 0) <= %[2]d and (_outcome <> 'retried' or _left_in not in (
			select r.number from freshet.requests r join freshet.activations a on a.request = r.id
			where r.transfer = %[3]d and r.kind = 'retry' and a.store = %[4]d and a.activation > %[5]d));
		delete from %[6]s where _closed > 0 and _closed <= %[5]d;`
	archive := t.Stack().Archive().Table()
	script := fmt.Sprintf(settled, archive, last, t.ID, s.ID, upTo, transfer.RecalledTable(t.ID))
	for _, table := range transfer.RecordTables(history) {
		script += fmt.Sprintf("delete from %s as k where _record <= %d and not exists (select 1 from %s a where a._record = k._record);", table, last, archive)
	}
	_, err := tx.Exec(ctx, script)
	return err
}
