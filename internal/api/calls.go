package api

import (
	"cmp"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"freshet/internal/auth"
)

// Calls counts and logs the calls of the API. It outlasts a change of plan.
type Calls struct {
	// Audit has each call that operates or administers logged. A server sets it; a command's user sees what it does.
	Audit   atomic.Bool
	seconds *prometheus.HistogramVec
}

// NewCalls has counted none.
func NewCalls() *Calls {
	return &Calls{seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "freshet_http_request_duration_seconds", Help: "How long this server's calls have taken, by route and status.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"route", "code"})}
}

// note leaves out the query and the body, which can hold users' values and feeds' tokens.
func (c *Calls) note(r *http.Request, needed need, by string, status int, took time.Duration) {
	c.seconds.WithLabelValues(r.Pattern, strconv.Itoa(status)).Observe(took.Seconds())
	level := slog.LevelDebug
	if acts := r.Method != http.MethodGet && (needed.role == auth.Operate || needed.role == auth.Admin); acts && by != "" && c.Audit.Load() {
		level = slog.LevelInfo
	}
	if slog.Default().Enabled(r.Context(), level) {
		slog.Log(r.Context(), level, "a call has ended", "method", r.Method, "path", r.URL.Path, "status", status,
			"by", by, "ms", took.Milliseconds())
	}
}

// answered remembers the status of an answer.
type answered struct {
	http.ResponseWriter
	status int
}

func (a *answered) WriteHeader(status int) {
	a.status = status
	a.ResponseWriter.WriteHeader(status)
}

func (a *answered) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answered) code() int { return cmp.Or(a.status, http.StatusOK) }
