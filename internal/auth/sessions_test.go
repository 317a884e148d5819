package auth

import (
	"errors"
	"path/filepath"
	"testing"

	"freshet/internal/control"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestLinksAndSessionsEndWithTheirTokenOrTheirTime(t *testing.T) {
	ctx := t.Context()
	db := must(control.OpenSQLite(ctx, filepath.Join(t.TempDir(), "control.sqlite")))
	defer func() { must(0, db.Close()) }()
	tokens := New(db, "owner's")
	unknown := func(what string, _ any, err error) {
		t.Helper()
		if !errors.Is(err, ErrUnknown) {
			t.Errorf("%s gives %v", what, err)
		}
	}
	check := func(what, secret string) {
		t.Helper()
		grant, err := tokens.Check(ctx, secret)
		unknown(what, grant, err)
	}
	signIn := func(what, secret string) {
		t.Helper()
		session, err := tokens.SignIn(ctx, secret)
		unknown(what, session, err)
	}

	token := must(tokens.Create(ctx, Grant{Name: "viewer", Roles: []Role{Read}}, Owner)).Secret
	link, spare := must(tokens.Link(ctx, token)), must(tokens.Link(ctx, token))
	check("a link in place of a token", link)
	session := must(tokens.SignIn(ctx, link))
	if grant := must(tokens.Check(ctx, session)); grant.Name != "viewer" || grant.Has(Operate) {
		t.Errorf("the session has %+v", grant)
	}
	signIn("a used link", link)
	signIn("a session in place of a token", session)
	signIn("nothing", "")
	if _, err := tokens.Link(ctx, session); err == nil {
		t.Error("a session has made a link, with which it would never end")
	}

	left := must(tokens.SignIn(ctx, token))
	must(tokens.Check(ctx, left))
	must(0, tokens.SignOut(ctx, left))
	check("a session after signing out", left)
	check("an old session", must(tokens.issue(ctx, sessionKind, digestOf(token), 0)))
	signIn("an old link", must(tokens.issue(ctx, linkKind, digestOf(token), 0)))

	must(tokens.Check(ctx, session))
	must(tokens.Revoke(ctx, "viewer"))
	must(tokens.Create(ctx, Grant{Name: "viewer", Roles: []Role{Admin}}, Owner))
	check("the session of a revoked token", session)
	signIn("the link of a revoked token", spare)

	session = must(tokens.SignIn(ctx, "owner's"))
	tokens = New(db, "replaced")
	check("the session of the earlier owner's token", session)
}
