package plan

import (
	"fmt"
	"slices"

	"freshet/internal/lifecycle"
	"freshet/internal/project"
	"freshet/internal/store"
)

// Touches finds what must not be in use while this plan takes the place of one that runs. Whatever is not touched does
// exactly the same under either.
func (p *Plan) Touches(running *Plan) lifecycle.Set {
	touched := lifecycle.Set{}
	for _, change := range running.edited(p.Project) {
		onlyDescribed := len(change.Settings) == 1 && change.Settings[0].Setting == "description"
		if !onlyDescribed {
			touched[change.object()] = true
		}
	}
	// The same text can bind to something else, as when a store takes its fields from a source.
	was, now := running.forms(), p.forms()
	for object, form := range now {
		if was[object] != form {
			touched[object] = true
		}
	}
	for name := range p.reshaped() {
		touched[lifecycle.Relation(name)] = true
	}
	for _, s := range running.Stores {
		if now[lifecycle.Store(s.Name)] == "" {
			touched[lifecycle.Relation(s.Name)] = true
		}
	}
	transfers := slices.Concat(running.Transfers, p.Transfers)
	for _, t := range transfers {
		reads := func(s *store.Store) bool { return touched[lifecycle.Relation(s.Name)] }
		if touched.Meets(lifecycle.Transfer(t.Name), lifecycle.Source(t.From.Name), lifecycle.Relation(t.From.Name)) ||
			slices.ContainsFunc(t.Reads, reads) {
			touched[lifecycle.Store(t.To.Name)] = true
		}
	}
	for _, t := range transfers {
		if touched[lifecycle.Store(t.To.Name)] {
			touched[lifecycle.Transfer(t.Name)], touched[lifecycle.Readers(t.From.Name)] = true, true
		}
	}
	for _, drop := range p.catalog.dropping {
		touched[lifecycle.Flow(drop.object())] = true // one that is left out is used only by what uses everything
	}
	for _, s := range slices.Concat(running.Sources, p.Sources) {
		if touched[lifecycle.Source(s.Name)] || s.Spec.IsCDC() && touched[Ref{project.ConnectionKind, s.Spec.Pull.Connection.Name}.object()] {
			touched[lifecycle.Stream(s.Stream)] = true
		}
	}
	running.touchFlows(touched)
	p.touchFlows(touched)
	return touched
}

func (r Ref) object() lifecycle.Object {
	switch r.Kind {
	case SourceKind:
		return lifecycle.Source(r.Name)
	case StoreKind:
		return lifecycle.Store(r.Name)
	case TransferKind:
		return lifecycle.Transfer(r.Name)
	case ChainKind, DaemonKind, project.ConnectionKind: // nothing uses them but their own parts, which take a new plan as they run
		return lifecycle.Object(r.String())
	case project.SettingsKind:
		return lifecycle.Settings
	default:
		return lifecycle.Relation(r.Name)
	}
}

// forms gives the id and version under which each object's data is written.
func (p *Plan) forms() map[lifecycle.Object]string {
	forms := map[lifecycle.Object]string{}
	for _, s := range p.Sources {
		forms[lifecycle.Source(s.Name)] = fmt.Sprint(s.Schema.Version, s.Thresholds)
		if pull := s.Spec.Pull; pull != nil {
			forms[lifecycle.Source(s.Name)] += fmt.Sprint(pull.Connection.URL, pull.Connection.Logon, pull.Found, pull.DirectOnly)
		}
	}
	for _, s := range p.Stores {
		forms[lifecycle.Store(s.Name)] = encode([]int{s.ID, p.storeVersions[s]})
	}
	for _, t := range p.Transfers {
		forms[lifecycle.Transfer(t.Name)] = encode([]int{t.ID, t.Version, t.Spec.MaxAttempts})
	}
	return forms
}

func (p *Plan) touchFlows(touched lifecycle.Set) {
	graph := p.graph()
	for _, object := range p.Objects() {
		if !touched[object.object()] {
			continue
		}
		touched[lifecycle.Flow(object.object())] = true
		for _, link := range slices.Concat(graph.upstream(object), graph.downstream(object)) {
			if link.Kind != ViewKind && object.Kind != ViewKind {
				touched[lifecycle.Flow(link.object())] = true
			}
		}
	}
}
