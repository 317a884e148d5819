package push

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
)

// keyLifetime is twice the day that is promised, so that a clock that jumps does not break the promise.
const keyLifetime = 48 * time.Hour

func (r *Receiver) digest(body []byte) []byte {
	mac := hmac.New(sha256.New, r.secret)
	mac.Write(body)
	return mac.Sum(nil)
}

// recall answers a push whose key has been seen before.
func (c *commit) recall(ctx context.Context, p *push) (seen bool, err error) {
	var digest []byte
	var request, records, invalid int64
	const query = `select body_digest, request, records, invalid from push_keys
		where source = $1 and idempotency_key = $2`
	seen, err = control.Select(c.writer.Tx, query, c.source.Name, p.key).Find(ctx, &digest, &request, &records, &invalid)
	switch {
	case err != nil || !seen:
	case hmac.Equal(digest, p.digest):
		p.receipt = c.receipt(request, records, invalid)
		p.receipt.Duplicate = true
	default:
		p.err = problem.New(problem.Conflict,
			"Idempotency-Key %q was used before with another body; give each new body a new key", p.key)
	}
	return seen, err
}

func (c *commit) remember(ctx context.Context, p *push, request int64) error {
	_, err := c.writer.Tx.Exec(ctx, "insert into push_keys values ($1, $2, $3, $4, $5, $6, $7)",
		c.source.Name, p.key, p.digest, request, p.Records, p.Invalid, control.Now().UnixMicro())
	return err
}

func (c *commit) forgetOldKeys(ctx context.Context) error {
	const forget = "delete from push_keys where source = $1 and pushed_at < $2"
	_, err := c.writer.Tx.Exec(ctx, forget, c.source.Name, control.Before(control.Now(), keyLifetime).UnixMicro())
	return err
}
