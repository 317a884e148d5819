package simulation

import (
	"fmt"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/daemon"
)

// access is tokens.
type access struct {
	*world
	made  int
	valid map[string]bool // by secret
}

func newAccess(w *world) part { return &access{world: w, valid: map[string]bool{}} }

func (a *access) acts() []act { return []act{{"make and revoke a token", a.grant}} }

func (a *access) differs(daemon.Status) error {
	for secret, valid := range a.valid {
		holder := *a.observer.Client
		holder.Token = secret
		if _, err := holder.Get(a.life, "/v1/caller"); valid != (err == nil) {
			return fmt.Errorf("a token that is valid (%t) gets: %w", valid, err)
		}
	}
	return nil
}

func (a *access) grant() {
	var token auth.Token
	for token.Secret == "" { // that of a lost answer is never told again
		a.made++
		token = post[auth.Token](a.world, "/v1/tokens", auth.Grant{Name: fmt.Sprint("token", a.made), Roles: []auth.Role{auth.Read}}, "already")
	}
	a.valid[token.Secret] = true
	a.post(api.SignInLinksPath, nil)
	a.compare()
	a.post("/v1/tokens/"+token.Name+"/revoke", nil, "no token")
	a.valid[token.Secret] = false
}
