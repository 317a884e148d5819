package sqltext

import (
	"io/fs"
	"strings"
	"text/template"
)

// Templates are the named statements in a package's .sql files.
type Templates struct{ parsed *template.Template }

// ParseTemplates reads every .sql file in files. They are part of the program, so a mistake in them panics.
func ParseTemplates(files fs.FS) Templates {
	functions := template.FuncMap{"name": Name, "string": String, "join": strings.Join}
	return Templates{template.Must(template.New("").Funcs(functions).ParseFS(files, "*.sql"))}
}

// Render fills in the statement with the given name.
func (t Templates) Render(name string, data any) string {
	var sql strings.Builder
	if err := t.parsed.ExecuteTemplate(&sql, name, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(sql.String())
}
