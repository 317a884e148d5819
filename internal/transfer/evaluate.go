package transfer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// The conditions under which expressions apply.
const (
	writes  = "__mode in ('after', 'new', 'add')"
	removes = "__mode in ('delete', 'reverse')"
)

// variant is one way to evaluate. All but the plain one serve to find the records that raise errors; see narrow.go.
type variant struct {
	try     bool // an expression that raises an error fails its record, not the statement
	stopAt  int  // this fault's expression, and all after it, are left out
	failing bool // and every record has that fault
	without *int // this fault's expression alone is left out, and fails the records to which it applies
}

var (
	plain  = variant{stopAt: math.MaxInt}
	trying = variant{stopAt: math.MaxInt, try: true}
)

// evaluation is the SQL of a transfer's filter, rules and checks. See evaluate.sql.
type evaluation struct {
	*plan.Transfer
	warehouse.Dialect
	variant
	Input, Range string
	Moved        bool

	Matches, BareDelete, Origin, Produces string
	Joins                                 []join
	Outputs                               []string
	Constants, Groups, Results, Warnings  []column
	Checked                               []plan.Operand // what the checks read

	faults   []fault
	failures *[]string // where failIf adds to: the first while the input's fields are in sight, then the second
	byRecord []string
	byRow    []string
}

type column struct{ Name, SQL string }

func (m *member) evaluation(v variant) *evaluation {
	e := &evaluation{Transfer: m.Transfer, Dialect: m.tx.Dialect(), variant: v, Input: m.filled, Range: "true", Moved: m.moves()}
	e.failures = &e.byRecord
	e.extract(m)
	e.filter()
	e.group()
	e.lookUp()
	e.produce()
	e.applyRules()
	e.failures = &e.byRow
	e.fit()
	e.check()
	return e
}

func (e *evaluation) extract(m *member) {
	e.failIf("__invalid", fault{step: errorstack.AtConversion})
	e.Constants = m.variables.columns(e.Dialect, m.Transfer)
	if e.Origin = "cast(null as text)"; e.From.Store != nil && (e.To.IsAppend() || e.Keeps()) {
		e.Origin = RowName(e.From.Schema)
	}
	if !m.batch.absent {
		return
	}
	for _, field := range e.From.Schema.Fields {
		when := "__selected"
		switch {
		case e.Filter != nil && e.Filter.Fields().Has(field) && e.Needs.Has(field):
			when = "true"
		case e.Needs.Has(field):
		case e.Moved && m.keptFields().Has(field):
			when = "__selected and __moves"
		default:
			continue
		}
		e.failIf(when+" and "+lacks("__absent", field), fault{
			step: errorstack.AtFill, cause: fmt.Sprintf("field %q is left out", field.Name), field: field.Name,
			advice: "no earlier record or stored row of this key has it; send it with the record, as null if it has no value",
		})
	}
}

// RowName is the column _origin, by which an erasure finds what has come of a row upstream.
func RowName(upstream record.Schema) string {
	if len(upstream.Key) == 0 {
		return "md5(" + fingerprint(upstream.Fields, record.Field.Column) + ")"
	}
	return fingerprint(upstream.Key, record.Field.Column)
}

func lacks(absent string, field record.Field) string {
	return fmt.Sprintf("coalesce(strpos(%s, '%s') > 0, false)", absent, field.AbsentMark())
}

func (e *evaluation) filter() {
	e.Matches, e.BareDelete = "true", "false"
	if e.Filter == nil {
		return
	}
	e.Matches = e.compute("true", e.Filter.SQL, raised(errorstack.AtFilter, "filter", "", e.Filter.Operands))
	// A filter can turn down a delete only for a value that the delete carries beside its key.
	e.BareDelete = "_mode = 'delete'"
	var carried []string
	for _, field := range e.Filter.Fields() {
		isKey := slices.ContainsFunc(e.To.Key, func(k record.Field) bool { return e.Rule(k).Fields().Has(field) })
		if !isKey && !e.From.Schema.Key.Has(field) {
			carried = append(carried, sqltext.Name(field.Name)+" is null")
		}
	}
	e.BareDelete += " and (__matches is null or " + strings.Join(append(carried, "true"), " and ") + ")"
}

// group comes before all else that can fail, since a record that fails needs its group most.
func (e *evaluation) group() {
	when := "__invalid or __selected or __matches is null"
	if e.Leaves() {
		when = "true"
	}
	for i, rule := range e.Group {
		e.Groups = append(e.Groups, column{fmt.Sprint("group", i), e.value(rule, when)})
	}
}
