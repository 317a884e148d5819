package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
)

// shape is a kind of project for random histories, and the records that suit it.
type shape struct {
	sums, moves, filtered, partial, supersede, versioned, dated bool
	// siblings splits the filter over two transfers. The model has one stack, so it is given their records as they
	// will be once mended, and has to agree when all have been retried.
	siblings bool
}

var shapes = map[string]shape{
	"overwrite": {},
	"sums":      {sums: true},
	"moves":     {moves: true, filtered: true},
	"partial":   {moves: true, partial: true},
	"recall":    {moves: true, partial: true, filtered: true},
	"supersede": {supersede: true, filtered: true},
	"siblings":  {filtered: true, siblings: true},
	"crossings": {moves: true, filtered: true, siblings: true},
	"version":   {versioned: true, sums: true},
	"latest":    {versioned: true, filtered: true},
	"valid":     {dated: true},
}

const keys = 4

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (s shape) fields() []string {
	return strings.Fields("id g v s" + when(s.versioned, " version") + when(s.dated, " first last"))
}

func (s shape) columns() []string {
	return append(s.fields(), strings.Fields("n"+when(s.sums, " total low high"))...)
}

func (s shape) project() string {
	transfer := func(name, filter string) string {
		return fmt.Sprintf(`  %s: {from: src, to: dst, checks: {lucky: v <> 13}, errors: {supersede: %t}, %s
    rules: {n: cast(s as integer), %s}}
`, name, s.supersede, when(s.filtered, `filter: "`+filter+`",`), when(s.sums, "total: {sum: v}, low: {min: v}, high: {max: v}"))
	}
	transfers := transfer("t", "g in ('a', 'b')")
	if s.siblings {
		transfers = transfer("t", "g = 'a'") + transfer("sibling", "g = 'b'")
	}
	return fmt.Sprintf(`
sources:
  src: {push: {}, partial: %t, %s fields: {id: bigint, g: text, v: integer, s: text, %s}}
stores:
  dst: {key: [id], %s}
  groups: {kind: aggregate, key: [g]}
transfers:
  groups: {from: dst, to: groups, rules: {members: {sum: "1"}, total: {sum: v}, low: {min: v}, high: {max: n}, x: {sum: cast(v as double precision)}}}
`, s.partial, when(s.moves || s.filtered, "key: [id],"),
		when(s.versioned, "version: integer")+when(s.dated, "first: date, last: date"),
		when(s.versioned, "version: version")+when(s.dated, "valid: [first, last]")) + transfers
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// unit makes a record, or a pair of images.
func (s shape) unit(random *rand.Rand) []sent {
	id := strconv.Itoa(random.IntN(keys))
	mode := pick(random, "after", "after", "after", "after", "new", "add", "delete", "reverse", "before", "before")
	if s.partial && mode == "before" {
		mode = "after"
	}
	r := s.record(random, mode, id)
	if mode == "before" && random.IntN(4) > 0 {
		r.paired = true
		return []sent{r, s.record(random, "after", id)}
	}
	if old := strconv.Itoa(random.IntN(keys)); s.moves && r.writes() && old != id && random.IntN(4) == 0 {
		r.oldID = old
	}
	return []sent{r}
}

func (s shape) record(random *rand.Rand, mode, id string) sent {
	r := sent{mode: mode, values: values{"id": id}}
	if mode == "delete" && random.IntN(3) > 0 {
		return r
	}
	first := 1 + random.IntN(lastDay-1)
	drawn := values{
		"g": pick(random, "a", "a", "b", "b", "c", null), "v": pick(random, "-2", "0", "1", "5", "7", null),
		"s": pick(random, "1", "2", null), "version": strconv.Itoa(random.IntN(5)),
		"first": day(first), "last": pick(random, null, day(first), day(first+random.IntN(lastDay-first))),
	}
	if random.IntN(9) == 0 {
		flaws := []values{{"v": unreadable}, {"v": unlucky}, {"s": noNumber}}
		if s.versioned {
			flaws = append(flaws, values{"version": null})
		}
		maps.Copy(drawn, pick(random, flaws...))
	}
	for _, field := range s.fields()[1:] {
		if !s.partial || random.IntN(5) > 0 {
			r.values[field] = drawn[field]
		}
	}
	return r
}

// String gives the record in the notation of the other tests.
func (r sent) String() string {
	text := r.mode + when(r.oldID != "", ` _old_key={"id":`+r.oldID+"}")
	for _, field := range (shape{versioned: true, dated: true}).fields() {
		if value, has := r.values[field]; has && field == "s" && value != null {
			text += ` s="` + value + `"`
		} else if has {
			text += " " + field + "=" + value
		}
	}
	return text
}
