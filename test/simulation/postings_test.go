package simulation

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/test/model"
)

// postings is pushes of all modes into a store, an aggregate behind that, and a subscriber.
type postings struct {
	*world
	*model.Model
	members string // the aggregate's rule

	undoable []string // the requests that were opened after the last pruning
	pruned   int      // world.prunings at the last push
	newest   string

	token string
	copy  model.Copy
}

func newPostings(w *world) part {
	shapes := []string{"valid", "sums", "moves", "version", "partial", "supersede", "recall", "latest", "overwrite"}
	p := &postings{world: w, Model: model.New(model.Shapes[shapes[*seed%uint64(len(shapes))]]), members: `"1"`}
	p.define()
	return p
}

func (p *postings) define() {
	p.world.define("postings", strings.NewReplacer(`{sum: "1"}`, "{sum: "+p.members+"}", "push: {},", "push: {}, request: {max_records: 12},").Replace(p.Project()))
}

func (p *postings) acts() []act {
	return []act{
		{"push", p.send}, {"close a request", p.close}, {"edit and retry", p.mend}, {"discard", p.discard}, {"undo", p.undo},
		{"rebuild", p.rebuild}, {"erase", p.erase}, {"stop real time", p.pause}, {"stop a daemon", p.turn},
		{"change a sum's rule", p.recount}, {"subscribe anew", p.resubscribe},
	}
}

func (p *postings) differs(status daemon.Status) error {
	staged := status.Sources[slices.IndexFunc(status.Sources, func(s daemon.SourceStatus) bool { return s.Name == "src" })].Records
	entries, err := p.observer.Entries(p.life, "t")
	if err := cmp.Or(err, model.Differ("staged records", staged, p.Taken), model.Differ("the error stack", model.States(entries), p.States()),
		p.gives("select "+strings.Join(p.Columns(), ", ")+" from dst", p.Rows()), p.agree(model.Groups, model.GroupsAsked)); err != nil {
		return err
	}
	for more := true; more; {
		page, err := look[api.FeedPage](p.world, "/v1/stores/dst/feed?subscriber=reader&limit=5&after="+url.QueryEscape(p.token))
		if err != nil {
			return err
		} else if _, err := p.copy.Take(page); err != nil {
			p.Fatal("the subscriber: ", err)
		}
		p.token, more = page.Token, page.More || len(page.Records) > 0
	}
	return p.gives("select * from dst", p.copy.Rows())
}

func (p *postings) send() {
	p.clear()
	p.sendUntil(func() bool { return p.random.IntN(6) == 0 })
}

// clear empties a long error stack, or soon all records would be held.
func (p *postings) clear() {
	var all []int64
	for _, r := range p.Stack {
		all = append(all, r.Number)
	}
	if len(all) > 6 {
		p.compare()
		p.giveUp(all)
	}
}

func (p *postings) sendUntil(enough func() bool) {
	var records []string
	for done := false; !done; {
		unit := p.Unit(p.random)
		for _, r := range unit {
			records = append(records, r.String())
		}
		p.Receive(unit)
		if done = enough(); done || model.EndsPush(unit) {
			p.label(p.push("src", records...))
			records = nil
		}
	}
}

func (p *postings) label(request string) {
	if p.Label(request); p.pruned < p.prunings {
		p.undoable, p.pruned = nil, p.prunings
	}
	if request != p.newest {
		p.undoable, p.newest = append(p.undoable, request), request
	}
}

func (p *postings) close() {
	p.send()
	p.post("/v1/sources/src/close", nil)
}

// block sends records until one is held.
func (p *postings) block() {
	p.clear()
	p.sendUntil(func() bool { return len(p.Blockers()) > 0 })
	p.compare()
}

func (p *postings) mend() {
	p.block()
	chosen := p.Stacked(p.random)
	edit := api.Edit{Choice: api.Choice{IDs: []int64{chosen.Number}}, Set: map[string]string{}}
	for _, field := range chosen.Mend() {
		edit.Set[field] = model.Mended
	}
	if len(edit.Set) > 0 {
		p.post("/v1/transfers/t/errors/edit", edit)
	}
	p.post("/v1/transfers/t/errors/retry", nil)
	p.Retry()
}

func (p *postings) discard() {
	p.block()
	p.giveUp(p.Blockers())
}

func (p *postings) giveUp(numbers []int64) {
	p.post("/v1/transfers/t/errors/discard", api.Choice{IDs: numbers}, "not on the error stack")
	p.Discard(numbers...)
}

func (p *postings) undo() {
	for p.block(); len(p.undoable) == 0; {
		p.close()
	}
	chosen := model.Pick(p.random, p.undoable...)
	p.post("/v1/requests/"+chosen+"/undo", nil, "undone already")
	p.undoable = slices.DeleteFunc(p.undoable, func(request string) bool { return request == chosen })
	if p.Withdraw(chosen); p.Partial { // an entry may have failed for what it borrowed from the request
		p.post("/v1/transfers/t/errors/retry", nil)
	}
}

func (p *postings) rebuild() {
	if p.send(); p.prunings == 0 {
		p.post("/v1/stores/dst/rebuild", nil)
	} else {
		p.post("/v1/stores/groups/rebuild", nil)
	}
}

func (p *postings) erase() {
	if p.Moves {
		return
	}
	var id int
	p.clear()
	p.sendUntil(func() bool { _, err := fmt.Sscan(p.Rows(), &id); return err == nil || len(p.Stack) > 12 })
	p.compare()
	p.post("/v1/stores/dst/erase", api.Rows{Where: fmt.Sprint("id = ", id)})
	p.Erase(id)
	p.compare()
	p.await("the key has left the history", func() error { return p.gives(fmt.Sprint("select id from history.dst where id = ", id)) })
	p.post("/v1/prune", nil) // the subscriber has confirmed the delete, so the key goes that was kept for it
	p.wantNoIntents()
}

func (p *postings) pause() {
	p.switchOff(api.RealtimePath(false), api.RealtimePath(true), api.Sources{Sources: []string{"src"}})
}

func (p *postings) turn() {
	all := get[[]daemon.Listing](p.world, "/v1/daemons")
	path := fmt.Sprint("/v1/daemons/", all[slices.IndexFunc(all, func(l daemon.Listing) bool { return slices.Contains(l.Sources, "src") })].Number)
	p.switchOff(path+"/stop", path+"/start", nil)
}

func (p *postings) switchOff(off, on string, body any) {
	p.send()
	p.post(off, body)
	p.await("real time has stopped", func() error {
		status, err := p.moving()
		return cmp.Or(err, model.Differ("the state of t", transferIn(status, "t").State, daemon.Stopped))
	})
	p.sendUntil(func() bool { return true })
	p.post(on, body)
}

func transferIn(status daemon.Status, name string) daemon.TransferStatus {
	if i := slices.IndexFunc(status.Transfers, func(t daemon.TransferStatus) bool { return t.Name == name }); i >= 0 {
		return status.Transfers[i]
	}
	return daemon.TransferStatus{}
}

// recount has the aggregate computed again.
func (p *postings) recount() {
	p.send()
	p.members = fmt.Sprintf(`"1 + 0 * %d"`, p.Taken)
	p.define()
	p.apply()
}

func (p *postings) resubscribe() {
	p.post("/v1/stores/dst/subscribers/reader/remove", nil, "has no subscriber")
	p.token, p.copy = "", model.Copy{}
	p.send()
}
