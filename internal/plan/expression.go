package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// scope is what an expression of a transfer can read.
type scope struct {
	transfer *Transfer
	operands []Operand
}

func equalNames(a, b string) bool { return strings.EqualFold(a, b) }

func newScope(t *Transfer) *scope {
	s := &scope{transfer: t}
	for _, field := range t.From.Schema.Fields {
		s.operands = append(s.operands, Operand{Name: field.Name, Type: field.Type, Field: &field})
	}
	return s
}

// with puts operands in front of those of the same name.
func (s *scope) with(operands []Operand) *scope {
	wider := &scope{s.transfer, operands}
	for _, operand := range s.operands {
		if wider.find(operand.Name) == nil {
			wider.operands = append(wider.operands, operand)
		}
	}
	return wider
}

func (s *scope) find(name string) *Operand {
	if i := slices.IndexFunc(s.operands, func(o Operand) bool { return equalNames(o.Name, name) }); i >= 0 {
		return &s.operands[i]
	}
	return nil
}

func (s *scope) names() []string { return mapped(s.operands, func(o Operand) string { return o.Name }) }

// stub is a query with the scope's columns and no data.
func stub(dialect warehouse.Dialect, operands []Operand) string {
	columns := "cast(null as bigint) as _record, cast(null as text) as _mode"
	for _, operand := range operands {
		columns += ", " + dialect.Null(operand.Type) + " as " + sqltext.Name(operand.Name)
	}
	return "select " + columns
}

var clockWords = []string{
	"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
	"now(", "today(", "age(", "ago(", "clock_timestamp(", "statement_timestamp(", "transaction_timestamp(", "timeofday(",
	"get_current_time(", "get_current_timestamp(", "current_localtime(", "current_localtimestamp(",
	"random(", "uuid(", "uuidv4(", "uuidv7(", "gen_random_uuid(",
}

// read finds what SQL reads in a scope, and gives the lookups' fields the names of their columns.
func (s *scope) read(written project.Text) *Expression {
	e := &Expression{Written: written}
	sql := sqltext.ReplaceVariables(sqltext.Trim(written.Value), func(name string) string {
		if operand := s.find("$" + name); operand != nil {
			return sqltext.Name(operand.Name)
		}
		return sqltext.Name("$" + name)
	})
	e.SQL = sqltext.Enclose(sqltext.ReplaceQualified(sql, func(qualifier, name string) string {
		if operand := s.find(qualifier + "." + name); operand != nil && operand.Lookup != nil {
			return sqltext.Name(operand.Name)
		}
		return ""
	}))
	if sqltext.HasStar(e.SQL) {
		e.Operands = slices.Clone(s.operands)
	}
	for _, reference := range sqltext.References(e.SQL) {
		word := strings.ToLower(reference.Parts[len(reference.Parts)-1])
		if slices.Contains(clockWords, word) || reference.Call && slices.Contains(clockWords, word+"(") {
			e.Varies = word
		}
		if reference.Call && len(reference.Parts) == 1 {
			continue
		}
		for _, part := range reference.Parts {
			if operand := s.find(part); operand != nil && !slices.Contains(e.Operands, *operand) {
				e.Operands = append(e.Operands, *operand)
			}
		}
	}
	for _, operand := range e.Operands {
		if operand.Lookup != nil {
			e.Varies = fmt.Sprintf("lookup %q", operand.Lookup.Name)
		}
	}
	return e
}

// expression binds SQL that gives one value for each record. It gives nil after noting a mistake.
func (b *binder) expression(s *scope, what string, written project.Text) *Expression {
	e := s.read(written)
	// In a WHERE clause the engine refuses aggregates and windows, whose values would depend on the package.
	const query = "select %s as result from (%s) package where %[1]s is null"
	columns := b.describeIn(s, what, e, fmt.Sprintf(query, e.SQL, stub(b.engine.Dialect(), s.operands)))
	if columns == nil {
		return nil
	}
	if e.Type = columns[0].Type; columns[0].Nested {
		e.SQL, e.Type = "to_json("+e.SQL+")", record.Type{Kind: record.JSON}
	}
	return e
}

func (b *binder) condition(s *scope, what string, written project.Text) *Expression {
	e := b.expression(s, what, written)
	if e != nil && e.Type.Kind != record.Boolean {
		b.mistakes.Add(written.At, "transfer %q: %s gives %s; it has to be a condition, such as amount > 0",
			s.transfer.Name, what, e.Type)
		return nil
	}
	return e
}

var (
	missingColumn = regexp.MustCompile(`(?i)(?:referenced (?:column|table)|column|entry for table) "?([^"]+?)"?(?: (?:was )?not found| does not exist|$)`)
	aggregateUse  = regexp.MustCompile(`(?i)aggregate|window function`)
)

// describeIn binds a query that holds an expression of a transfer.
func (b *binder) describeIn(s *scope, what string, e *Expression, query string, named ...string) []warehouse.Column {
	t := s.transfer
	complain := func(format string, args ...any) []warehouse.Column {
		b.mistakes.Add(e.Written.At, "transfer %q: %s %s", t.Name, what, fmt.Sprintf(format, args...))
		return nil
	}
	if !sqltext.SelfContained(sqltext.Trim(e.Written.Value)) {
		return complain("has unbalanced parentheses or a semicolon")
	}
	for _, reference := range sqltext.References(e.SQL) {
		name := strings.Join(reference.Parts, ".")
		if strings.HasPrefix(name, "$") && s.find(name) == nil {
			return complain("uses %s, which is not among the transfer's variables", name)
		}
		isLookup := func(l project.Lookup) bool { return equalNames(l.Name, reference.Parts[0]) }
		if len(reference.Parts) > 1 && slices.ContainsFunc(t.Spec.Lookups, isLookup) && s.find(reference.Parts[0]) == nil {
			return complain("uses %q, which no lookup before it has%s", name, problem.Suggest(name, s.names()))
		}
	}
	uses, complete := b.relationsIn(e.SQL, s.names())
	if b.refuseDirect(t, e.Written.At, uses...) {
		return nil
	}
	for _, use := range uses {
		e.Varies = fmt.Sprintf("%q", use.Name)
		t.Reads = append(t.Reads, b.StoresBehind(use)...)
	}
	columns, err := b.engine.Describe(b.ctx, b.withStubs(uses, query, named...))
	rejected, isRejected := errors.AsType[*warehouse.SQLError](err)
	switch {
	case err == nil:
		return columns
	case !isRejected:
		b.failure = err
		return nil
	case !complete && len(b.mistakes) > 0:
		return nil
	case !complete:
		return complain("reads a store whose fields depend on this transfer; declare that store's fields")
	case aggregateUse.MatchString(rejected.Message):
		return complain("looks at several records at once (%s); to add up or find extremes, "+
			"write the rule as {sum: …}, {min: …} or {max: …}", rejected.Message)
	}
	if match := missingColumn.FindStringSubmatch(rejected.Message); match != nil && len(uses) == 0 {
		return complain("uses %q, which %s does not have%s", match[1], t.From.describe(), suggestField(match[1], s.names()))
	}
	return complain("is not valid SQL: %s", rejected.Message)
}

func suggestField(name string, known []string) string {
	for _, candidate := range known {
		if equalNames(candidate, name) {
			return fmt.Sprintf("; write it in double quotes, as %s", sqltext.Name(candidate))
		}
	}
	return problem.Suggest(name, known)
}

func (i Input) describe() string {
	switch {
	case i.Source != nil:
		return fmt.Sprintf("source %q", i.Name)
	case i.View != nil:
		return fmt.Sprintf("view %q", i.Name)
	default:
		return fmt.Sprintf("store %q", i.Name)
	}
}
