package push

import (
	"context"

	"freshet/internal/record"
	"freshet/internal/staging"
)

// sharedSize is the size up to which pushes are joined into one package. Beyond it, copying costs more than it saves.
const sharedSize = 256 << 10

// commit stages a group of pushes in one transaction.
type commit struct {
	*Receiver
	writer *staging.Writer
	shared *record.Builder // small pushes that are not yet appended
}

func (c *commit) stage(ctx context.Context, group []*push) error {
	undeclared := map[string]int64{}
	keyed := false
	for _, p := range group {
		if p.key != "" {
			keyed = true
			if seen, err := c.recall(ctx, p); err != nil {
				return err
			} else if seen {
				continue
			}
		}
		request, err := c.add(ctx, p)
		if err != nil {
			return err
		}
		if p.receipt = c.receipt(request, p.Records, p.Invalid); p.key != "" {
			if err := c.remember(ctx, p, request); err != nil {
				return err
			}
		}
		for name, records := range p.Undeclared {
			undeclared[name] += records
		}
	}
	if keyed {
		if err := c.forgetOldKeys(ctx); err != nil {
			return err
		}
	}
	if err := c.writer.NoteUndeclared(ctx, c.source.Name, undeclared); err != nil {
		return err
	}
	return c.seal(ctx)
}

// add stages one push and gives the number of its request, or 0 if it has no records.
func (c *commit) add(ctx context.Context, p *push) (int64, error) {
	if p.Records == 0 {
		return 0, nil
	}
	small := len(p.Parts) == 1 && p.Parts[0].Size() < sharedSize
	if !small {
		if err := c.seal(ctx); err != nil {
			return 0, err
		}
	}
	request, err := c.writer.Request(ctx, c.source)
	if err != nil {
		return 0, err
	}
	if !small {
		for _, part := range p.Parts {
			if err := c.writer.Append(ctx, c.source, part); err != nil {
				return 0, err
			}
		}
		return request.Number, c.seal(ctx)
	}
	if c.shared == nil {
		c.shared = p.Parts[0]
	} else {
		c.shared.Append(p.Parts[0])
	}
	if c.shared.Size() >= sharedSize || request.Records+int64(c.shared.Len()) >= c.source.Thresholds.MaxRecords {
		err = c.seal(ctx)
	}
	return request.Number, err
}

func (c *commit) seal(ctx context.Context) error {
	if shared := c.shared; shared != nil {
		c.shared = nil
		if err := c.writer.Append(ctx, c.source, shared); err != nil {
			return err
		}
	}
	return c.writer.Seal(ctx)
}

func (c *commit) receipt(request, records, invalid int64) Receipt {
	if request == 0 {
		return Receipt{}
	}
	return Receipt{Request: staging.RequestID(c.source.Name, request), Records: records, Invalid: invalid}
}
