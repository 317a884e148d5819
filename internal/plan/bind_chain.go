package plan

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// checkDaemons makes sure that each source has one daemon, and that the sources of one store have the same.
func (b *binder) checkDaemons() {
	for _, d := range b.Project.Daemons {
		for _, name := range d.Sources {
			complain := func(format string, args ...any) {
				b.mistakes.Add(name.At, "daemon %s: %s", d.Name, fmt.Sprintf(format, args...))
			}
			if !b.isKnown(SourceKind, name, complain) {
				continue
			} else if first := b.Project.DaemonOf(name.Value); first != d {
				complain("source %q is on daemon %s already", name.Value, first.Name)
			}
			for _, fellow := range b.Fellows(name.Value) {
				if other := b.Project.DaemonOf(fellow); other != nil && other.Number < d.Number {
					complain("source %q shares a store or a database's log with %q, which is on daemon %s; put both on one", name.Value, fellow, other.Name)
				}
			}
		}
	}
}

// Fellows lists the other sources that feed one of a source's stores in real time, or are in its stream.
func (p *Plan) Fellows(source string) (names []string) {
	if own, err := p.Source(source); err == nil {
		for _, other := range p.Sources {
			if other != own && other.Stream == own.Stream {
				names = append(names, other.Name)
			}
		}
	}
	for _, t := range p.RealtimeFrom(source) {
		for _, other := range p.Into(t.To) {
			if other.IsRealtime() && other.From.Source != nil && other.From.Name != source && !slices.Contains(names, other.From.Name) {
				names = append(names, other.From.Name)
			}
		}
	}
	return names
}

type stepComplaint func(format string, args ...any)

// isKnown reports whether the project has an object, however broken.
func (b *binder) isKnown(kind string, name project.Text, complain stepComplaint) bool {
	var known []string
	for _, written := range b.Project.Written {
		if written.Kind == kind {
			known = append(known, written.Name)
		}
	}
	if !slices.Contains(known, name.Value) {
		complain("%s", problem.Unknown(kind, name.Value, known))
		return false
	}
	return true
}

func (b *binder) checkChains() {
	for _, c := range b.Project.Chains {
		if c.Broken {
			continue
		}
		for _, source := range c.OnClose {
			b.isKnown(SourceKind, source, func(format string, args ...any) {
				b.mistakes.Add(source.At, "chain %q: on_close: %s", c.Name, fmt.Sprintf(format, args...))
			})
		}
		for _, step := range c.Steps {
			b.checkStep(c, step, func(format string, args ...any) {
				b.mistakes.Add(step.At, "chain %q: step %q: %s", c.Name, step.ID, fmt.Sprintf(format, args...))
			})
		}
	}
}

var namedKinds = map[project.StepKind]string{
	project.StartRealtime: SourceKind, project.StopRealtime: SourceKind, project.CloseRequest: SourceKind, project.LoadFiles: SourceKind,
	project.RunTransfer: TransferKind, project.RetryErrors: TransferKind, project.UndoPrevious: TransferKind,
	project.Activate: StoreKind, project.Delete: StoreKind, project.RunChain: ChainKind,
}

func (b *binder) checkStep(c *project.Chain, step *project.Step, complain stepComplaint) {
	if step.If.Value != "" {
		b.checkTruth("if", step.If.Value, complain)
	}
	for _, name := range step.Names {
		if !b.isKnown(namedKinds[step.Kind], name, complain) {
			return
		}
	}
	switch step.Kind {
	case project.LoadFiles:
		if source := b.sources[step.Name()]; source != nil && source.Spec.Pull == nil && (source.Spec.Files == nil || source.Spec.Files.Path.Value == "") {
			complain("source %q does not say where its files are; give it files: {path: …}", source.Name)
		}
	case project.RunTransfer, project.UndoPrevious:
		if t, err := b.Transfer(step.Name()); err == nil {
			checkTransferStep(t, step, complain)
		}
	case project.Delete:
		b.checkQuery("where", "select 1 from "+sqltext.Name(step.Name())+" package where "+sqltext.Enclose(step.SQL.Value), complain)
	case project.Assert:
		b.checkTruth("assert", step.SQL.Value, complain)
	case project.Export:
		if b.checkQuery("sql", step.SQL.Value, complain); !slices.Contains(exportEndings, strings.ToLower(filepath.Ext(step.To.Value))) {
			complain("to has to end in %s, which gives the format", strings.Join(exportEndings, ", "))
		}
	case project.RunChain:
		if way := b.nesting(step.Name(), c.Name, map[string]bool{}); way != "" {
			complain("it closes a cycle, %s → %s, in which the chain would wait for itself", c.Name, way)
		}
	}
}

var exportEndings = []string{".parquet", ".csv", ".json", ".ndjson"}

func checkTransferStep(t *Transfer, step *project.Step, complain stepComplaint) {
	switch {
	case t.IsRealtime():
		complain("transfer %q runs in real time; give it type: standard", t.Name)
	case step.Kind == project.UndoPrevious && !t.Spec.Once:
		complain("what is undone would be due again; give transfer %q once: true", t.Name)
	}
	variables := record.Fields(mapped(t.Variables, func(v Variable) record.Field { return record.Field{Name: v.Name} }))
	for _, name := range slices.Sorted(maps.Keys(step.Set)) {
		if variables.Index(name) < 0 {
			complain("transfer %q has no variable %q%s", t.Name, name, problem.Suggest(name, variables.Names()))
		}
	}
}

// nesting spells out how one chain comes to run another, or is empty if it does not.
func (b *binder) nesting(from, to string, seen map[string]bool) string {
	c := b.Project.Chain(from)
	if from == to {
		return to
	} else if c == nil || c.Broken || seen[from] {
		return ""
	}
	seen[from] = true
	for _, step := range c.Steps {
		if step.Kind != project.RunChain {
			continue
		} else if rest := b.nesting(step.Name(), to, seen); rest != "" {
			return from + " → " + rest
		}
	}
	return ""
}

// AsQuery makes a query of SQL that is either one, or a condition by itself.
func AsQuery(sql string) string {
	sql = sqltext.Trim(sql)
	words := sqltext.References(sql)
	if !strings.HasPrefix(sql, "(") && len(words) > 0 && slices.Contains([]string{"select", "with", "from"}, strings.ToLower(words[0].Parts[0])) {
		return sql
	}
	return "select " + sqltext.Enclose(sql)
}

func (b *binder) checkTruth(setting, sql string, complain stepComplaint) {
	columns := b.checkQuery(setting, AsQuery(sql), complain)
	if columns != nil && (len(columns) != 1 || columns[0].Type.Kind != record.Boolean) {
		complain("%s has to give one column that is true or false, as in select count(*) > 0 from bookings", setting)
	}
}

// checkQuery binds a query like a user's. It gives nil if that fails.
func (b *binder) checkQuery(setting, query string, complain stepComplaint) []warehouse.Column {
	if query = sqltext.Trim(query); !sqltext.SelfContained(query) {
		complain("%s has unbalanced parentheses or a semicolon", setting)
		return nil
	}
	uses, complete := b.relationsIn(query, nil)
	columns, err := b.describeQuery(uses, query)
	if _, rejected := errors.AsType[*warehouse.SQLError](err); err != nil && !rejected && problem.KindOf(err) == problem.Internal {
		b.failure = err
	} else if err != nil && complete {
		complain("%s: %s", setting, err)
	}
	return columns
}
