package retention

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// takenBy gives how far each transfer had come at a time, by id.
func (k *Keeper) takenBy(ctx context.Context, at time.Time) (map[int]int64, error) {
	const query = `select transfer, max(input_up_to) from (
			select transfer, input_up_to from freshet.activations where input = 'staging' and not void and activated_at <= %d
			union all
			select transfer, input_up_to from freshet.requests where kind = 'fetched' and status = 'green' and closed_at <= %[1]d
		) taken group by transfer`
	return k.byID(ctx, fmt.Sprintf(query, at.UnixMicro()))
}

func (k *Keeper) byID(ctx context.Context, query string) (map[int]int64, error) {
	numbers := map[int]int64{}
	return numbers, k.Engine.Read(ctx, func(from control.Reader) error {
		return control.Select(from, query).Each(ctx, func(rows *sql.Rows) error {
			var id int
			var number int64
			err := rows.Scan(&id, &number)
			numbers[id] = number
			return err
		})
	})
}

// pruneStaging deletes the packages that every transfer of their source had taken by a time.
func (k *Keeper) pruneStaging(ctx context.Context, takenBy time.Time) (records int64, err error) {
	var taken map[int]int64
	for _, source := range k.Plan.Sources {
		readers := k.Plan.From(source.Name)
		oldest, failure := k.Staging.Packages(ctx, source.Name, 0, math.MaxInt64, 1)
		if err = errors.Join(err, failure); len(readers) == 0 || len(oldest) == 0 || oldest[0].StagedAt.After(takenBy) {
			continue
		}
		if taken == nil {
			if taken, failure = k.takenBy(ctx, takenBy); failure != nil {
				return 0, failure
			}
		}
		upTo := int64(math.MaxInt64)
		for _, t := range readers {
			upTo = min(upTo, taken[t.ID])
		}
		for pruned := int64(1); pruned > 0 && upTo >= oldest[0].Number; records += pruned {
			pruned, failure = k.pruneSome(ctx, source, readers, upTo)
			err = errors.Join(err, failure)
		}
	}
	return records, err
}

func (k *Keeper) pruneSome(ctx context.Context, source *plan.Source, readers []*plan.Transfer, upTo int64) (records int64, _ error) {
	err := k.Engine.Write(ctx, storesOf(readers), func(tx warehouse.Tx) error {
		needed, err := neededAfter(ctx, tx, readers)
		if err == nil {
			records, err = k.Staging.Prune(ctx, source.Name, min(upTo, needed))
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return records, nil
}

func storesOf(transfers []*plan.Transfer) (names []string) {
	for _, t := range transfers {
		names = append(names, t.To.Name)
	}
	return names
}

// neededAfter gives the position after which some transfers may yet read their input: for what is due, for a request
// that is not activated, or for one that is to be delivered again.
func neededAfter(ctx context.Context, from control.Reader, readers []*plan.Transfer) (after int64, err error) {
	ids := "0"
	for _, t := range readers {
		ids += fmt.Sprint(", ", t.ID)
	}
	const query = `select coalesce(min(reached), %d) from (
		select reached from freshet.positions where transfer in (%s)
		union all
		select input_after from freshet.requests where transfer in (%[2]s) and (due_again or %[3]s
			or status = 'red' and extent = 'replace')) needed`
	err = control.Select(from, fmt.Sprintf(query, int64(math.MaxInt64), ids, transfer.IsPending)).Into(ctx, &after)
	return after, err
}
