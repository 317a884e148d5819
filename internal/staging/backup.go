package staging

import "context"

// BetweenBackups waits until no backup is being taken, and lets none begin until release.
func (s *Staging) BetweenBackups(ctx context.Context) (release func(), _ error) {
	return s.db.BetweenBackups(ctx)
}

// UnlessBackingUp is BetweenBackups that gives control.ErrBackingUp in place of waiting.
func (s *Staging) UnlessBackingUp(ctx context.Context) (release func(), _ error) {
	return s.db.UnlessBackingUp(ctx)
}
