package staging

import (
	"context"

	"freshet/internal/control"
)

// dropParts deletes the data that some of a source's packages have in a draft. A condition and a parenthesis follow.
const dropParts = "delete from draft_parts where (draft, part) in (select draft, part from package_entries where source = $1 and "

// Prune deletes a few of a source's oldest packages, up to a number, so that pushes get their turns in between. It
// counts their records.
func (s *Staging) Prune(ctx context.Context, source string, upTo int64) (records int64, err error) {
	const mostPackages, mostBytes = 2000, 32 << 20
	oldest, err := s.Packages(ctx, source, 0, upTo, mostPackages)
	if err != nil || len(oldest) == 0 {
		return 0, err
	}
	var size int64
	for _, p := range oldest {
		if upTo, records, size = p.Number, records+p.Records, size+p.Size; size > mostBytes {
			break
		}
	}
	return records, s.write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, dropParts+"number <= $2)", source, upTo)
		if err == nil {
			_, err = tx.Exec(ctx, "delete from package_entries where source = $1 and number <= $2", source, upTo)
		}
		return err
	})
}
