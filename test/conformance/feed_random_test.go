package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const subscribed = `
retention: {staging: forever, history: 1h}
sources:
  src: {push: {}, fields: {id: integer, v: integer, note: text, first: date, last: date}}
stores:
  dst: {key: [id]}
  log: {kind: append}
  spans: {key: [id], valid: [first, last]}
  groups: {kind: aggregate, key: [odd]}
transfers:
  t: {from: src, to: dst}
  log: {from: dst, to: log}
  spans: {from: src, to: spans}
  groups: {from: dst, to: groups, rules: {odd: "nullif(id % 3, 0)", total: {sum: v}, top: {max: note}}}
`

// A crash loses the page in hand. The subscriber stores its token with its copy, so it gets each record exactly once.
func TestSubscribersThatCrashEndUpEqualToTheStores(t *testing.T) {
	each(t, subscribed, func(w *world) {
		for history := range *histories {
			crashAtRandom(w, rand.New(rand.NewPCG(*firstSeed+history, 0)), history)
		}
	})
}

func crashAtRandom(w *world, random *rand.Rand, history uint64) {
	const keys = 8
	var all []*subscriber
	for _, store := range []string{"dst", "log", "spans", "groups"} {
		all = append(all, w.subscriber(store, fmt.Sprint("slow", history), 2), w.subscriber(store, fmt.Sprint("quick", history), 7))
	}
	var erasures [keys]int
	note := func(id int) string { return fmt.Sprintf("h%d.%d.%d.", history, id, erasures[id]) }
	var erased, undoable []string
	for step := range 14 {
		w.app.Feeds().Stretch = 1 + random.Int64N(12)
		switch id := random.IntN(keys); {
		case step%8 == 3 && len(undoable) > 0:
			w.undo(undoable[random.IntN(len(undoable))])
			undoable = nil
		case step%8 == 5:
			w.erase("spans", fmt.Sprint("id = ", id))
			w.erase("dst", fmt.Sprint("id = ", id))
			erased, undoable = append(erased, note(id)), nil
			erasures[id]++
		case step == 9:
			w.reopen()
		case step%8 == 6:
			w.pruneIn(0)
		default:
			var records []string
			for range 2 + random.IntN(6) {
				id, day := random.IntN(keys), 10+random.IntN(9)
				mode := []string{"after", "after", "after", "delete"}[random.IntN(4)]
				records = append(records, fmt.Sprintf("%s id=%d v=%d note=%s first=2026-01-%d last=2026-01-%d", mode, id, random.IntN(9), note(id), day, day+random.IntN(9)))
			}
			w.push("src", strings.Join(records, ";"))
			undoable = append(undoable, w.closeRequest("src"))
		}
		for range 6 {
			s := all[random.IntN(len(all))]
			page := s.peek()
			for _, value := range erased {
				if strings.Contains(page, value) {
					w.Fatalf("%s is erased, and in the feed of %s: %s", value, s.store, page)
				}
			}
			if fate := random.IntN(4); fate == 0 {
				w.equal("the same page again", s.peek(), page)
			} else if fate > 1 {
				s.take(page)
			}
		}
	}
	w.pruneIn(oneDay)
	for _, s := range all {
		s.limit = 50
		if records := s.catchUp(); strings.Contains(records, erased[0]) || strings.Contains(records, erased[1]) {
			w.Fatalf("one of %s is in the feed of %s: %s", erased, s.store, records)
		}
	}
}
