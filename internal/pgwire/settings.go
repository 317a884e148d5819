package pgwire

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"freshet/internal/problem"
)

// serverVersion is the PostgreSQL whose catalogue clients can expect.
const serverVersion, serverVersionNumber = "15.0", "150000"

const longestName = 63

// settings are never changed in place, so a transaction can keep earlier ones.
type settings map[string]string

func (s *session) defaults() settings {
	return settings{
		"TimeZone": s.server.project().Timezone.String(), "statement_timeout": "0", "application_name": "",
		"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "IntervalStyle": "postgres", "extra_float_digits": "1",
		"bytea_output": "hex", "standard_conforming_strings": "on", "search_path": "public", "role": "none",
		"transaction_isolation": "read committed", "default_transaction_isolation": "read committed",
		"transaction_read_only": "on", "default_transaction_read_only": "on",
		"client_min_messages": "notice", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0", "jit": "off",
		"server_version": serverVersion, "server_version_num": serverVersionNumber, "server_encoding": "UTF8",
		"integer_datetimes": "on", "is_superuser": "off", "in_hot_standby": "off", "session_authorization": s.grant.Name,
		"max_identifier_length": strconv.Itoa(longestName), "max_index_keys": "32", "lc_collate": "C", "lc_ctype": "C",
	}
}

// reportedSettings are those that a client is told of, at the start and when they change.
var reportedSettings = strings.Fields(`application_name client_encoding DateStyle default_transaction_read_only in_hot_standby
	integer_datetimes IntervalStyle is_superuser server_encoding server_version session_authorization
	standard_conforming_strings TimeZone`)

// Nearly every setting stays as it is. These match the values that mean the same here, and any other is refused.
var equivalents = map[string]*regexp.Regexp{
	"client_encoding":               anyOf(`utf-?8|unicode|sql_ascii`),
	"DateStyle":                     anyOf(`iso(, *ymd)?`),
	"search_path":                   anyOf(`(("?\$user"?|pg_catalog), *)*"?public"?(, *pg_catalog)?`),
	"standard_conforming_strings":   anyOf(`true`),
	"transaction_isolation":         anyOf(`read uncommitted`),
	"default_transaction_isolation": anyOf(`read uncommitted`),
	"transaction_read_only":         anyOf(`off|true|false`), // each write is refused by itself
	"default_transaction_read_only": anyOf(`off|true|false`),
	"jit":                           anyOf(`on|true|false`),
	"extra_float_digits":            anyOf(`[123]`), // they all mean the shortest exact text
}

func anyOf(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + pattern + `)$`) }

func (s settings) spelling(name string) (string, bool) {
	for known := range s {
		if strings.EqualFold(known, name) {
			return known, true
		}
	}
	return "", false
}

func (s settings) get(name string) (string, bool) {
	name, ok := s.spelling(name)
	return s[name], ok
}

func unknownSetting(name string) error {
	return fail("42704", "unrecognized configuration parameter %q; SHOW ALL lists those that Freshet has", problem.Excerpt(name))
}

// with gives the settings after a change, which either takes effect or is refused.
func (s settings) with(asked, value string) (_ settings, err error) {
	name, ok := s.spelling(asked)
	switch value = problem.Excerpt(value); name {
	case "TimeZone":
		value, err = zoneName(value)
	case "statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout": // a session holds no locks
		_, err = parseTimeout(value)
	case "application_name", "client_min_messages": // no notices are sent
	default:
		if !ok {
			return s, unknownSetting(asked)
		} else if same := equivalents[name]; !strings.EqualFold(value, s[name]) && (same == nil || !same.MatchString(value)) {
			return s, fail("0A000", "%s cannot be %q; in Freshet it is always %q", name, value, s[name])
		}
		return s, nil
	}
	if err != nil {
		return s, err
	}
	changed := maps.Clone(s)
	changed[name] = value
	return changed, nil
}

var timeoutPattern = regexp.MustCompile(`^(\d{1,10}(?:\.\d+)?) *(us|ms|s|min|h|)$`)

func parseTimeout(value string) (time.Duration, error) {
	if match := timeoutPattern.FindStringSubmatch(value); match != nil {
		if timeout, err := time.ParseDuration(match[1] + strings.TrimSuffix(cmp.Or(match[2], "ms"), "in")); err == nil {
			return timeout, nil
		}
	}
	return 0, fail("22023", "%q is not a timeout; write it like 500ms, 30s or 5min", value)
}

func (s settings) timeout() time.Duration {
	timeout, _ := parseTimeout(s["statement_timeout"]) // with has checked it
	return timeout
}

var (
	// With letters or a colon, PostgreSQL counts an offset westwards, as the zones in Etc do. A bare number goes east.
	wholeHours = regexp.MustCompile(`(?i)^(gmt|utc|)([+-]?)(\d\d?)(:00|)$`)
	zonePath   = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)
	zones      sync.Map // by name
)

// zoneName gives a zone the name by which Go and both engines know it.
func zoneName(value string) (string, error) {
	name := value
	if match := wholeHours.FindStringSubmatch(value); match != nil {
		hours, _ := strconv.Atoi(match[2] + match[3])
		if match[1]+match[4] == "" {
			hours = -hours
		}
		if name = fmt.Sprintf("Etc/GMT%+d", hours); hours == 0 {
			name = "UTC"
		}
	} else if strings.EqualFold(value, "utc") || strings.EqualFold(value, "gmt") {
		name = "UTC"
	}
	if name == "Local" || !zonePath.MatchString(name) || loadZone(name) == nil {
		return "", fail("22023", "%q is not a time zone; use a name such as 'Europe/Berlin' or 'UTC'", value)
	}
	return name, nil
}

func loadZone(name string) *time.Location {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location)
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(name, zone)
	}
	return zone
}

func (s settings) zone() *time.Location { return loadZone(s["TimeZone"]) }
