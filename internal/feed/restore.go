package feed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/record"
)

// eraShift is where a serial number has the time of the last restore. Tokens that were given after the backup then never
// come to look like those that are given after the restore.
const eraShift = 30

// lostURL is the failure of a subscriber that has come back from a backup.
const lostURL = "a backup holds no URLs, so its own is gone"

// WithoutURL has what a backup holds in place of some columns of the table subscribers.
var WithoutURL = map[string]string{
	"url":     "''",
	"failure": "case when url <> '' or failure = '" + lostURL + "' then '" + lostURL + "' else '' end",
}

// Unnotified has a note for each subscriber that is waiting to be given its URL again.
func (s *Service) Unnotified(ctx context.Context, bound *plan.Plan) (notes []string, _ error) {
	all, err := s.subscriptions(ctx, bound, "where url = '' and failure <> ''")
	for _, one := range all {
		notes = append(notes, fmt.Sprintf("subscriber %q is not notified: %s; to set it again: freshet feed notify %s %[1]s URL",
			one.name, lostURL, one.of.Name))
	}
	return notes, err
}

// Restored refuses from now on all tokens but the two that each subscriber has stored.
func Restored(ctx context.Context, tx control.Tx, at time.Time) error {
	// One that has not read may have done so since, and gets another id.
	const renumber = `update subscribers set serial = case when serial = 0 then 0 when serial < %[1]d then %[1]d else serial + %[2]d end,
		id = case when serial = 0 then (id + %[3]d) %% %[4]d else id end`
	_, err := tx.Exec(ctx, fmt.Sprintf(renumber, at.Unix()<<eraShift, 1<<eraShift, at.UnixMicro(), int64(1)<<48))
	return err
}

// isFromBeforeRestore reports whether a token may be of changes that a restore has lost.
func (s *subscriber) isFromBeforeRestore(at *position) bool {
	isStored := slices.ContainsFunc([]*position{s.confirmed, s.offered}, func(p *position) bool { return p != nil && p.serial == at.serial })
	return at.serial>>eraShift != s.serial>>eraShift && !isStored
}

// Order lists the Identity for sorting. Texts go by their bytes, so that an offset means the same in any database.
func (q query) Order() []string {
	if q.IsAppend() {
		return q.Identity()
	}
	return q.RowKey().Map(func(f record.Field) string {
		if f.Type.Kind == record.Text {
			return f.Column() + ` collate "C"`
		}
		return f.Column()
	})
}
