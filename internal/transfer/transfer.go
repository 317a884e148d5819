// Package transfer moves records from a source or a store into a store, in five steps: extract, filter, rules, checks,
// activate.
//
// Real time, standard requests, retries, replays and simulations are the same steps over different inputs. Each step is
// SQL over a whole batch. One warehouse transaction holds the rows, the error stack, the request's counts and the
// transfer's position, which is why each record takes effect exactly once.
//
// job.go, standard.go, retry.go, replay.go and simulate.go choose the records, and step.go takes them through:
//
//	extract    input.go; fill.go and recall.go complete partial records
//	filter     evaluate.go  ┐
//	rules      rules.go     ├ one statement, evaluate.sql; narrow.go finds the records that raise errors
//	checks     checks.go    ┘
//	activate   judge.go decides what is stacked, and activate.go hands the rest to the store
//
// book.go keeps the positions and the requests' counts.
package transfer

import (
	"embed"
	"sync"

	"freshet/internal/plan"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
	"freshet/internal/warehouse"
)

//go:embed *.sql
var sqlFiles embed.FS

var statements = sqltext.ParseTemplates(sqlFiles)

// Runner runs the transfers of a plan. It is safe for concurrent use.
type Runner struct {
	Plan    *plan.Plan
	Staging *staging.Staging
	Engine  warehouse.Engine

	// BatchSize bounds the bytes that one activation takes of what is waiting. A single push is never cut.
	BatchSize int64
	// OnChange is told a store's name after each commit that has activated it. It must not block.
	OnChange func(store string)
	// Scrubbing is held while the files are cleared of erased bytes, which is too costly to do twice.
	Scrubbing sync.Mutex
}
