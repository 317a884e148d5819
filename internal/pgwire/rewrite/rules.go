package rewrite

import (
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
