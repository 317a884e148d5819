package project

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"freshet/internal/problem"
)

// text reads a name or a piece of SQL. After a mistake it gives the zero Text.
func (r *reader) text(n node) Text {
	if !r.is(n, scalar, "a single value") {
		return Text{}
	}
	value, ok := r.substitute(n)
	if !n.exact {
		value = strings.TrimSpace(value)
	}
	if ok && value == "" {
		r.fail(n.at, "%s is empty; give it a value or leave it out", n.key)
	}
	if !ok || value == "" {
		return Text{}
	}
	text := Text{Value: value, At: n.at}
	if value != n.text && value != strings.TrimSpace(n.text) {
		r.written[value], text.Template = n.text, n.text
	}
	return text
}

func (r *reader) plain(n node) string { return r.text(n).Value }

func (r *reader) description(n node) string {
	if n.flaw == "" && (n.shape == nothing || n.shape == scalar && n.text == "") {
		return ""
	}
	return r.plain(n)
}

// texts reads a list in which nothing is repeated. It is never nil.
func (r *reader) texts(n node) []Text {
	texts := []Text{}
	for _, item := range n.items() {
		text := r.text(item)
		if Lists(texts, text.Value) {
			r.fail(item.at, "%s has %q twice; remove one", n.key, r.shown(text))
		} else if text.Value != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// parsed makes a setting that stores what parse gives. Its error is worded to follow the key and the value.
func parsed[T any](r *reader, target *T, parse func(string) (T, error)) func(node) {
	return func(n node) {
		if text := r.text(n); text.Value != "" {
			if value, err := parse(text.Value); err != nil {
				r.fail(n.at, "%s %q %v", n.key, r.shown(text), err)
			} else {
				*target = value
			}
		}
	}
}

// refuse notes an error that quotes the value itself.
func (r *reader) refuse(text Text, err error) {
	shown := r.shown(text)
	hide := strings.NewReplacer(strconv.Quote(text.Value), strconv.Quote(shown), text.Value+" ", shown+" ")
	r.fail(text.At, "%s", hide.Replace(err.Error()))
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			if names[i] = string(choice); strings.EqualFold(text, names[i]) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("is not known%s", problem.Suggest(text, names))
	}
}

func parseBool(text string) (bool, error) {
	if text = strings.ToLower(text); text != "true" && text != "false" {
		return false, errors.New("is not true or false")
	}
	return text == "true", nil
}

func between[T int | int64](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		switch {
		case err == nil && number >= int64(least) && number <= int64(most):
			return T(number), nil
		case int64(most) == math.MaxInt64:
			return 0, fmt.Errorf("is not a whole number of at least %d", least)
		default:
			return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
	}
}

func atLeast(least int64) func(string) (int64, error) { return between(least, math.MaxInt64) }

// sizeBetween takes its bounds as text, so that messages show them the way users write them.
func sizeBetween(least, most string) func(string) (int64, error) {
	return func(text string) (int64, error) {
		size, err := humanize.ParseBytes(text)
		low, _ := humanize.ParseBytes(least)
		high, _ := humanize.ParseBytes(most)
		switch {
		case err != nil || strings.Contains(text, ","): // 1,5GB would be read as 15GB
			return 0, errors.New("is not a size like 4GB or 512MiB")
		case size < low:
			return 0, fmt.Errorf("is too small; give at least %s", least)
		case size > high:
			return 0, fmt.Errorf("is too large; give at most %s", most)
		}
		return int64(size), nil
	}
}

var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d([^+-].*)?$`)

func parseDuration(text string) (time.Duration, error) {
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.ParseFloat(match[1], 64)
		text = strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + match[2]
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, errors.New("is not a length of time like 30s, 5m, 1h or 7d")
	}
	return duration, nil
}

var parseAttempts = between(1, 1_000_000)

// parsePause is parseDuration that also takes no time at all.
func parsePause(text string) (time.Duration, error) {
	if text == "0" || text == "0s" {
		return 0, nil
	}
	return parseDuration(text)
}

func parseRetention(text string) (time.Duration, error) {
	switch duration, err := parsePause(text); {
	case strings.EqualFold(text, "forever"):
		return Forever, nil
	case err != nil:
		return 0, errors.New("is not forever, or a length of time like 0s, 1h or 7d")
	default:
		return duration, nil
	}
}

func parseTimezone(text string) (*time.Location, error) {
	zone, err := time.LoadLocation(text)
	if err != nil || zone == time.Local { // the engines need a name, and a project has to mean the same everywhere
		return nil, errors.New("is not a time zone like UTC or Europe/Berlin")
	}
	return zone, nil
}
