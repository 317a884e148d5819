package project

import "slices"

// The types of transfer.
const (
	realtimeType = "realtime"
	standardType = "standard"
	directType   = "direct"
)

var directSettings = []string{"description", "type", "from", "to", "filter", "rules"}

// checkDirect refuses the settings that are about stored records.
func (r *reader) checkDirect(n node, t *Transfer) {
	for _, setting := range n.children {
		if !slices.Contains(directSettings, setting.key) {
			r.fail(setting.at, "a direct transfer has only a filter and rules; remove %s, or do that in a view over %q", setting.key, t.To.Value)
		}
	}
	for _, rule := range t.Rules {
		if rule.Aggregation != Overwrite {
			r.fail(rule.SQL.At, "rule %q: a direct transfer gives each row as it is; take the %s in a query on %q", rule.Field, rule.Aggregation, t.To.Value)
		}
	}
}

// makeDirectViews turns each direct transfer into the view that it names. The rest of Freshet knows only that.
func (r *reader) makeDirectViews() {
	p := r.project
	all := p.Transfers
	p.Transfers = slices.DeleteFunc(slices.Clone(all), func(t *Transfer) bool { return t.Direct })
	for _, t := range all {
		if !t.Direct || t.To.Value == "" {
			continue
		}
		view := mappingOf(t.To.Value, t.To.At, scalarOf("transfer", t.Name, t.At))
		named := r.within("transfer", t.Name, func() { r.within("view", view.key, func() { r.claimName("view", view) }) })
		p.Views = append(p.Views, &View{Object: Object{Name: view.key, Description: t.Description, At: t.At, Broken: t.Broken || !named}, Direct: t})
		r.noteWritten("view", view.key, view)
	}
	for _, s := range p.Sources {
		reads := func(t *Transfer) bool { return t.From.Value == s.Name }
		if s.Pull != nil {
			s.Pull.DirectOnly = slices.ContainsFunc(all, reads) && !slices.ContainsFunc(p.Transfers, reads)
		}
	}
}
