package app

import (
	"context"
	"errors"
	"maps"
	"slices"

	"freshet/internal/backup"
	"freshet/internal/plan"
	"freshet/internal/project"
)

// A project's objects depend on the tables in its databases. What these last said is stored, so a project opens, and its
// stores can be queried, while they are out of reach.

// asking says when the databases are asked about their tables.
type asking int

const (
	askIfNeeded asking = iota // only if the project does not bind to what is stored
	askFirst
	askNever
	askToFollow // askFirst for the project that runs, which no new table may stop
)

// bind binds a project to what is in the databases, after prepare has seen the catalog, unless that is nil.
func (a *App) bind(ctx context.Context, outline *project.Project, ask asking, prepare func(*project.Project, *plan.Catalog) error) (*plan.Plan, error) {
	if !a.restoring {
		if err := backup.RefuseHalfRestored(ctx, a.db); err != nil {
			return nil, err
		}
	}
	return a.bindTo(ctx, outline, ask, func(spec *project.Project) (*plan.Catalog, error) {
		catalog, err := plan.LoadCatalog(ctx, a.db, a.staging, a.engine)
		if err == nil && prepare != nil {
			err = prepare(spec, catalog)
		}
		return catalog, err
	})
}

// binding is one call of bindTo.
type binding struct {
	*App
	outline *project.Project
	catalog func(*project.Project) (*plan.Catalog, error)
}

func (a *App) bindTo(ctx context.Context, outline *project.Project, ask asking, catalog func(*project.Project) (*plan.Catalog, error)) (*plan.Plan, error) {
	b, known := binding{a, outline, catalog}, project.Tables{}
	if a.staging != nil {
		var err error
		if known, err = a.staging.Tables(ctx); err != nil {
			return nil, err
		}
	}
	if len(outline.Connections) == 0 || ask == askNever {
		return b.with(ctx, known)
	} else if ask == askIfNeeded && !slices.ContainsFunc(outline.Connections, func(c *project.Connection) bool { return isUnheardOf(c, known) }) {
		if bound, err := b.with(ctx, known); !isMistake(err) {
			return bound, err
		}
	}
	fresh, unreached := b.describe(ctx, known)
	bound, err := b.with(ctx, fresh)
	if mistakes, ok := errors.AsType[project.Mistakes](err); ok {
		isNamed := func(id string) bool { return ask != askToFollow && outline.Names(id, fresh[id]) }
		if bound, err = b.withWhatFits(ctx, known, fresh, isNamed); isMistake(err) {
			// One that has been left out may just have the name of one of the project's objects.
			bound, err = b.withWhatFits(ctx, known, fresh, func(id string) bool { return isNamed(id) && known[id].Refused == nil })
		}
		if err != nil {
			return nil, append(unreached, mistakes...).Err()
		}
	}
	for _, c := range outline.Connections {
		if err == nil && isUnheardOf(c, fresh) && slices.ContainsFunc(unreached, func(m project.Mistake) bool { return m.Place == c.At }) {
			return nil, unreached.Err()
		} else if err == nil && isUnheardOf(c, fresh) {
			bound.Project.Notes.Add(c.Mirror.At, "connection %q: mirror matches no table so far", c.Name)
		}
	}
	return bound, err
}

func isMistake(err error) bool {
	_, ok := errors.AsType[project.Mistakes](err)
	return ok
}

// isUnheardOf reports whether a connection has a mirror, and none of its tables is known.
func isUnheardOf(c *project.Connection, known project.Tables) bool {
	for id, table := range known {
		if c.Mirrors(id, table) {
			return false
		}
	}
	return c.Mirror != nil
}

// with binds the project that has these tables. If it has mistakes, those in its sound parts come along.
func (b binding) with(ctx context.Context, tables project.Tables) (*plan.Plan, error) {
	spec, err := b.outline.With(tables)
	if err != nil {
		return nil, withFurtherMistakes(ctx, spec, err)
	}
	catalog, err := b.catalog(spec)
	if err != nil {
		return nil, err
	}
	return plan.Bind(ctx, spec, b.engineFor(spec), catalog)
}

// describe gives what is known with what the databases say now on top, and a mistake for each that does not answer.
func (b binding) describe(ctx context.Context, known project.Tables) (fresh project.Tables, unreached project.Mistakes) {
	fresh = maps.Clone(known)
	for _, c := range b.outline.Connections {
		for _, pull := range []*project.Pull{{CDC: true}, {CDC: false}} {
			used := slices.ContainsFunc(b.outline.Pulls, func(p *project.Pull) bool { return p.Connection == c && p.CDC == pull.CDC })
			if !used && (!pull.CDC || c.Mirror == nil) {
				continue
			}
			if project.IsService(c.URL) {
				pull.ODP = &project.Selection{}
			}
			described, err := kindOf(pull).Describe(ctx, b.outline, c, known)
			if maps.Copy(fresh, described); err != nil {
				unreached.Add(c.At, "connection %q: %s", c.Name, b.outline.Conceal(err.Error()))
			}
		}
	}
	// A table that has gone keeps its objects, and their data.
	for id, table := range fresh {
		if was, ok := known[id]; ok && was.Unusable == "" && table.Unusable != "" {
			fresh[id] = was.Refusing(table, table.Unusable)
		}
	}
	return fresh, unreached
}

// withWhatFits pauses the tables whose changes the project cannot follow, and leaves out such new ones of a mirror. It
// fails if the project does not bind with just the new tables that are needed.
func (b binding) withWhatFits(ctx context.Context, known, fresh project.Tables, isNeeded func(id string) bool) (*plan.Plan, error) {
	tables := maps.Clone(known)
	var changed []string
	for _, id := range slices.Sorted(maps.Keys(fresh)) {
		was, isKnown := known[id]
		isNew := !isKnown || was.Unusable != ""
		switch {
		case isNew && isNeeded(id):
			tables[id] = fresh[id]
		case !was.Equal(fresh[id]):
			changed = append(changed, id)
		}
	}
	if _, err := b.with(ctx, tables); err != nil {
		return nil, err
	}
	for groups := [][]string{changed}; len(groups) > 0; groups = groups[1:] {
		group, tried := groups[0], maps.Clone(tables)
		for _, id := range group {
			tried[id] = fresh[id]
		}
		_, err := b.with(ctx, tried)
		switch mistakes, ok := errors.AsType[project.Mistakes](err); {
		case err == nil:
			tables = tried
		case !ok:
			return nil, err
		case len(group) > 1:
			groups = append(groups, group[:len(group)/2], group[len(group)/2:])
		default:
			tables[group[0]] = known[group[0]].Refusing(fresh[group[0]], mistakes[0].Message)
		}
	}
	return b.with(ctx, tables)
}
