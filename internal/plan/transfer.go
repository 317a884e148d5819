package plan

import (
	"cmp"
	"slices"

	"freshet/internal/errorstack"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Transfer is a transfer whose SQL is known to bind.
type Transfer struct {
	Spec        *project.Transfer
	Name        string
	ID, Version int
	From        Input
	To          *store.Store

	Filter  *Expression
	Lookups []Lookup
	SQL     *Query
	Rules   []Rule // one for each field of the store that the transfer writes
	Checks  []Check
	Group   []Rule

	Variables []Variable

	// Keyed is true if each key of the input is one row of the store. Then a record can move its row to another key,
	// and a row that stops matching the filter leaves the store.
	Keyed bool
	// Siblings are the other real-time transfers from the same input into the same store. They are activated together.
	Siblings []*Transfer
	// Reads are the stores that lookups and subqueries read.
	Reads []*store.Store

	// Identity is the fields by which a partial record finds its earlier ones, and Needs are those that have to be
	// filled in from them because something reads them.
	Identity, Needs record.Fields

	shares, keeps bool
	target        *store.Store // see Target
}

// Variable is a value that expressions read as $name. It is computed when a request starts.
type Variable struct {
	*Expression
	Name string `json:"name"`
}

// Expression is SQL over the table package.
type Expression struct {
	Written  project.Text `json:"-"`
	SQL      string       `json:"sql"` // in parentheses, and with the lookups' fields and the variables renamed
	Type     record.Type  `json:"type,omitzero"`
	Operands []Operand    `json:"operands,omitempty"`
	// Varies names what can make the same record give another value later: a lookup, a store or the clock.
	Varies string `json:"varies,omitempty"`
}

// Operand is a value that an expression reads.
type Operand struct {
	Name     string        `json:"name"` // as written, such as amount, fx.rate or $since
	Type     record.Type   `json:"type,omitzero"`
	Field    *record.Field `json:"field,omitempty"`  // of the input
	Result   *record.Field `json:"result,omitempty"` // of the store, where a check reads what a rule computed
	Variable bool          `json:"variable,omitempty"`
	Lookup   *Lookup       `json:"-"`
}

// Variable names a variable that the expression reads, or is empty.
func (e *Expression) Variable() string {
	if i := slices.IndexFunc(e.Operands, func(o Operand) bool { return o.Variable }); i >= 0 {
		return e.Operands[i].Name
	}
	return ""
}

// Fields are the fields of the input that the expression reads.
func (e *Expression) Fields() (fields record.Fields) {
	for _, operand := range e.Operands {
		if operand.Field != nil {
			fields = append(fields, *operand.Field)
		}
	}
	return fields
}

// Reads reports whether the expression reads the operand with this name.
func (e *Expression) Reads(name string) bool {
	return slices.ContainsFunc(e.Operands, func(o Operand) bool { return o.Name == name })
}

// Uses reports whether the expression depends on a lookup, also by way of another's key.
func (e *Expression) Uses(lookup *Lookup) bool {
	return slices.ContainsFunc(e.Operands, func(o Operand) bool {
		return o.Lookup == lookup || o.Lookup != nil && slices.ContainsFunc(o.Lookup.Key, func(key *Expression) bool {
			return key.Uses(lookup)
		})
	})
}

// Lookup joins a row of a store to each record.
type Lookup struct {
	Name          string
	Store         *store.Store
	Key           []*Expression // one for each field of the store's key
	Day           *Expression
	IgnoreMissing bool
}

// Query is a transfer's sql.
type Query struct {
	Expression
	Columns []warehouse.Column
}

// Rule gives one field of the store its value.
type Rule struct {
	*Expression
	Field       record.Field        `json:"field"`
	Aggregation project.Aggregation `json:"aggregation,omitempty"`
	// Copies is the input's field, if the rule does nothing but take it over.
	Copies *record.Field `json:"copies,omitempty"`
	// Exact is true where fields map by name. Nobody asked for rounding there, so a value has to fit as it is.
	Exact bool `json:"exact,omitempty"`
	// Fallback is the input's field that gives a key field its value where the transfer's sql gives no row.
	Fallback *record.Field `json:"fallback,omitempty"`
}

// Check is a condition on the records, with the rules' results in place of the fields of the same name.
type Check struct {
	*Expression
	Name string `json:"name"`
	Warn bool   `json:"warn,omitempty"`
}

// Stack is the transfer's error stack.
func (t *Transfer) Stack() errorstack.Stack {
	return errorstack.Stack{Transfer: t.ID, Schema: t.From.Schema}
}

// Leaves reports whether a record that does not pass takes its row out of the store.
func (t *Transfer) Leaves() bool {
	return t.Keyed && (t.Filter != nil || t.SQL != nil) && !t.OnlySelects()
}

// OnlySelects reports whether the filter reads a variable. It then says which records are wanted this time, and not
// which rows belong into the store.
func (t *Transfer) OnlySelects() bool { return t.Filter != nil && t.Filter.Variable() != "" }

// Shares reports whether rows pass between this transfer and its siblings as their filters match.
func (t *Transfer) Shares() bool { return t.shares }

// Keeps reports whether the transfer keeps what its rules gave, because evaluating them again might give something
// else. That is so where they read a store, the clock or the environment, or see several records at once.
func (t *Transfer) Keeps() bool { return t.keeps }

// IsRealtime is false for a standard transfer.
func (t *Transfer) IsRealtime() bool { return !t.Spec.Standard }

// Follows reports whether the transfer reads a store's change log.
func (t *Transfer) Follows() bool { return t.From.Store != nil && !t.Spec.Full }

// Target is the store as records are activated into it. It differs from To only for an earlier version of a transfer,
// whose To has the types of that time.
func (t *Transfer) Target() *store.Store { return cmp.Or(t.target, t.To) }

// Accumulates reports whether a row depends on more than its key's latest record, so that a load which replaces has to
// start from nothing.
func (t *Transfer) Accumulates() bool {
	return t.To.Kind != project.Standard || slices.ContainsFunc(t.Rules, func(r Rule) bool { return r.Aggregation != project.Overwrite })
}

// KeyRules give the store's key from a record alone. They are nil if it takes more than that.
func (t *Transfer) KeyRules() (rules []Rule) {
	for _, field := range t.To.Key {
		switch rule := *t.Rule(field); {
		case rule.Fallback != nil:
			rules = append(rules, Rule{Expression: CopyOf(*rule.Fallback), Field: field, Copies: rule.Fallback})
		case t.SQL != nil || rule.Varies != "" || rule.SQL == "":
			return nil
		default:
			rules = append(rules, rule)
		}
	}
	return rules
}

// Sums reports whether the transfer adds up any field.
func (t *Transfer) Sums() bool {
	return slices.ContainsFunc(t.Rules, func(r Rule) bool { return r.Aggregation == project.Sum })
}

// Subtracts reports whether old images take something away from the store.
func (t *Transfer) Subtracts() bool { return t.To.IsAggregate() || t.Sums() }

// Rule finds the rule for a field of the store, or gives nil.
func (t *Transfer) Rule(field record.Field) *Rule {
	if i := slices.IndexFunc(t.Rules, func(r Rule) bool { return r.Field.ID == field.ID }); i >= 0 {
		return &t.Rules[i]
	}
	return nil
}
