package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Shape is a kind of project for random histories, and the records that suit it.
type Shape struct {
	sums, Moves, filtered, Partial, supersede, versioned, dated bool
	// Siblings splits the filter over two transfers. The model has one stack, so it is given their records as they
	// will be once mended, and has to agree when all have been retried.
	Siblings bool
}

// Shapes has them by name.
var Shapes = map[string]Shape{
	"overwrite": {},
	"sums":      {sums: true},
	"moves":     {Moves: true, filtered: true},
	"partial":   {Moves: true, Partial: true},
	"recall":    {Moves: true, Partial: true, filtered: true},
	"supersede": {supersede: true, filtered: true},
	"siblings":  {filtered: true, Siblings: true},
	"crossings": {Moves: true, filtered: true, Siblings: true},
	"version":   {versioned: true, sums: true},
	"latest":    {versioned: true, filtered: true},
	"valid":     {dated: true},
}

// Keys is the number of ids.
const Keys = 4

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (s Shape) fields() []string {
	return strings.Fields("id g v s" + when(s.versioned, " version") + when(s.dated, " first last"))
}

// Columns lists those of the store dst.
func (s Shape) Columns() []string {
	return append(s.fields(), strings.Fields("n"+when(s.sums, " total low high"))...)
}

// Project has the source src, the stores dst and groups, and the transfers t and groups.
func (s Shape) Project() string {
	transfer := func(name, filter string) string {
		return fmt.Sprintf(`  %s: {from: src, to: dst, checks: {lucky: v <> 13}, errors: {supersede: %t}, %s
    rules: {n: cast(s as integer), %s}}
`, name, s.supersede, when(s.filtered, `filter: "`+filter+`",`), when(s.sums, "total: {sum: v}, low: {min: v}, high: {max: v}"))
	}
	transfers := transfer("t", "g in ('a', 'b')")
	if s.Siblings {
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
`, s.Partial, when(s.Moves || s.filtered, "key: [id],"),
		when(s.versioned, "version: integer")+when(s.dated, "first: date, last: date"),
		when(s.versioned, "version: version")+when(s.dated, "valid: [first, last]")) + transfers
}

// Pick chooses one.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Unit makes a record, or a pair of images.
func (s Shape) Unit(random *rand.Rand) []Record {
	id := strconv.Itoa(random.IntN(Keys))
	mode := Pick(random, "after", "after", "after", "after", "new", "add", "delete", "reverse", "before", "before")
	if s.Partial && mode == "before" {
		mode = "after"
	}
	r := s.record(random, mode, id)
	if mode == "before" && random.IntN(4) > 0 {
		r.paired = true
		return []Record{r, s.record(random, "after", id)}
	}
	if old := strconv.Itoa(random.IntN(Keys)); s.Moves && r.writes() && old != id && random.IntN(4) == 0 {
		r.oldID = old
	}
	return []Record{r}
}

func (s Shape) record(random *rand.Rand, mode, id string) Record {
	r := Record{mode: mode, values: values{"id": id}}
	if mode == "delete" && random.IntN(3) > 0 {
		return r
	}
	first := 1 + random.IntN(lastDay-1)
	drawn := values{
		"g": Pick(random, "a", "a", "b", "b", "c", null), "v": Pick(random, "-2", "0", "1", "5", "7", null),
		"s": Pick(random, "1", "2", null), "version": strconv.Itoa(random.IntN(5)),
		"first": day(first), "last": Pick(random, null, day(first), day(first+random.IntN(lastDay-first))),
	}
	if random.IntN(9) == 0 {
		flaws := []values{{"v": unreadable}, {"v": unlucky}, {"s": noNumber}}
		if s.versioned {
			flaws = append(flaws, values{"version": null})
		}
		maps.Copy(drawn, Pick(random, flaws...))
	}
	for _, field := range s.fields()[1:] {
		if !s.Partial || random.IntN(5) > 0 {
			r.values[field] = drawn[field]
		}
	}
	return r
}

// Deletes has a unit for each key that removes it.
func Deletes() (units [][]Record) {
	for id := range Keys {
		units = append(units, []Record{{mode: "delete", values: values{"id": strconv.Itoa(id)}}})
	}
	return units
}

// EndsPush reports whether a unit is a lone before image, which would pair with the next record of its push.
func EndsPush(unit []Record) bool { return unit[len(unit)-1].mode == "before" }

// String gives the record as JSON.
func (r Record) String() string {
	text := `{"_mode":"` + r.mode + `"` + when(r.oldID != "", `,"_old_key":{"id":`+r.oldID+"}")
	for _, field := range (Shape{versioned: true, dated: true}).fields() {
		value, has := r.values[field]
		if field == "s" && value != null || !json.Valid([]byte(value)) {
			value = strconv.Quote(value)
		}
		text += when(has, `,"`+field+`":`+value)
	}
	return text + "}"
}

// Groups is a query of the store groups, and GroupsAsked the one on dst that has to give the same.
const (
	Groups      = "select g, members, total, low, high, x from groups"
	GroupsAsked = "select g, count(*), sum(v), min(v), max(n), sum(cast(v as double precision)) from dst group by g"
)
