// Package auth decides who may do what.
package auth

import (
	"context"
	"slices"
	"strings"

	"freshet/internal/problem"
)

// Role is a kind of work that a token may do.
type Role string

// The roles. Admin includes all others, and Operate includes Read.
const (
	Push    Role = "push"
	Read    Role = "read"
	Operate Role = "operate"
	Admin   Role = "admin"
)

// Roles lists them.
var Roles = []Role{Push, Read, Operate, Admin}

// Grant is what a token allows. Its name is that under which its actions are recorded.
type Grant struct {
	Name    string   `json:"name"`
	Roles   []Role   `json:"roles" doc:"push, read, operate or admin"`
	Sources []string `json:"sources,omitempty" doc:"The only sources to push to. Left out: all"`
	Stores  []string `json:"stores,omitempty" doc:"The only stores and views to read. Left out: all"`
}

// Has reports whether the grant has a role, or one that includes it.
func (g Grant) Has(role Role) bool {
	return slices.ContainsFunc(g.Roles, func(own Role) bool { return own == role || own == Admin || own == Operate && role == Read })
}

// CoversSource reports whether a source is within the grant's scope.
func (g Grant) CoversSource(name string) bool {
	return len(g.Sources) == 0 || slices.Contains(g.Sources, name)
}

// CoversStore reports whether a store or view is within the grant's scope.
func (g Grant) CoversStore(name string) bool {
	return len(g.Stores) == 0 || slices.Contains(g.Stores, name)
}

// OutOfScope is the refusal of anything but the grant's stores. It does not say whether that exists.
func (g Grant) OutOfScope() error {
	return problem.New(problem.Forbidden, "token %q may read only %s", g.Name, strings.Join(g.Stores, ", "))
}

// RoleNames is for messages.
func (g Grant) RoleNames() string { return strings.Join(namesOf(g.Roles), ", ") }

func namesOf(roles []Role) (names []string) {
	for _, role := range roles {
		names = append(names, string(role))
	}
	return names
}

type grantKey struct{}

// WithGrant has the work under a context done on behalf of a token.
func WithGrant(ctx context.Context, grant Grant) context.Context {
	return context.WithValue(ctx, grantKey{}, grant)
}

// GrantOf gives the grant of a call. Freshet's own work has the zero Grant, which has no scope.
func GrantOf(ctx context.Context) Grant {
	grant, _ := ctx.Value(grantKey{}).(Grant)
	return grant
}
