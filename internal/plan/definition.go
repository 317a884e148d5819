package plan

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"freshet/internal/project"
	"freshet/internal/record"
)

// transferDefinition is all that decides what a transfer does with a record.
type transferDefinition struct {
	From    string         `json:"from"`
	To      string         `json:"to"`
	Input   record.Schema  `json:"input"`
	Effect  effect         `json:"effect"`
	GroupBy []string       `json:"group_by,omitempty"`
	Errors  project.Errors `json:"errors"`

	Standard bool          `json:"standard,omitempty"`
	Full     bool          `json:"full,omitempty"`
	Replace  bool          `json:"replace,omitempty"`
	Bound    boundTransfer `json:"bound"`
	Dialect  string        `json:"dialect,omitempty"` // see dialectOf
}

// effect is the part of a transfer's definition on which the rows depend.
type effect struct {
	Timezone string   `json:"timezone"`
	Dialect  string   `json:"dialect,omitempty"` // see subtractingIn
	Filter   string   `json:"filter,omitempty"`
	Lookups  []string `json:"lookups,omitempty"`
	SQL      string   `json:"sql,omitempty"`
	Rules    []string `json:"rules"`
	Checks   []string `json:"checks,omitempty"`
}

func (p *Plan) definition(t *Transfer) transferDefinition {
	rule := func(r Rule) string {
		return fmt.Sprint(r.Field.Name, " ", r.Field.Type, " ", r.Aggregation, " ", p.catalog.storable(r.Written, r.SQL))
	}
	check := func(c Check) string {
		return fmt.Sprint(c.Name, " warn=", c.Warn, " ", p.catalog.storable(c.Written, c.SQL))
	}
	lookup := func(l project.Lookup) string {
		key := mapped(l.Key, func(k project.LookupKey) string { return k.Field + "=" + p.storable(k.SQL) })
		return fmt.Sprint(l.Name, " ", l.Store.Value, " ", key, " at=", p.storable(l.Day), " ignore=", l.IgnoreMissing)
	}
	return transferDefinition{
		From: t.From.Name, To: t.To.Name, Input: t.From.Schema, GroupBy: mapped(t.Group, rule), Errors: t.Spec.Errors,
		Standard: t.Spec.Standard, Full: t.Spec.Full, Replace: t.Spec.Replace, Bound: t.bound(), Dialect: p.dialectOf(t),
		Effect: effect{
			Timezone: p.Project.Timezone.String(), Dialect: p.subtractingIn(t), Filter: p.storable(t.Spec.Filter), SQL: p.storable(t.Spec.SQL),
			Rules: mapped(t.Rules, rule), Checks: mapped(t.Checks, check), Lookups: mapped(t.Spec.Lookups, lookup),
		},
	}
}

func (p *Plan) storable(written project.Text) string {
	return p.catalog.storable(written, written.Value)
}

// storable keeps what came from the environment out of stored SQL. The digest still tells when a value has changed.
func (c *Catalog) storable(written project.Text, sql string) string {
	if written.Template == "" {
		return sql
	}
	return written.Template + " -- " + c.digest(sql)
}

func (c *Catalog) digest(text string) string {
	mac := hmac.New(sha256.New, c.secret)
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil)[:16])
}

// Grouping changes whenever the groups of the records on a transfer's error stack may have to be computed again.
func (p *Plan) Grouping(t *Transfer) string {
	definition := p.definition(t)
	return fmt.Sprint(definition.GroupBy, definition.Effect.Timezone)
}
