package transfer

import (
	"fmt"
	"slices"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
)

// longestKey keeps a key within what PostgreSQL can index. It holds on both engines, so that a project can move.
const longestKey = 2000

// fit finds the rows that the store cannot take.
func (e *evaluation) fit() {
	result := func(f record.Field) string { return "__" + f.Column() }
	refuse := func(condition string, field record.Field, cause, advice string) {
		e.failIf("__passes and "+condition, fault{step: errorstack.AtStore, cause: cause, field: field.Name, advice: advice})
	}
	if e.To.IsAggregate() {
		refuse("__mode = 'delete'", record.Field{Name: "_mode"}, "a delete cannot be subtracted from an aggregate",
			"send the old values with the mode reverse")
	}
	if reasons := e.CannotSubtract(); len(reasons) > 0 {
		subtracts := "__mode = 'before'"
		if e.To.IsAggregate() {
			subtracts = "not " + writes
		}
		e.failIf(subtracts, fault{
			step: errorstack.AtStore, cause: "an old image cannot be subtracted", field: "_mode", advice: reasons[0].Value,
		})
	}
	var sizes []string
	for _, field := range e.To.Key {
		if !e.To.IsAggregate() {
			refuse(result(field)+" is null", field, fmt.Sprintf("key field %q is NULL", field.Name), "every row needs its key")
		}
		switch field.Type.Kind {
		case record.Text:
			sizes = append(sizes, "coalesce("+fmt.Sprintf(e.ByteLength, result(field))+", 0)")
		case record.Bytes:
			sizes = append(sizes, "coalesce(octet_length("+result(field)+"), 0)")
		}
	}
	if len(sizes) > 0 {
		refuse(fmt.Sprint(strings.Join(sizes, " + "), " > ", longestKey), e.To.Key[0], "the key is too long",
			fmt.Sprintf("its text can have %d bytes; make a rule that takes its md5", longestKey))
	}
	if version := e.To.Version; version != nil && e.Rule(*version) != nil {
		refuse(writes+" and "+result(*version)+" is null", *version, fmt.Sprintf("version field %q is NULL", version.Name),
			"without it, it is not known whether the record is newer than the row")
	}
	if len(e.To.Valid) > 0 {
		from, to := e.To.Valid[0], e.To.Valid[1]
		refuse(writes+" and "+result(from)+" is null", from, fmt.Sprintf("field %q is NULL", from.Name),
			"every interval needs its first day")
		if e.Rule(to) != nil {
			e.failIf("__passes and "+result(to)+" < "+result(from), fault{
				step: errorstack.AtStore, cause: "the interval ends before it begins",
				values: []shown{{from.Name, result(from), from.Type}, {to.Name, result(to), to.Type}},
			})
		}
	}
}

// check applies the checks to the records that add something to the store, or take something away from a sum.
func (e *evaluation) check() {
	when := "__failure is null and __passes and "
	switch {
	case e.To.Kind != project.Standard:
		when += "true"
	case e.Sums():
		when += "not " + removes
	default:
		when += writes
	}
	for _, check := range e.Checks {
		for _, operand := range check.Operands {
			if !slices.ContainsFunc(e.Checked, func(o plan.Operand) bool { return o.Name == operand.Name }) {
				e.Checked = append(e.Checked, operand)
			}
		}
		what := fmt.Sprintf("check %q", check.Name)
		missed := e.compute(when, "not "+check.SQL, raised(errorstack.AtCheck, what, "", check.Operands))
		if check.Warn {
			e.Warnings = append(e.Warnings, column{fmt.Sprint("warning", len(e.Warnings)), missed})
		} else {
			e.failIf(missed, fault{step: errorstack.AtCheck, cause: what + " fails", values: show(check.Operands)})
		}
	}
}
