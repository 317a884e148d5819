package rewrite

import (
	"fmt"
	"strings"

	"freshet/internal/sqltext"
)

// ForDuckDB mends what tools write by themselves and DuckDB would refuse, or would silently read otherwise.
func ForDuckDB(p *Place) {
	node := p.At(0)
	text, isConstant := node.Constant()
	switch {
	case node.Name() == "public" && p.At(1).Is(".") && !p.At(-1).Is(".") && (p.At(3).Is(".") || p.AtRelation()):
		p.Replace(1, " main")
	case p.IsType() && !p.At(1).Is("(") && castTypes[node.Name()] != "":
		p.Replace(1, " "+castTypes[node.Name()])
	case isConstant && strings.HasPrefix(text, `\x`) && p.At(1).Is("::") && p.At(2).Is("bytea"):
		p.Replace(1, " unhex("+sqltext.String(text[2:])+")")
	case node.Is("#") && p.At(1).Is(">"):
		jsonPath(p)
	case node.Is("like", "ilike") && !p.At(-1).Is("as", "."):
		escapeLike(p)
	}
}

// castTypes has the types that DuckDB lacks or makes narrower: its float has 4 bytes.
var castTypes = map[string]string{"float": "double", "jsonb": "json", "name": "text"}

// Numerics gives digits to a cast to numeric that has none, for which DuckDB would round to 3 decimals. A constant or a
// parameter keeps all that it has.
func Numerics(parameters []string) Rule {
	return func(p *Place) {
		if !p.IsType() || !p.At(0).Is("numeric", "decimal") || p.At(1).Is("(") {
			return
		}
		operand := p.At(-2)
		value, isConstant := operand.Constant()
		if n := operand.Parameter(); 0 < n && n <= len(parameters) {
			value = parameters[n-1]
		} else if !isConstant && operand.Name() == "" {
			value = operand.Text
		}
		const digits, usualScale = 38, 12
		whole, fraction, _ := strings.Cut(strings.TrimLeft(value, "+-0"), ".")
		p.Replace(1, fmt.Sprintf(" decimal(%d,%d)", digits, min(max(len(fraction), min(usualScale, digits-len(whole))), digits)))
	}
}

// escapeLike makes the backslash an escape, as it is in PostgreSQL. Drivers and tools rely on that.
func escapeLike(p *Place) {
	end := 1 // of the pattern: operands, joined by ||
	for {
		end++
		for p.At(end).Inner != nil || p.At(end).Is(".", "::") || p.At(end-1).Is(".", "::") {
			end++
		}
		if !p.At(end).Is("|") || !p.At(end+1).Is("|") {
			break
		}
		end += 2
	}
	next := p.At(end)
	switch text, isConstant := p.At(1).Constant(); {
	case isConstant && end == 2 && !strings.Contains(text, `\`): // DuckDB is faster without
	case end > len(p.rest), p.At(1).Is("any", "all", "some", "case"), next.Is("escape", "collate", "varying"):
	case end == len(p.rest):
		p.rest = append(p.rest, Node{Token: sqltext.Token{Before: " ", Text: "escape"}}, Node{Token: sqltext.Token{Before: " ", Text: `'\'`}})
	case next.Name() != "" || next.Is(")", "]", ",", "="):
		p.rest[end].Before = ` escape '\' ` + next.Before
	}
}

// jsonPath spells out #> and #>>, with which Metabase reads what is inside a json column. Where another operator has a
// claim on an operand it does nothing, and DuckDB refuses the query.
func jsonPath(p *Place) {
	function, start := "json_extract", 2
	if p.At(2).Is(">") {
		function, start = "json_extract_string", 3
	}
	end := start + 1
	if p.At(start).Is("array") {
		end++
	} else if p.At(start).Name() != "" {
		return
	}
	if p.At(end).Is("::") && p.At(end+1).Is("text") && p.At(end+2).Is("[") {
		end += 3
	}
	length := p.operandLength()
	if end > len(p.rest) || length > len(p.done) || p.At(-length-1).Is(">", "|") || p.At(end).Is("::", "[") {
		return
	}
	keys := p.rest[start:end].String()
	if elements, ok := p.At(start).Array(); ok {
		for i := range elements {
			elements[i] = sqltext.String(elements[i])
		}
		keys = "array[" + strings.Join(elements, ", ") + "]"
	}
	const pointer = ` %s(%s, case when len(%s) = 0 then '$' else array_to_string(list_transform(cast(%[3]s as text[]),
		lambda k: '/' || replace(replace(k, '~', '~0'), '/', '~1')), '') end) `
	p.Replace(end, fmt.Sprintf(pointer, function, p.TakeOperand(), keys))
}
