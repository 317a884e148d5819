package monitor

import (
	"cmp"
	"slices"
	"time"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

const (
	sourceKind   = plan.SourceKind
	transferKind = plan.TransferKind
	storeKind    = plan.StoreKind
	viewKind     = plan.ViewKind
)

// picture is a project's shape and its state at one moment, put together.
type picture struct {
	api.Outline
	Status   api.Status
	Problems []api.Problem
	Stacked  int64
	objects  []*object
	byRef    map[plan.Ref]*object
}

// object is a source, a transfer, a store or a view. A view and a direct transfer have no status.
type object struct {
	plan.Node
	Source   *daemon.SourceStatus
	Transfer *daemon.TransferStatus
	Store    *daemon.StoreStatus
	In, Out  []*object

	State   string
	Tone    tone
	Rate    float64
	Daemon  *daemon.Listing // that has a source, or nil
	Live    bool            // real time leads into it, or out of a source
	trouble tone            // the gravest of its state and its problems
	batched bool            // some of what real time brings it comes from a store that is loaded now and then
	period  float64         // the seconds for which its records may wait on purpose
}

// look fetches the picture, which every page needs.
func (v *visit) look() (*picture, error) {
	outline, err := get[api.Outline](v, "/v1/outline")
	if err != nil {
		return nil, err
	}
	status, err := get[api.Status](v, "/v1/status")
	if err != nil {
		return nil, err
	}
	v.project = newPicture(outline, status, v.Sampler.rates())
	return v.project, nil
}

// lookAt is look for the page of one object.
func (v *visit) lookAt(kind string) (*object, error) { return v.lookFor(kind, v.r.PathValue("name")) }

func (v *visit) lookFor(kind, name string) (*object, error) {
	p, err := v.look()
	if err != nil {
		return nil, err
	}
	if found := p.byRef[plan.Ref{Kind: kind, Name: name}]; found != nil {
		return found, nil
	}
	var known []string
	for _, o := range p.all(kind) {
		known = append(known, o.Name)
	}
	return nil, problem.Unknown(kind, name, known)
}

func newPicture(outline api.Outline, status api.Status, rates map[plan.Ref]float64) *picture {
	p := &picture{Outline: outline, Status: status, Problems: status.Problems(), byRef: map[plan.Ref]*object{}}
	for _, node := range outline.Nodes {
		o := &object{Node: node, Rate: rates[node.Ref]}
		p.objects, p.byRef[node.Ref] = append(p.objects, o), o
	}
	// An apply can come between the two calls, so either may name what the other lacks.
	at := func(kind, name string) *object { return cmp.Or(p.byRef[plan.Ref{Kind: kind, Name: name}], &object{}) }
	for i, s := range status.Sources {
		at(sourceKind, s.Name).Source = &status.Sources[i]
	}
	for i, t := range status.Transfers {
		at(transferKind, t.Name).Transfer, p.Stacked = &status.Transfers[i], p.Stacked+t.Failed+t.Held
	}
	for i, s := range status.Stores {
		at(storeKind, s.Name).Store = &status.Stores[i]
	}
	for i, d := range status.Daemons {
		for _, name := range d.Sources {
			at(sourceKind, name).Daemon = &status.Daemons[i]
		}
	}
	for _, o := range p.objects {
		for _, ref := range o.Inputs {
			if input := p.byRef[ref]; input != nil {
				o.In, input.Out = append(o.In, input), append(input.Out, o)
			}
		}
	}
	for _, o := range p.objects {
		p.judge(o)
	}
	for _, found := range p.Problems {
		o := at(found.Kind, found.Name)
		o.trouble = max(o.trouble, gravityTones[found.Gravity])
	}
	return p
}

var gravityTones = map[api.Gravity]tone{api.Notice: quiet, api.Attention: warn, api.Failure: bad}

func (p *picture) all(kinds ...string) []*object {
	return where(p.objects, func(o *object) bool { return slices.Contains(kinds, o.Kind) })
}

// Urgent counts the problems that are more than notices.
func (p *picture) Urgent() int64 {
	return int64(len(where(p.Problems, func(one api.Problem) bool { return one.Gravity > api.Notice })))
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

// troubledFirst leaves the others in the project's order, so that a live list does not jump.
func troubledFirst(objects []*object) []*object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *object) int { return cmp.Compare(max(b.trouble, busy), max(a.trouble, busy)) })
}

func href(of plan.Ref) string {
	if of.Name == "" {
		return "/"
	} else if of.Kind == api.ServerKind {
		return "/daemons#servers"
	}
	return path(of.Kind+"s", of.Name)
}

// Href is the object's page.
func (o *object) Href() string { return href(o.Ref) }

// IsRealtime reports whether it is a transfer that runs by itself.
func (o *object) IsRealtime() bool { return o.Type == "realtime" }

// IsRunning reports whether real time runs for a source.
func (o *object) IsRunning() bool { return o.Daemon != nil && o.Daemon.Running }

// Stacked counts the records on a transfer's error stack.
func (o *object) Stacked() int64 {
	if o.Transfer == nil {
		return 0
	}
	return o.Transfer.Failed + o.Transfer.Held
}

// FreshAsOf is the zero time for all but a store.
func (o *object) FreshAsOf() time.Time { return cmp.Or(o.Store, &daemon.StoreStatus{}).FreshAsOf }
