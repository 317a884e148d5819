package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

func number(n int64) string { return humanize.Comma(n) }

func count(n int64, thing string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), thing, "")
}

func byteSize(n int64) string { return humanize.Bytes(uint64(n)) }

// rate words records per second.
func rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 9.95 {
		return fmt.Sprintf("%.1f/s", max(perSecond, 0.1))
	}
	return number(int64(perSecond+0.5)) + "/s"
}

func seconds(s float64) string {
	switch whole := int64(s); {
	case s <= 0:
		return "0 s"
	case s < 0.9995:
		return fmt.Sprintf("%.0f ms", max(s*1000, 1))
	case s < 9.95:
		return fmt.Sprintf("%.1f s", s)
	case s < 120:
		return fmt.Sprintf("%.0f s", s)
	case s < 3600:
		return fmt.Sprintf("%d min", whole/60)
	case s < 48*3600:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", whole/3600, whole%3600/60), " 0 min")
	default:
		return fmt.Sprintf("%d days", whole/86400)
	}
}

// isNever covers both ways in which the API says that something has not happened.
func isNever(at time.Time) bool { return at.Unix() <= 0 }

func ago(at time.Time) string {
	switch since := time.Since(at); {
	case isNever(at):
		return "never"
	case since < -time.Second:
		return "in " + seconds(-since.Seconds())
	case since < time.Second:
		return "just now"
	default:
		return seconds(since.Seconds()) + " ago"
	}
}

func took(started, ended time.Time) string {
	if started.IsZero() {
		return ""
	}
	return seconds(cmp.Or(ended, time.Now()).Sub(started).Seconds())
}

func moment(at time.Time, zone *time.Location) string {
	if isNever(at) {
		return ""
	}
	return at.In(zone).Format(time.DateTime)
}

// plain spells out the characters that would be invisible, or would reorder the text around them.
func plain(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) || r == '\u200b' || r == '\ufeff' {
			fmt.Fprintf(&shown, `\u%04x`, r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// sentence makes one of a message.
func sentence(message string) string {
	if message == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(plain(message[size:]), ".") + "."
}

// command matches one that a remedy names, up to the next punctuation.
var command = regexp.MustCompile(`\bfreshet(?: [\pL\p{Nd}_/-]+)+`)

type phrase struct {
	Text string
	Code bool
}

// withCommands cuts a remedy into prose and commands.
func withCommands(remedy string) (phrases []phrase) {
	remedy, done := plain(remedy), 0
	for _, span := range command.FindAllStringIndex(remedy, -1) {
		phrases, done = append(phrases, phrase{remedy[done:span[0]], false}, phrase{remedy[span[0]:span[1]], true}), span[1]
	}
	return append(phrases, phrase{remedy[done:], false})
}

func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// tone is the colour of a state. The graver ones are greater.
type tone int

const (
	quiet tone = iota
	good
	busy
	warn
	bad
)

func (t tone) String() string { return [...]string{"quiet", "good", "busy", "warn", "bad"}[t] }

var tones = map[string]tone{
	"current": good, "fresh": good, "green": good, "applied": good,
	"open": busy, "running": busy, "queued": busy, "copying": busy, "behind": busy,
	"stopped": warn, "waiting": warn, "held": warn, "cancelled": warn, "differs": warn, "silent": warn,
	"red": bad, "failing": bad, "failed": bad, "paused": bad, "lost": bad,
}

// toneOf takes the state of anything.
func toneOf(state any) tone { return tones[fmt.Sprint(state)] }
