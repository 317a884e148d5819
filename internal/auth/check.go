package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/control"
)

// ErrUnknown says that a token is not one that this project has.
var ErrUnknown = errors.New("the token is missing, unknown or revoked")

// digest is all that is stored of a secret. Secrets are random and long, so a slow hash would add nothing, and the time
// that it takes to look one up tells an observer nothing.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

// remembered is how long a token that was revoked on another server can still work on this one.
const remembered = time.Second

// Tokens knows the tokens of a project, and the monitor's sessions.
type Tokens struct {
	db     *control.DB
	local  map[digest]Grant // the owner's and the environment's, which only this process accepts
	recent atomic.Pointer[recent]
}

// recent spares a storm of pushes the database. It is replaced as a whole, so that a check which overlaps a revocation
// cannot bring the token back.
type recent struct {
	since  time.Time
	grants sync.Map // Grant by digest
}

// New accepts the stored tokens, the owner's, and the one in the environment if there is one.
func New(db *control.DB, owner string) *Tokens {
	tokens := &Tokens{db: db, local: map[digest]Grant{digestOf(owner): {Name: Owner, Roles: []Role{Admin}}}}
	if token := os.Getenv(EnvironmentVariable); token != "" && token != owner {
		tokens.local[digestOf(token)] = Grant{Name: EnvironmentVariable, Roles: []Role{Admin}}
	}
	tokens.forget()
	return tokens
}

func (t *Tokens) forget() *recent {
	fresh := &recent{since: time.Now()}
	t.recent.Store(fresh)
	return fresh
}

// Check says what a token or a session allows. The error is ErrUnknown, or the database's.
func (t *Tokens) Check(ctx context.Context, token string) (Grant, error) {
	key := digestOf(token)
	if grant, ok := t.local[key]; ok {
		return grant, nil
	}
	known := t.recent.Load()
	if time.Since(known.since) > remembered {
		known = t.forget()
	}
	if grant, ok := known.grants.Load(key); ok {
		return grant.(Grant), nil
	}
	grant, err := t.find(ctx, key)
	if errors.Is(err, ErrUnknown) {
		grant, err = t.findSession(ctx, key)
	}
	if err == nil {
		known.grants.Store(key, grant)
	}
	return grant, err
}

// find knows tokens, and no sessions.
func (t *Tokens) find(ctx context.Context, key digest) (grant Grant, _ error) {
	if grant, ok := t.local[key]; ok {
		return grant, nil
	}
	var stored []byte
	if err := t.one(ctx, &stored, "select allows from tokens where digest = $1", key[:]); err != nil {
		return grant, err
	}
	return grant, json.Unmarshal(stored, &grant)
}

func (t *Tokens) one(ctx context.Context, value *[]byte, query string, args ...any) error {
	found, err := control.Select(t.db, query, args...).Find(ctx, value)
	if err == nil && !found {
		return ErrUnknown
	}
	return control.ExplainPostgres(err)
}
