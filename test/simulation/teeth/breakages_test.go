package teeth

// breakage is a plausible mistake. In its new text, BROKEN is true while it is the one that is tried.
type breakage struct {
	name, file string // under internal/
	old, new   string // on one line, since the simulation knows commit points by their lines
	catchers   []catcher
}

// catcher is a test that has to fail, and the words that it has to fail with.
type catcher struct{ suite, test, words string }

func simulation(scene, words string) catcher {
	return catcher{"simulation", "TestEachCommitFailsInTurn/" + scene, words}
}

func trace(words string) catcher {
	return catcher{"e2e", "TestAcknowledgementsAndPruningFollowTheirFsync/duckdb", words}
}

var breakages = []breakage{
	{
		"a push is answered before its commit", "source/push/push.go",
		`return (&commit{Receiver: r, writer: w}).stage(ctx, group)`,
		`err := (&commit{Receiver: r, writer: w}).stage(ctx, group); for ; BROKEN && err == nil && len(group) > 0; group = group[1:] { close(group[0].done) }; return err`,
		[]catcher{simulation("changes", "the error stack|select id, v from visited"), trace("not on disk when its push is answered")},
	},
	{
		"a position moves outside its records' transaction", "source/cdc/stage.go",
		`err := s.Staging.Write(`,
		`if BROKEN { if err := s.Staging.Write(ctx, s.name(), func(w *staging.Writer) error { w.Position = next.String(); return nil }); err != nil { return err }; s.stored = next }; err := s.Staging.Write(`,
		[]catcher{simulation("mirror", "select id, v from (accounts|events)")},
	},
	{
		"a stacked record holds no later batch back", "errorstack/order.go",
		`(onStack && blocker.Since < number &&`, `(!BROKEN && onStack && blocker.Since < number &&`,
		[]catcher{simulation("postings", "the error stack")},
	},
	{
		"pruning forgets the standard transfers", "retention/staging.go",
		`readers := k.Plan.From(source.Name)`, `readers := k.Plan.From(source.Name); if BROKEN { readers = k.Plan.RealtimeFrom(source.Name) }`,
		[]catcher{simulation("nights", "fails for no reason.*pruned|select id, v from (balances|latest)")},
	},
	{
		"a drop that was cut short is not resumed", "app/change.go",
		`err = plan.FinishDrops(ctx, a.staging, a.engine)`, `if !BROKEN { err = plan.FinishDrops(ctx, a.staging, a.engine) }`,
		[]catcher{simulation("changes", "no intent is left|/v1/drop.*fails for no reason")},
	},
	{
		"SQLite commits without an fsync", "control/sqlite.go",
		`_, err := conn.Exec(settings, nil)`, `_, err := conn.Exec(settings+map[bool]string{true: "; pragma synchronous = normal"}[BROKEN], nil)`,
		[]catcher{trace("not on disk when its push is answered")},
	},
	{
		"a database's log is confirmed before the commit", "source/cdc/stage.go",
		`next := position{s.stored.system, s.reached}`, `next := position{s.stored.system, s.reached}; if BROKEN { s.wire.confirm(next.lsn); s.wire.answerNow() }`,
		[]catcher{trace("is confirmed while")},
	},
	{
		"staging is pruned before the warehouse commits", "transfer/realtime.go",
		`{ return j.run(ctx, tx, transfers) }`,
		`{ err := j.run(ctx, tx, transfers); for _, t := range j.tracks { if BROKEN && err == nil { _, err = r.Staging.Prune(ctx, t.name, t.books[0].Reached) } }; return err }`,
		[]catcher{trace("is pruned before the warehouse has it")},
	},

	// Freshet has had the following.
	{
		"records whose commit's answer is lost are not announced", "staging/writer.go",
		`s.OnChange(source)`, `if !BROKEN || err == nil { s.OnChange(source) }`,
		[]catcher{simulation("changes-duckdb", "all flows on after a call has failed")},
	},
	{
		"the roster misses a commit whose answer is lost", "daemon/roster.go",
		`if err != nil && saved {`, `if err != nil && saved && !BROKEN {`,
		[]catcher{simulation("postings", "that real time runs for")},
	},
}
