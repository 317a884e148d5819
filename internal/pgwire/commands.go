package pgwire

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"freshet/internal/query"
	"freshet/internal/record"
)

// take moves past some keywords or signs, if they come next.
func (w *words) take(expected string) bool {
	wanted := strings.Fields(expected)
	for i, text := range wanted {
		if i >= len(*w) || !strings.EqualFold((*w)[i].Text, text) {
			return false
		}
	}
	*w = (*w)[len(wanted):]
	return true
}

// takeAny is take for the first of several that fits.
func (w *words) takeAny(choices ...string) bool { return slices.ContainsFunc(choices, w.take) }

// name takes an identifier. It is empty if none comes next.
func (w *words) name() (name string) {
	if len(*w) > 0 {
		if name = (*w)[0].Name(); name != "" {
			*w = (*w)[1:]
		}
	}
	return name
}

func (w words) recovers() bool { return len(w) == 0 || w.takeAny("commit", "end", "rollback", "abort") }

func (w words) syntaxError() error {
	if len(w) == 0 {
		return fail("42601", "syntax error at end of input")
	}
	return fail("42601", "syntax error at or near %q", w[0].Text)
}

// doing makes a statement without rows, provided that no words are left over.
func (w words) doing(tag string, do func() error) (*statement, error) {
	if len(w) > 0 {
		return nil, w.syntaxError()
	}
	return &statement{run: func(context.Context, []query.Parameter, query.Sink) (string, error) { return tag, do() }}, nil
}

func nothing() error { return nil }

var writing = strings.Fields("insert update delete merge truncate create alter drop grant revoke comment vacuum analyze refresh reindex")

// command prepares a statement about the session. For any other it gives nil.
func (s *session) command(ctx context.Context, w words, declared []uint32) (*statement, error) {
	switch {
	case len(w) == 0:
		return w.doing("", nothing)
	case w.take("unlisten *"):
		return w.doing("UNLISTEN", nothing)
	case w.take("set"):
		return s.set(w)
	case w.take("reset"):
		return s.reset(w)
	case w.take("show"):
		return s.show(w)
	case w.take("discard all"):
		return w.doing("DISCARD ALL", s.discard)
	case w.takeAny("discard plans", "discard sequences", "discard temp", "discard temporary"):
		return w.doing("DISCARD", nothing)
	case w.takeAny("deallocate all", "deallocate prepare all"):
		return w.doing("DEALLOCATE ALL", func() error { clear(s.statements); return nil })
	case w.takeAny("deallocate prepare", "deallocate"):
		name := w.name()
		return w.doing("DEALLOCATE", func() error {
			_, err := s.statement(name)
			delete(s.statements, name)
			return err
		})
	case w.take("declare"):
		return s.declare(ctx, w, declared)
	case w.take("fetch"):
		return s.fetch(w)
	case w.take("close"):
		return s.closeCursor(w)
	case w.take("copy"):
		return nil, fail("0A000", "COPY is not supported; run the SELECT, or export it with freshet query --output")
	case slices.Contains(writing, w[0].Name()):
		return nil, fail("25006", "cannot execute %s, since this connection only reads; records come in through sources", strings.ToUpper(w[0].Text))
	default:
		return s.transactionCommand(w)
	}
}

func (s *session) discard() error {
	if s.status != idle {
		return fail("25001", "DISCARD ALL cannot run inside a transaction block")
	}
	clear(s.statements)
	s.closePortals(func(*portal) bool { return true })
	s.finish(s.initial)
	return nil
}

// settingName takes a setting's name, or the words that SQL has for it.
func (w *words) settingName() string {
	switch {
	case w.take("time zone"):
		return "TimeZone"
	case w.take("transaction isolation level"):
		return "transaction_isolation"
	case w.take("session authorization"):
		return "session_authorization"
	case w.take("names"):
		return "client_encoding"
	case w.take("schema"):
		return "search_path"
	}
	name := w.name()
	for w.take(".") {
		name += "." + w.name()
	}
	return name
}

func (s *session) set(w words) (*statement, error) {
	if w.takeAny("session characteristics as transaction", "transaction", "local transaction", "session transaction") {
		if err := w.modes(); err != nil {
			return nil, err
		}
		return w.doing("SET", nothing)
	}
	local := w.take("local")
	if ahead := w; !ahead.take("session authorization") {
		w.take("session")
	}
	name := w.settingName()
	if w.takeAny("to", "="); name == "" || len(w) == 0 {
		return nil, w.syntaxError()
	}
	if ahead := w; ahead.takeAny("default", "local") {
		return ahead.doing("SET", func() error { return s.restore(name, local) })
	}
	var value strings.Builder
	for _, token := range w {
		text, isConstant := token.Constant()
		if !isConstant {
			text = cmp.Or(token.Name(), token.Text)
		}
		if value.WriteString(text); token.Text == "," {
			value.WriteString(" ")
		}
	}
	return words{}.doing("SET", func() error { return s.change(name, value.String(), local) })
}

func (s *session) reset(w words) (*statement, error) {
	if w.take("all") {
		return w.doing("RESET", func() error { s.current, s.lasting = s.initial, s.initial; return nil })
	}
	name := w.settingName()
	return w.doing("RESET", func() error { return s.restore(name, false) })
}

func (s *session) restore(name string, local bool) error {
	value, _ := s.initial.get(name)
	return s.change(name, value, local)
}

func (s *session) change(name, value string, local bool) error {
	changed, err := s.current.with(name, value)
	if err != nil {
		return err
	}
	if s.current = changed; !local {
		s.lasting, err = s.lasting.with(name, value)
	}
	return err
}

func (s *session) show(w words) (*statement, error) {
	asked := w.settingName()
	if len(w) > 0 {
		return nil, w.syntaxError()
	}
	name, known := s.current.spelling(asked)
	headings := []string{name}
	if asked == "all" {
		headings = []string{"name", "setting"}
	} else if !known {
		return nil, unknownSetting(asked)
	}
	prepared := &statement{}
	for _, heading := range headings {
		prepared.columns = append(prepared.columns, query.Column{Column: record.Column{Name: heading, Type: record.Type{Kind: record.Text}}})
	}
	prepared.run = func(_ context.Context, _ []query.Parameter, to query.Sink) (string, error) {
		err := to.Start(prepared.columns)
		for _, each := range slices.Sorted(maps.Keys(s.current)) {
			if row := []record.Value{{Text: each, Set: true}, {Text: s.current[each], Set: true}}; err == nil && (!known || each == name) {
				err = to.Row(row[len(row)-len(headings):])
			}
		}
		return "SHOW", err
	}
	return prepared, nil
}
