package monitor

import (
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/cluster"
	"freshet/internal/daemon"
)

type overviewPage struct {
	*picture
	Verdict  verdict
	Troubles troubles
	Flow     flow
	Pager    pager
	Filter   string
	Large    bool      // the graph cannot show everything
	Stores   []*object // for the strip that then does
	Plots    plots

	Rate, Lag        float64
	Due              int64
	Running, Daemons int
	Working, Servers int // commands are none
}

func (v *visit) overview() error {
	if v.isScoped() {
		v.redirect("/sql")
		return nil
	}
	p, err := v.look()
	if err != nil {
		return err
	}
	hops := p.all(transferKind)
	data := overviewPage{
		picture: p, Verdict: p.verdict(), Troubles: v.troublesOf(p.Problems), Filter: v.param("q"), Large: len(hops) > mostHops,
		Stores: p.all(storeKind), Plots: v.plotsOf(p.objects), Daemons: len(p.Status.Daemons),
	}
	for _, source := range p.all(sourceKind) {
		data.Rate += source.Rate
	}
	for _, t := range hops {
		if t.IsRealtime() && t.Transfer != nil {
			data.Lag, data.Due = max(data.Lag, t.Transfer.Lag), data.Due+t.Transfer.Due
		}
	}
	for _, d := range p.Status.Daemons {
		if d.Running {
			data.Running++
		}
	}
	servers := where(p.Status.Servers, func(s cluster.Server) bool { return s.URL != "" })
	data.Servers, data.Working = len(servers), len(where(servers, func(s cluster.Server) bool { return s.State == cluster.Running }))
	if data.Large {
		hops, data.Pager = pageOf(v, troubledFirst(v.matching(hops)), mostHops)
	}
	data.Flow = flowOf(hops)
	return v.show(page{"Overview", "/", true}, "overview", data)
}

func (v *visit) matches(texts ...string) bool {
	wanted := strings.ToLower(strings.TrimSpace(v.param("q")))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) })
}

// matching applies a list's filter, which also finds a transfer by its ends, and anything by its state.
func (v *visit) matching(objects []*object) []*object {
	return where(objects, func(o *object) bool {
		return v.matches(o.Name, o.State) || o.Transfer != nil && v.matches(o.Transfer.From, o.Transfer.To)
	})
}

const listSize = 100

type listPage struct {
	Objects []*object
	Total   int64
	Filter  string
	Pager   pager
}

func listOf(kinds ...string) func(*visit) error {
	return func(v *visit) error {
		p, err := v.look()
		if err != nil {
			return err
		}
		name, data := kinds[0]+"s", listPage{Filter: v.param("q"), Total: int64(len(p.all(kinds...)))}
		data.Objects, data.Pager = pageOf(v, troubledFirst(v.matching(p.all(kinds...))), listSize)
		return v.show(page{strings.TrimSuffix(sentence(name), "."), "/" + name, true}, name, data)
	}
}

// find goes to whatever has a name or an id, or lists the candidates.
func (v *visit) find() error {
	p, err := v.look()
	if err != nil {
		return err
	}
	var data struct {
		listPage
		Chains []chain.Overview
	}
	data.Filter = strings.TrimSpace(v.param("q"))
	data.Objects, data.Pager = pageOf(v, where(p.objects, func(o *object) bool { return v.matches(o.Name) }), listSize)
	data.Chains = where(p.Status.Chains, func(c chain.Overview) bool { return v.matches(c.Name) })
	switch found := len(data.Objects) + len(data.Chains); {
	case found == 1 && len(data.Objects) == 1:
		v.redirect(data.Objects[0].Href())
	case found == 1:
		v.redirect(path("chains", data.Chains[0].Name))
	case found == 0 && api.IsRequestID(data.Filter):
		v.redirect(path("requests", data.Filter))
	case found == 0 && strings.HasPrefix(data.Filter, "c-"):
		v.redirect(path("runs", data.Filter))
	default:
		return v.show(page{Title: "Find"}, "find", data)
	}
	return nil
}

type daemonsPage struct {
	Daemons    []daemonCard
	Servers    []cluster.Server
	Unassigned []*object
	Filter     string
	Every      string // the name that stands for all sources
}

func (v *visit) daemons() error {
	p, err := v.look()
	if err != nil {
		return err
	}
	sources := troubledFirst(v.matching(p.all(sourceKind)))
	data := daemonsPage{
		Every: everySource, Filter: v.param("q"), Servers: p.Status.Servers,
		Unassigned: where(sources, func(o *object) bool { return o.Live && o.Daemon == nil }),
	}
	for _, d := range p.Status.Daemons {
		own := where(sources, func(o *object) bool { return o.Daemon != nil && o.Daemon.Number == d.Number })
		shown := min(len(own), mostOnCard)
		data.Daemons = append(data.Daemons, daemonCard{d, own[:shown], int64(len(own) - shown)})
	}
	return v.show(page{"Daemons", "/daemons", true}, "daemons", data)
}

const mostOnCard = 25

type daemonCard struct {
	daemon.Listing
	Objects []*object
	More    int64
}
