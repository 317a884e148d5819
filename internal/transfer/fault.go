package transfer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// fault is one way in which a record can fail. The column _failure holds a fault's number and the values that it
// shows, with the separator between them.
type fault struct {
	step   errorstack.Step
	cause  string
	field  string // if empty, the values' names
	values []shown
	advice string
	raises bool // it is an expression that can raise an error

	hasSubquery bool
}

var subquery = regexp.MustCompile(`(?i)\(\s*(select|with|from)\b`)

const separator = "\x1f"

// shown is a value that a reason names.
type shown struct {
	name, sql string
	t         record.Type
}

func show(operands []plan.Operand) []shown {
	const mostShown = 8
	values := make([]shown, min(len(operands), mostShown))
	for i := range values {
		values[i] = shown{operands[i].Name, sqltext.Name(operands[i].Name), operands[i].Type}
	}
	return values
}

func raised(step errorstack.Step, what, field string, operands []plan.Operand) fault {
	return fault{step: step, cause: what + " raises an error", field: field, values: show(operands), raises: true}
}

// add numbers a fault. The numbers are the same in every variant.
func (e *evaluation) add(f fault) int {
	number := len(e.faults)
	if e.faults = append(e.faults, f); e.failing && number == e.stopAt {
		// What this expression would have given is missing further on, which must not pass for the cause.
		*e.failures = slices.Insert(*e.failures, 0, e.failure(e.always(), number))
	}
	return number
}

// always is a condition that holds for every record, and reads all columns of the transfer's sql. The engine would skip
// one that only a left-out expression reads, and that expression would be blamed for its error.
func (e *evaluation) always() string {
	if len(e.Outputs) == 0 || e.failures != &e.byRecord {
		return "true"
	}
	return "length(concat(" + strings.Join(e.Outputs, ", ") + ")) >= 0"
}

// failIf fails the records that meet a condition.
func (e *evaluation) failIf(condition string, f fault) {
	if number := e.add(f); number < e.stopAt {
		*e.failures = append(*e.failures, e.failure(condition, number))
	}
}

// compute is an expression that can raise an error, evaluated only for the records that meet a condition.
func (e *evaluation) compute(when, sql string, f fault) string {
	f.hasSubquery = subquery.MatchString(sql)
	number := e.add(f)
	switch {
	case number >= e.stopAt:
		when = "false"
	case e.without != nil && *e.without == number:
		*e.failures = append(*e.failures, e.failure(when, number))
		when = "false"
	case e.try:
		// "Is null" is never NULL itself, so a NULL here can only stand for an error.
		*e.failures = append(*e.failures, e.failure("("+when+") and "+fmt.Sprintf(e.Try, "("+sql+") is null")+" is null", number))
		sql = fmt.Sprintf(e.Try, sql)
	}
	return "case when " + when + " then " + sql + " end"
}

func (e *evaluation) failure(condition string, number int) string {
	text := sqltext.String(strconv.Itoa(number))
	for _, value := range e.faults[number].values {
		text += " || chr(31) || coalesce(left(" + e.Text(value.sql, value.t) + ", 200), 'NULL')"
	}
	return " when " + condition + " then " + text
}

// RecordFailure is the first failure among those that are found with the input's fields in sight.
func (e *evaluation) RecordFailure() string { return firstOf(e.byRecord) }

// RowFailure is the first among the others.
func (e *evaluation) RowFailure() string { return firstOf(e.byRow) }

func firstOf(failures []string) string {
	if len(failures) == 0 {
		return "cast(null as text)"
	}
	return "case" + strings.Join(failures, "\n") + " end"
}

// faultOf reads the column _failure.
func (e *evaluation) faultOf(failure string) (f fault, values []string) {
	code, rest, _ := strings.Cut(failure, separator)
	number, _ := strconv.Atoi(code) // failure wrote it
	f = e.faults[number]
	return f, strings.SplitN(rest, separator, len(f.values))
}

// explain words a fault for the error stack. The message is the engine's, if there is one.
func (f fault) explain(values []string, message string) *errorstack.Fault {
	names, pairs := make([]string, len(values)), make([]string, len(values))
	for i, value := range values {
		if f.values[i].t.Kind == record.Text && value != "NULL" {
			value = strconv.Quote(value)
		}
		names[i], pairs[i] = f.values[i].name, f.values[i].name+" = "+value
	}
	details := slices.DeleteFunc([]string{strings.Join(pairs, ", "), message, f.advice}, func(s string) bool { return s == "" })
	explained := &errorstack.Fault{Step: f.step, Reason: f.cause, Field: f.field, Value: strings.Join(values, ", ")}
	if len(details) > 0 {
		explained.Reason += ": " + strings.Join(details, "; ")
	}
	if explained.Field == "" {
		explained.Field = strings.Join(names, ", ")
	}
	return explained
}
