package plan

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"freshet/internal/control"
	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/store"
)

// boundTransfer is as much of a Transfer as it takes to replay its activations when the project has moved on. It lacks
// lookups and sql, and whatever SQL came from the environment: a transfer that has any of these Keeps its results.
type boundTransfer struct {
	FromSource bool          `json:"from_source,omitempty"`
	Partial    bool          `json:"partial,omitempty"`
	Variables  []Variable    `json:"variables,omitempty"`
	Filter     *Expression   `json:"filter,omitempty"`
	HasSQL     bool          `json:"has_sql,omitempty"`
	Rules      []Rule        `json:"rules"`
	Checks     []Check       `json:"checks,omitempty"`
	Group      []Rule        `json:"group,omitempty"`
	Version    *record.Field `json:"version_field,omitempty"`
	Keyed      bool          `json:"keyed,omitempty"`
	Siblings   []int         `json:"siblings,omitempty"`
	Shares     bool          `json:"shares,omitempty"`
	Keeps      bool          `json:"keeps,omitempty"`
	Identity   record.Fields `json:"identity,omitempty"`
	Needs      record.Fields `json:"needs,omitempty"`
}

func (e *Expression) withoutSecrets() *Expression {
	if e == nil || e.Written.Template == "" {
		return e
	}
	return &Expression{Type: e.Type, Operands: e.Operands, Varies: e.Varies}
}

func (t *Transfer) bound() boundTransfer {
	rule := func(r Rule) Rule {
		if r.Copies == nil {
			r.Expression = r.withoutSecrets()
		}
		return r
	}
	return boundTransfer{
		FromSource: t.From.Source != nil, Partial: t.From.Partial(), Filter: t.Filter.withoutSecrets(), HasSQL: t.SQL != nil,
		Variables: mapped(t.Variables, func(v Variable) Variable { return Variable{&Expression{Type: v.Type}, v.Name} }),
		Rules:     mapped(t.Rules, rule), Group: mapped(t.Group, rule), Version: t.To.Version,
		Checks:   mapped(t.Checks, func(c Check) Check { return Check{c.withoutSecrets(), c.Name, c.Warn} }),
		Siblings: slices.Sorted(slices.Values(mapped(t.Siblings, func(s *Transfer) int { return s.ID }))),
		Keyed:    t.Keyed, Shares: t.shares, Keeps: t.keeps, Identity: t.Identity, Needs: t.Needs,
	}
}

// History is all versions of one transfer, the oldest first. The transfer may have left the project.
type History struct {
	Versions []*Transfer
	// Current is nil for a transfer that has left.
	Current *Transfer
	// foreign are the versions that ran in another time zone than today's, and depend on it.
	foreign []int
	// moved says which versions ran on another engine, and depend on it.
	moved map[int]error
}

// Latest is the version under which the transfer's error stack is kept.
func (h History) Latest() *Transfer { return h.Versions[len(h.Versions)-1] }

// KeyRules lists the ways in which the versions have computed the store's key from a record alone, as far as the latest
// one's input has what they read. The newest comes first.
func (h History) KeyRules() (all [][]Rule) {
	for _, version := range slices.Backward(h.Versions) {
		rules := version.KeyRules()
		same := func(known []Rule) bool {
			return slices.EqualFunc(known, rules, func(a, b Rule) bool { return a.SQL == b.SQL })
		}
		if rules != nil && !h.LacksOperand(rules) && !slices.ContainsFunc(all, same) {
			all = append(all, rules)
		}
	}
	return all
}

// LacksOperand reports whether the latest version is without something that some earlier rules read.
func (h History) LacksOperand(rules []Rule) bool {
	latest := h.Latest()
	return slices.ContainsFunc(rules, func(r Rule) bool {
		return slices.ContainsFunc(r.Operands, func(o Operand) bool {
			return o.Field != nil && latest.From.Schema.Fields.Index(o.Name) < 0 || o.Variable && len(latest.Variables) == 0
		})
	})
}

// Version gives a version that is to be replayed.
func (h History) Version(number int) (*Transfer, error) {
	i := slices.IndexFunc(h.Versions, func(t *Transfer) bool { return t.Version == number })
	switch {
	case i < 0:
		return nil, fmt.Errorf("transfer %q has no version %d", h.Latest().Name, number)
	case h.moved[number] != nil:
		return nil, h.moved[number]
	case slices.Contains(h.foreign, number):
		return nil, problem.New(problem.Conflict, "transfer %q ran in another time zone then, so its results cannot be "+
			"reproduced; run freshet rebuild %s first", h.Latest().Name, h.Latest().To.Name)
	default:
		return h.Versions[i], nil
	}
}

// Histories gives every transfer that has ever written a store, by id, unless it has been dropped.
func (p *Plan) Histories(ctx context.Context, from control.Reader, target *store.Store) (map[int]*History, error) {
	histories := map[int]*History{}
	for _, id := range target.Writers {
		if was := p.catalog.transfer(id); was != nil && was.fate != alive {
			continue
		}
		const query = "select kind, id, version, name, definition from freshet.definitions where kind = 'transfer' and id = $1 order by version"
		definitions, err := control.Collect(ctx, control.Select(from, query, id), (*Definition).targets)
		if err != nil {
			return nil, err
		}
		versions, err := decode[transferDefinition](definitions, "transfer")
		if err != nil {
			return nil, err
		}
		h := &History{moved: map[int]error{}}
		for _, t := range p.Into(target) {
			if t.ID == id {
				h.Current = t
			}
		}
		for _, version := range versions {
			if h.moved[version.version] = p.ranElsewhere(version); h.Current != nil && h.Current.Version == version.version {
				h.Versions = append(h.Versions, h.Current)
			} else if h.Versions = append(h.Versions, p.revive(version, target)); p.isForeign(version) {
				h.foreign = append(h.foreign, version.version)
			}
		}
		if len(versions) > 0 {
			histories[id] = h
		}
	}
	return histories, nil
}

var zoned = regexp.MustCompile(`(?i)timestamptz|time zone|to_timestamp`)

func (p *Plan) isForeign(version stored[transferDefinition]) bool {
	d := version.definition
	converts := d.Bound.Filter != nil || len(d.Bound.Checks) > 0 ||
		slices.ContainsFunc(d.Bound.Rules, func(r Rule) bool { return r.Copies == nil || r.Type != r.Field.Type })
	return !d.Bound.Keeps && converts && d.Effect.Timezone != p.Project.Timezone.String() && zoned.MatchString(version.text)
}

// revive makes a transfer of a stored version.
func (p *Plan) revive(version stored[transferDefinition], target *store.Store) *Transfer {
	d, b := version.definition, version.definition.Bound
	t := &Transfer{
		Spec: &project.Transfer{Standard: d.Standard, Errors: d.Errors, Batch: project.Batch{Full: d.Full, Replace: d.Replace}},
		Name: version.name, ID: version.id, Version: version.version, From: p.reviveInput(d),
		Variables: b.Variables, Filter: b.Filter, Rules: b.Rules, Checks: b.Checks, Group: b.Group,
		Keyed: b.Keyed, shares: b.Shares, keeps: b.Keeps, Identity: b.Identity, Needs: b.Needs,
		Siblings: mapped(b.Siblings, func(id int) *Transfer { return &Transfer{ID: id} }),
	}
	if b.HasSQL {
		t.SQL = &Query{}
	}
	asThen := func(field record.Field) record.Field {
		if rule := t.Rule(field); rule != nil {
			return rule.Field
		}
		return field
	}
	today, then := *target, *target
	today.Version, then.Version = nil, b.Version
	for _, field := range target.Stored() {
		if b.Version != nil && b.Version.ID == field.ID {
			today.Version = &field
		}
	}
	then.Fields, then.Retired = mapped(target.Stored(), asThen), nil
	then.Key, then.Valid = mapped(target.Key, asThen), mapped(target.Valid, asThen)
	t.To, t.target = &then, &today
	return t
}

func (p *Plan) reviveInput(d transferDefinition) Input {
	input, settings := Input{Name: d.From, Schema: d.Input}, format.Settings{Project: p.Project, Secret: p.catalog.secret}
	if !d.Bound.FromSource {
		input.Store, input.Layout = p.anyStore(d.From), format.NewLayout(nil, d.Input, settings)
		return input
	}
	var spec project.Source
	if today, err := p.Source(d.From); err == nil {
		spec = *today.Spec
	}
	spec.Fields = mapped(d.Input.Fields, func(field record.Field) project.Field {
		i := slices.IndexFunc(spec.Fields, func(f project.Field) bool { return f.Name == field.Name && f.Type.Kind == field.Type.Kind })
		if i < 0 {
			return project.Field{Name: field.Name, From: field.Name}
		}
		return spec.Fields[i]
	})
	spec.Key, spec.Partial = mapped(d.Input.Key, func(f record.Field) project.Text { return project.Text{Value: f.Name} }), d.Bound.Partial
	input.Layout = format.NewLayout(&spec, d.Input, settings)
	input.Source = &Source{Source: staging.Source{Name: d.From, Stream: d.From, Schema: d.Input}, Spec: &spec, Layout: input.Layout}
	return input
}

// Reached lists the stores that have records of a source or store, also those that are left out of the project.
func (p *Plan) Reached(input string) (stores []*store.Store) {
	add := func(s *store.Store) {
		if s != nil && !slices.ContainsFunc(stores, func(other *store.Store) bool { return other.ID == s.ID }) {
			stores = append(stores, s)
		}
	}
	for _, t := range p.From(input) {
		add(t.To)
	}
	for _, t := range p.catalog.transfers {
		if t.definition.From == input && t.fate == alive {
			add(p.anyStore(t.definition.To))
		}
	}
	return stores
}

// SourcesOf names the sources from which a store has records.
func (p *Plan) SourcesOf(target *store.Store) (names []string) {
	for _, t := range p.Into(target) {
		if t.From.Source != nil {
			names = append(names, t.From.Name)
		}
	}
	for _, t := range p.catalog.transfers {
		if t.fate == alive && t.definition.To == target.Name && t.definition.Bound.FromSource {
			names = append(names, t.definition.From)
		}
	}
	return names
}

// anyStore finds a store that is in the project or has been. It gives nil if there is none.
func (p *Plan) anyStore(name string) *store.Store {
	if today, err := p.Store(name); err == nil {
		return today
	}
	was := p.catalog.store(name)
	if was == nil {
		return nil
	}
	left := was.definition
	left.ID, left.Name = was.id, was.name
	return &left
}
