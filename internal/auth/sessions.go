package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
)

// A link's code and a session both stand for a token, so that no token is kept in a browser. They end with it.
const (
	LinkLife    = time.Hour
	SessionLife = 7 * 24 * time.Hour

	linkKind, sessionKind = "link", "session"
)

// Link gives a code that signs in once as a token.
func (t *Tokens) Link(ctx context.Context, token string) (string, error) {
	key := digestOf(token)
	if _, err := t.find(ctx, key); errors.Is(err, ErrUnknown) {
		return "", problem.New(problem.Forbidden, "only a token can make a link, and a session cannot")
	} else if err != nil {
		return "", err
	}
	return t.issue(ctx, linkKind, key, LinkLife)
}

// SignIn takes a link's code or a token, and gives a session, which Check accepts in the token's place.
func (t *Tokens) SignIn(ctx context.Context, secret string) (string, error) {
	key := digestOf(secret)
	_, err := t.find(ctx, key)
	if errors.Is(err, ErrUnknown) {
		key, err = t.redeem(ctx, key)
	}
	if err != nil {
		return "", err
	}
	return t.issue(ctx, sessionKind, key, SessionLife)
}

// SignOut ends a session.
func (t *Tokens) SignOut(ctx context.Context, session string) error {
	key := digestOf(session)
	return t.remove(ctx, "delete from sessions where digest = $1", key[:])
}

func (t *Tokens) issue(ctx context.Context, kind string, token digest, life time.Duration) (string, error) {
	secret, now := rand.Text(), time.Now()
	key := digestOf(secret)
	return secret, t.db.Write(ctx, func(tx control.Tx) error {
		if _, err := tx.Exec(ctx, "delete from sessions where ends_at <= $1", now.UnixMicro()); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "insert into sessions values ($1, $2, $3, $4)", key[:], kind, token[:], now.Add(life).UnixMicro())
		return err
	})
}

// redeem uses a link up. It reads first, so that a stranger's guesses cost no write.
func (t *Tokens) redeem(ctx context.Context, link digest) (digest, error) {
	token, err := t.behind(ctx, linkKind, link)
	if err == nil {
		_, err = t.find(ctx, token)
	}
	if err != nil {
		return token, err
	}
	return token, t.db.Write(ctx, func(tx control.Tx) error {
		deleted, err := tx.Exec(ctx, "delete from sessions where digest = $1", link[:])
		if err == nil && deleted == 0 {
			return ErrUnknown
		}
		return err
	})
}

func (t *Tokens) findSession(ctx context.Context, session digest) (Grant, error) {
	token, err := t.behind(ctx, sessionKind, session)
	if err != nil {
		return Grant{}, err
	}
	return t.find(ctx, token)
}

// behind gives the token that a link or session stands for.
func (t *Tokens) behind(ctx context.Context, kind string, key digest) (token digest, _ error) {
	var stored []byte
	err := t.one(ctx, &stored, "select token from sessions where digest = $1 and kind = $2 and ends_at > $3", key[:], kind, time.Now().UnixMicro())
	copy(token[:], stored)
	return token, err
}
