package project

import (
	"slices"
	"strings"
)

// Difference is a setting that has changed, with its values as they were written. One is empty if it was not there.
type Difference struct {
	Setting string `json:"setting" doc:"Such as fields.amount"`
	Was     string `json:"was"`
	Now     string `json:"now"`
}

// ordered are the mappings whose order means something.
var ordered = []string{"fields", "lookups", "rules", "checks"}

// Differences compares two versions of a Written's YAML. Layout and quotes make none.
func Differences(was, now string) []Difference {
	if was == now {
		return nil
	}
	before, _ := parseYAML("", []byte(was)) // what does not parse is empty, so all of the other differs
	after, _ := parseYAML("", []byte(now))
	return differences("", before, after)
}

func differences(path string, was, now node) (found []Difference) {
	if was.shape != mapping || now.shape != mapping {
		if same(was, now) {
			return nil
		}
		return []Difference{{path, was.inline(false), now.inline(false)}}
	}
	within := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	earlier := map[string]node{}
	for _, entry := range was.children {
		earlier[entry.key] = entry
	}
	var orderWas, orderNow []string
	for _, entry := range now.children {
		if former, ok := earlier[entry.key]; ok {
			found, orderNow = append(found, differences(within(entry.key), former, entry)...), append(orderNow, entry.key)
			delete(earlier, entry.key)
		} else {
			found = append(found, Difference{Setting: within(entry.key), Now: entry.inline(false)})
		}
	}
	for _, entry := range was.children {
		if _, gone := earlier[entry.key]; gone {
			found = append(found, Difference{Setting: within(entry.key), Was: entry.inline(false)})
		} else {
			orderWas = append(orderWas, entry.key)
		}
	}
	if slices.Contains(ordered, path) && !slices.Equal(orderWas, orderNow) {
		found = append(found, Difference{"order of " + path, strings.Join(orderWas, ", "), strings.Join(orderNow, ", ")})
	}
	return found
}

func same(a, b node) bool {
	return a.shape == b.shape && a.text == b.text &&
		slices.EqualFunc(a.children, b.children, func(x, y node) bool { return x.key == y.key && same(x, y) })
}
