package project

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// Daemon runs real-time work for its sources.
type Daemon struct {
	Object
	Number  int
	Sources []Text
	Period  time.Duration // the least time between two jobs on one source
	Recycle time.Duration // after which its sources' connections are opened again
}

// DefaultDaemon has the settings of one that the project file does not list.
var DefaultDaemon = Daemon{Recycle: time.Hour}

// Alerts says where to send word of trouble.
type Alerts struct {
	Webhook     string // a URL, which may be a secret; empty for no alerts
	Lag         time.Duration
	RetainedLog int64 // bytes of its log that a database may keep for us
}

var defaultAlerts = Alerts{Lag: 5 * time.Minute, RetainedLog: 10e9}

const defaultMaxAttempts = 10

func (r *reader) daemon(n node) *Daemon {
	d := new(DefaultDaemon)
	if number, err := strconv.Atoi(n.key); err != nil || number < 1 || number > 1_000_000 || strconv.Itoa(number) != n.key {
		r.fail(n.at, "a daemon is known by its number, from 1 up")
	} else {
		d.Number = number
	}
	r.read(n, settings{
		"description": into(&d.Description, r.description),
		"sources":     into(&d.Sources, r.texts),
		"period":      parsed(r, &d.Period, parsePause),
		"recycle":     parsed(r, &d.Recycle, parseDuration),
	})
	return d
}

func (r *reader) alerts(n node) {
	alerts := &r.project.Alerts
	r.read(n, settings{
		"webhook":      parsed(r, &alerts.Webhook, parseURL),
		"lag":          parsed(r, &alerts.Lag, parseDuration),
		"retained_log": parsed(r, &alerts.RetainedLog, sizeBetween("1kB", "1PB")),
	})
}

func (r *reader) thresholds(into *Thresholds) func(node) {
	return func(n node) {
		r.read(n, settings{
			"max_records": parsed(r, &into.MaxRecords, atLeast(1)),
			"max_age":     parsed(r, &into.MaxAge, parseDuration),
		})
	}
}

// least gives the smaller of two settings, of which 0 is one that was not given.
func least[T int64 | time.Duration](a, b T) T { return cmp.Or(min(a, b), a, b) }

// shareSettings fills in what sources and their transfers have in common. Their requests close together, so the lowest
// threshold that any of them gives holds for all.
func (p *Project) shareSettings() {
	withDefaults := func(t *Thresholds) {
		*t = Thresholds{cmp.Or(t.MaxRecords, DefaultThresholds.MaxRecords), cmp.Or(t.MaxAge, DefaultThresholds.MaxAge)}
	}
	for _, s := range p.Sources {
		for _, t := range p.Transfers {
			if t.From.Value == s.Name && !t.Standard {
				s.Request = Thresholds{least(s.Request.MaxRecords, t.Request.MaxRecords), least(s.Request.MaxAge, t.Request.MaxAge)}
				t.MaxAttempts = cmp.Or(t.MaxAttempts, s.MaxAttempts)
			}
		}
		withDefaults(&s.Request)
		s.MaxAttempts = cmp.Or(s.MaxAttempts, defaultMaxAttempts)
	}
	for _, t := range p.Transfers {
		withDefaults(&t.Request)
		t.MaxAttempts = cmp.Or(t.MaxAttempts, defaultMaxAttempts)
	}
}

// DaemonOf gives the daemon that lists a source, or nil.
func (p *Project) DaemonOf(source string) *Daemon {
	for _, d := range p.Daemons {
		if slices.Contains(Values(d.Sources), source) {
			return d
		}
	}
	return nil
}

// Daemon gives the settings of the daemon with a number.
func (p *Project) Daemon(number int) Daemon {
	for _, d := range p.Daemons {
		if d.Number == number {
			return *d
		}
	}
	return DefaultDaemon
}
