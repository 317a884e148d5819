package rewrite

import (
	"fmt"
	"strings"

	"freshet/internal/sqltext"
)

// Session is what a query can ask about its connection.
type Session struct {
	User, Database, Version string
	Process                 string // a number
	Setting                 func(name string) (value string, ok bool)
}

// Facts replaces the functions that ask about the session by their answers. The engine would speak of its own.
func (s Session) Facts(p *Place) {
	name, nodes := p.At(0).Name(), 1
	called := p.Calls(name)
	if name == "" || p.At(-1).Is(".", "as") || !called && !p.At(0).Is(keywordFunctions...) {
		return
	} else if called {
		nodes = 2
	}
	text := func(value string) { p.ReplaceNamed(nodes, "cast("+sqltext.String(value)+" as text)", name) }
	switch name {
	case "version":
		text(s.Version)
	case "current_schema":
		text("public")
	case "current_database", "current_catalog":
		text(s.Database)
	case "current_user", "session_user", "current_role":
		text(s.User)
	case "pg_backend_pid":
		p.ReplaceNamed(nodes, "cast("+s.Process+" as integer)", name)
	case "pg_is_in_recovery":
		p.ReplaceNamed(nodes, "false", name)
	case "current_setting":
		if arguments := p.At(1).Arguments(); len(arguments) > 0 && len(arguments[0]) == 1 {
			setting, _ := arguments[0][0].Constant()
			if value, ok := s.Setting(setting); ok {
				text(value)
			}
		}
	}
}

var keywordFunctions = []string{"current_schema", "current_catalog", "current_user", "session_user", "current_role"}

// Unqualify takes the database's name off relations, and pg_catalog off functions and types.
func (s Session) Unqualify(p *Place) {
	if !p.At(1).Is(".") || p.At(-1).Is(".") {
		return
	}
	switch p.At(0).Name() {
	case "pg_catalog":
		if p.At(3).Is("(") || p.IsType() || p.At(2).Is(keywordFunctions...) {
			p.Replace(2, "")
		}
	case s.Database:
		if schema := p.At(2).Name(); p.At(3).Is(".") && (schema == "public" || schema == "changes" || schema == "history") {
			p.Replace(2, "")
		}
	}
}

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
	case p.At(-1).Is("like", "ilike") && (isConstant && strings.Contains(text, `\`) || node.Parameter() > 0 || strings.HasPrefix(strings.ToLower(node.Text), "e'")):
		if !p.At(1).Is("escape", "::", "|", "collate") {
			p.Replace(1, node.Text+` escape '\' `)
		}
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

// AtRelation reports whether a table is expected at the place.
func (p *Place) AtRelation() bool {
	before := p.At(-1)
	return before.Is("join", "table", "describe") || before.Is("from") && p.Clause == "from" && p.Within != "extract" ||
		before.Is(",") && (p.Clause == "from" || p.Clause == "join" || p.Clause == "on") ||
		before.Text == "" && (p.Within == "from" || p.Within == "join")
}

// castTypes has the types that DuckDB lacks or makes narrower: its float has 4 bytes, and its numeric 3 decimals.
var castTypes = map[string]string{
	"float": "double", "numeric": "decimal(38,12)", "decimal": "decimal(38,12)", "jsonb": "json", "name": "text",
}
