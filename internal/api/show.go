package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/chain"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

// Object is all that is known of one object of the project.
type Object struct {
	plan.Holding
	Standing string       `json:"standing" enum:"in the project,left out,dropped"`
	Fields   []plan.Field `json:"fields,omitempty" doc:"Of a transfer: those that it writes"`

	Source   *daemon.SourceStatus   `json:"source,omitempty"`
	Transfer *daemon.TransferStatus `json:"transfer,omitempty"`
	Store    *daemon.StoreStatus    `json:"store,omitempty"`
	Chain    *chain.Overview        `json:"chain,omitempty"`
	Contents *plan.Contents         `json:"contents,omitempty" doc:"The data of an object that is left out"`

	Upstream    []plan.Link     `json:"upstream"`
	Downstream  []plan.Link     `json:"downstream"`
	Definitions []plan.Revision `json:"definitions" doc:"The newest first"`
}

type objectQuery struct {
	Name string `path:"name"`
	Kind string `query:"kind" enum:"source,store,transfer,view,chain,daemon"`
}

func (s *server) routeObjects(api huma.API) {
	route(api, http.MethodGet, "/v1/objects/{name}", "Show the objects with a name, with their lineage and definitions", s.showObjects)
}

func (s *server) showObjects(ctx context.Context, in *objectQuery) ([]Object, error) {
	chosen := func(r plan.Ref) bool { return r.Name == in.Name && (in.Kind == "" || in.Kind == r.Kind) }
	objects, err := s.objectsInProject(ctx, in.Name, chosen)
	if err != nil {
		return nil, err
	}
	for _, leftOut := range s.plan.LeftOut() {
		if chosen(leftOut.Ref) {
			contents, err := s.plan.Count(ctx, s.Transfers.Staging, s.Transfers.Engine, leftOut.Holding)
			if err != nil {
				return nil, err
			}
			object := Object{Holding: leftOut.Holding, Standing: string(plan.Omitted), Fields: s.plan.StoredFields(leftOut.Holding), Contents: &contents}
			object.Upstream, object.Downstream = s.plan.FormerLineage(leftOut.Ref)
			objects = append(objects, object)
		}
	}
	var revisions []plan.Revision
	err = s.Transfers.Engine.Read(ctx, func(from control.Reader) (err error) {
		revisions, err = plan.Revisions(ctx, from, in.Name)
		return err
	})
	for _, revision := range revisions {
		if chosen(revision.Ref) && !slices.ContainsFunc(objects, func(o Object) bool { return o.Ref == revision.Ref }) {
			// Only its definitions are left.
			none := []plan.Link{}
			objects = append(objects, Object{Holding: plan.Holding{Ref: revision.Ref}, Standing: string(revision.Action), Upstream: none, Downstream: none})
		}
	}
	for i := range objects {
		objects[i].Definitions = slices.DeleteFunc(slices.Clone(revisions), func(r plan.Revision) bool { return r.Ref != objects[i].Ref })
	}
	if err == nil && len(objects) == 0 {
		err = s.unknownObject(in)
	}
	return objects, err
}

func (s *server) objectsInProject(ctx context.Context, name string, chosen func(plan.Ref) bool) (objects []Object, _ error) {
	status, err := s.Daemon.StatusOf(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, ref := range s.plan.Objects() {
		if !chosen(ref) {
			continue
		}
		object := Object{Holding: plan.Holding{Ref: ref}, Standing: "in the project", Fields: s.plan.Fields(ref)}
		object.Upstream, object.Downstream = s.plan.Lineage(ref)
		switch ref.Kind {
		case plan.SourceKind:
			object.Source = &status.Sources[0]
		case plan.StoreKind:
			object.Store = &status.Stores[0]
		case plan.TransferKind:
			if view := s.plan.Direct(name); view != nil {
				object.From, object.To = view.Direct.Source.Name, view.Name
			} else {
				object.Transfer, object.From, object.To = &status.Transfers[0], status.Transfers[0].From, status.Transfers[0].To
			}
		}
		objects = append(objects, object)
	}
	chains, err := s.Chains.Chains(ctx)
	for _, written := range s.plan.Project.Written {
		ref := plan.Ref{Kind: written.Kind, Name: written.Name}
		if !chosen(ref) || ref.Kind != plan.ChainKind && ref.Kind != plan.DaemonKind {
			continue
		}
		object := Object{Holding: plan.Holding{Ref: ref}, Standing: "in the project", Upstream: []plan.Link{}, Downstream: []plan.Link{}}
		if i := slices.IndexFunc(chains, func(c chain.Overview) bool { return c.Name == name }); i >= 0 && ref.Kind == plan.ChainKind {
			object.Chain = &chains[i]
		}
		objects = append(objects, object)
	}
	return objects, err
}

func (s *server) unknownObject(in *objectQuery) error {
	what, known := "source, store, transfer or view", []string{}
	if in.Kind != "" {
		what = in.Kind
	}
	for _, ref := range s.plan.Objects() {
		if (in.Kind == "" || ref.Kind == in.Kind) && !slices.Contains(known, ref.Name) {
			known = append(known, ref.Name)
		}
	}
	return problem.Unknown(what, in.Name, known)
}
