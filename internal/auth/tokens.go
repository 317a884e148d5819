package auth

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
)

// Token is what is known of a stored token.
type Token struct {
	Grant
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	Secret    string    `json:"token,omitempty" doc:"Given once, when the token is made"`
}

// tokenPrefix lets a scanner for leaked secrets recognise one.
const tokenPrefix = "freshet_"

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}$`)

func (g Grant) validate() error {
	for _, role := range g.Roles {
		if !slices.Contains(Roles, role) {
			return problem.New(problem.Invalid, "there is no role %q%s", role, problem.Suggest(string(role), namesOf(Roles)))
		}
	}
	switch {
	case !tokenName.MatchString(g.Name):
		return problem.New(problem.Invalid, "a token's name is up to 63 letters, digits and _ . @ -, and starts with a letter or a digit")
	case strings.EqualFold(g.Name, Owner) || strings.EqualFold(g.Name, EnvironmentVariable):
		return problem.New(problem.Invalid, "%q is the name of a built-in token; choose another", g.Name)
	case len(g.Roles) == 0:
		return problem.New(problem.Invalid, "a token needs a role: %s", strings.Join(namesOf(Roles), ", "))
	case g.Has(Operate) && len(g.Sources)+len(g.Stores) > 0:
		return problem.New(problem.Invalid, "the roles operate and admin act on the whole project, since what they do reaches the stores "+
			"downstream; only push can be limited to sources, and only read to stores")
	case len(g.Sources) > 0 && !g.Has(Push):
		return problem.New(problem.Invalid, "sources limit the role push, which this token lacks; read is limited to stores")
	case len(g.Stores) > 0 && !g.Has(Read):
		return problem.New(problem.Invalid, "stores limit the role read, which this token lacks; push is limited to sources")
	}
	return nil
}

// Create makes a token. Nothing else ever gives its secret.
func (t *Tokens) Create(ctx context.Context, grant Grant, by string) (Token, error) {
	if err := grant.validate(); err != nil {
		return Token{}, err
	}
	allows, err := json.Marshal(grant)
	if err != nil {
		return Token{}, err
	}
	token := Token{grant, by, control.Now(), tokenPrefix + rand.Text()}
	key := digestOf(token.Secret)
	return token, t.db.Write(ctx, func(tx control.Tx) error {
		const insert = "insert into tokens values ($1, $2, $3, $4, $5) on conflict do nothing"
		added, err := tx.Exec(ctx, insert, grant.Name, key[:], string(allows), by, token.CreatedAt.UnixMicro())
		if err == nil && added == 0 {
			return problem.New(problem.Conflict, "there is a token %q already; choose another name, or run freshet token revoke %[1]s", grant.Name)
		}
		return err
	})
}

// List gives the stored tokens, by name.
func (t *Tokens) List(ctx context.Context) ([]Token, error) {
	all := []Token{}
	err := control.Select(t.db, "select allows, created_by, created_at from tokens order by name").Each(ctx, func(rows *sql.Rows) error {
		var one Token
		var allows []byte
		if err := rows.Scan(&allows, &one.CreatedBy, control.Time(&one.CreatedAt)); err != nil {
			return err
		}
		err := json.Unmarshal(allows, &one.Grant)
		all = append(all, one)
		return err
	})
	return all, err
}

// Revoke ends a token, and with it its sessions.
func (t *Tokens) Revoke(ctx context.Context, name string) (Token, error) {
	if name == Owner || name == EnvironmentVariable {
		return Token{}, problem.New(problem.Invalid, "%q is built in; to replace it, stop the server, and delete .freshet/%s or change %s",
			name, OwnerFile, EnvironmentVariable)
	}
	all, err := t.List(ctx)
	if err != nil {
		return Token{}, err
	}
	var names []string
	for _, token := range all {
		if names = append(names, token.Name); token.Name == name {
			return token, t.remove(ctx, "delete from tokens where name = $1", name)
		}
	}
	return Token{}, problem.Unknown("token", name, names)
}

func (t *Tokens) remove(ctx context.Context, statement string, args ...any) error {
	defer t.forget()
	return t.db.Write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	})
}
