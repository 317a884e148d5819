package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"freshet/internal/pgwire/rewrite"
	"freshet/internal/sqltext"
)

const informationSchema = "_information"

// relations and functions are what catalog.sql has for queries, under the names that Translate gives them.
var (
	relations = namesIn(`create (?:table|view) (pg_\w+|` + informationSchema + `\.\w+)`)
	functions = namesIn(`create macro (\w+)`)
)

func namesIn(pattern string) map[string]bool {
	names := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(script, -1) {
		names[match[1]] = true
	}
	return names
}

var (
	ownFunction = regexp.MustCompile(`^(pg_|has_|to_reg|format_type$|current_schemas$|\w+_description$)`)
	lookupTypes = []string{"regclass", "regtype", "regnamespace", "regproc"}
)

// Concerns reports whether a query is one for the catalogue. A name for which isStore holds is not the catalogue's.
func Concerns(tree rewrite.Tree, isStore func(name string) bool) (found bool) {
	tree.Apply(func(p *rewrite.Place) {
		name := p.At(0).Name()
		found = found || (name == "pg_catalog" || name == "information_schema") && p.At(1).Is(".") && p.AtRelation() ||
			(relations[name] || name == "pg_settings") && p.AtRelation() && !isStore(name) ||
			p.Calls(name) && functions["_"+name] && ownFunction.MatchString(name) ||
			p.IsType() && slices.Contains(lookupTypes, name)
	})
	return found
}

// Translate turns a query on PostgreSQL's catalogue into one on catalog.sql.
func Translate(tree rewrite.Tree, session rewrite.Session, settings map[string]string) string {
	return tree.Apply(dropSchemas, func(p *rewrite.Place) {
		switch node := p.At(0); {
		case node.Is("user") && !p.At(-1).Is("as", "."):
			p.ReplaceNamed(1, sqltext.String(session.User), "user")
		case node.Name() == "pg_settings" && p.AtRelation():
			p.Replace(1, settingsTable(settings, p))
		case node.Name() != "" && node.Text[0] != '"' && node.Text != node.Name():
			p.Replace(1, node.Name()) // DuckDB would keep the case in the names of columns
		}
	}, rewrite.ForDuckDB, rewrite.Numerics(nil), expressions, lookups).String()
}

func dropSchemas(p *rewrite.Place) {
	switch name := p.At(0).Name(); {
	case name == "collate" && p.At(1).Name() == "pg_catalog" && p.At(3).Text != "":
		p.Replace(4, "")
	case name == "collate" && (p.At(1).Name() == "default" || p.At(1).Name() == "C"):
		p.Replace(2, "")
	case p.Calls("operator"):
		p.Replace(2, " "+strings.TrimPrefix(p.At(1).Content().String(), "pg_catalog.")+" ")
	case !p.At(1).Is("."):
	case name == "pg_catalog" && p.Within != "operator", name == "information_schema" && p.At(3).Is("("):
		p.Replace(2, "")
	case name == "information_schema":
		p.Replace(1, informationSchema)
	}
}

// settingsTable has the session's own settings, which is why it is not in catalog.sql.
func settingsTable(settings map[string]string, p *rewrite.Place) string {
	var rows []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		rows = append(rows, "("+sqltext.String(name)+", "+sqltext.String(settings[name])+")")
	}
	table := "(select * from (values " + strings.Join(rows, ", ") + ") settings (name, setting))"
	if next := p.At(1); next.Name() == "" || next.Is("where", "order", "group", "limit", "join", "left", "on", "union") {
		table += " pg_settings"
	}
	return table
}

func expressions(p *rewrite.Place) {
	name := p.At(0).Name()
	elements, isArray := p.At(0).Array()
	switch {
	case p.Calls("format"):
		if formatted, ok := format(p.At(1).Arguments()); ok {
			p.ReplaceNamed(2, formatted, name)
		}
	case p.Calls("string_to_array") && p.AtRelation() && p.At(2).Name() != "" && !p.At(2).Is("as"): // a table of one value
		p.Replace(3, "(select "+rewrite.Tree{p.At(0), p.At(1)}.String()+" as "+p.At(2).Text+") "+p.At(2).Text)
	case p.Calls("pg_get_keywords") && p.AtRelation(): // the sandbox takes a view, and no new table function
		p.Replace(2, name)
	case p.Calls(name) && functions["_"+name]:
		p.Replace(1, "_"+name)
	case p.IsType() && name == "char":
		p.Replace(1, " text")
	case isArray && !strings.HasPrefix(p.At(2).Name(), "json"):
		p.Replace(1, list(elements))
	}
}

var wholeNumber = regexp.MustCompile(`^-?\d+$`)

func list(elements []string) string {
	if slices.ContainsFunc(elements, func(element string) bool { return !wholeNumber.MatchString(element) }) {
		for i := range elements {
			elements[i] = sqltext.String(elements[i])
		}
	}
	return " array[" + strings.Join(elements, ", ") + "]"
}

var (
	formatParts = regexp.MustCompile(`%.?|[^%]+`)
	formatVerbs = map[string]string{"%s": "", "%I": "_quote_ident", "%L": "_quote_literal"}
)

// format spells out PostgreSQL's function of that name. DuckDB has another.
func format(arguments []rewrite.Tree) (sql string, ok bool) {
	if len(arguments) == 0 || len(arguments[0]) != 1 {
		return "", false
	}
	pattern, ok := arguments[0][0].Constant()
	parts := []string{"''"}
	for _, part := range formatParts.FindAllString(pattern, -1) {
		if function, isVerb := formatVerbs[part]; isVerb && len(arguments) > 1 {
			arguments = arguments[1:]
			parts = append(parts, function+"("+arguments[0].String()+")")
		} else if part == "%%" || part[0] != '%' {
			parts = append(parts, sqltext.String(strings.TrimPrefix(part, "%")))
		} else {
			parts = append(parts, "error('format takes %s, %I and %L, each with an argument')")
		}
	}
	return "concat(" + strings.Join(parts, ", ") + ")", ok
}

// lookups turns casts such as ::regclass into calls. In PostgreSQL such a value is a number that is shown as a name.
// Here a column becomes the name, and anything else the number.
func lookups(p *rewrite.Place) {
	var operand rewrite.Tree
	var target string
	if content := p.At(1).Content(); p.Calls("cast") && len(content) > 2 && content[len(content)-1].Is(lookupTypes...) {
		operand, target = content[:len(content)-2], content[len(content)-1].Name()
	} else if p.At(0).Is("::") && p.At(1).Is(lookupTypes...) {
		operand, target = p.TakeOperand(), p.At(1).Name()
	}
	switch {
	case len(operand) == 0:
	case operand[len(operand)-1].Name() != "" && !slices.ContainsFunc(operand, func(n rewrite.Node) bool { return n.Is("::") }):
		p.ReplaceNamed(2, "_"+target+"_name("+operand.String()+")", operand[len(operand)-1].Name())
	case p.At(2).Is("::") && p.At(3).Is("text"):
		p.Replace(2, " _"+target+"_name(_"+target+"("+operand.String()+"))")
	default:
		p.Replace(2, " _"+target+"("+operand.String()+")")
	}
}
