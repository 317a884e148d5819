package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"freshet/internal/daemon"
)

// routeMetrics reads the status at each scrape. So its figures are the project's, outlast a restart, and cost nothing
// in between.
func (s *server) routeMetrics(api huma.API, routes *http.ServeMux) {
	api.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "metrics", Method: http.MethodGet, Path: "/metrics", Summary: "Report lag and state for Prometheus",
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{"text/plain": {}}}},
	})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		status, err := s.status(r.Context(), nil)
		if err != nil {
			writeError(r.Context(), w, err)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(s.Calls.seconds, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
			prometheus.CollectorFunc(func(to chan<- prometheus.Metric) { samples{to: to}.ofProject(status, s.Version) }))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// samples sends those that have some labels in common.
type samples struct {
	to             chan<- prometheus.Metric
	labels, values []string
}

func (s samples) with(label, value string) samples {
	return samples{s.to, append(s.labels[:len(s.labels):len(s.labels)], label), append(s.values[:len(s.values):len(s.values)], value)}
}

func (s samples) send(kind prometheus.ValueType, name, help string, value float64) {
	s.to <- prometheus.MustNewConstMetric(prometheus.NewDesc("freshet_"+name, help, s.labels, nil), kind, value, s.values...)
}

func (s samples) gauge(name, help string, value float64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s samples) counter(name, help string, value int64) {
	s.send(prometheus.CounterValue, name, help, float64(value))
}

func (s samples) flag(name, help string, on bool) {
	s.gauge(name, help, map[bool]float64{true: 1}[on])
}

func (s samples) moment(name, help string, at time.Time) {
	if !at.IsZero() {
		s.gauge(name, help, float64(at.UnixMicro())/1e6)
	}
}

func (s samples) ofProject(status Status, version string) {
	s.with("version", version).flag("build_info", "The release that this server runs.", true)
	s.flag("project_edited", "1 if the project on disk differs from the one that runs.", status.Edited)
	retained := map[string]int64{}
	for _, source := range status.Sources {
		if s.with("source", source.Name).ofSource(source); source.Pulling != nil && source.Pulling.RetainedLog != nil {
			retained[source.Pulling.Connection] = *source.Pulling.RetainedLog
		}
	}
	for connection, size := range retained {
		s.with("connection", connection).gauge("connection_retained_log_bytes", "How much of its log a database keeps for Freshet.", float64(size))
	}
	for _, transfer := range status.Transfers {
		s.with("transfer", transfer.Name).ofTransfer(transfer)
	}
	for _, store := range status.Stores {
		one := s.with("store", store.Name)
		one.gauge("store_rows", "The current rows.", float64(store.Rows))
		one.moment("store_fresh_as_of_timestamp_seconds", "All that the sources had by then is in the store.", store.FreshAsOf)
	}
	for _, listed := range status.Daemons {
		s.with("daemon", strconv.Itoa(listed.Number)).flag("daemon_running", "1 if the daemon has been started.", listed.Running)
	}
	for _, chain := range status.Chains {
		one := s.with("chain", chain.Name)
		if one.flag("chain_late", "1 while a run is past its deadline.", chain.Late); chain.Last != nil {
			one.with("status", string(chain.Last.Status)).flag("chain_last_run", "1, with the status of the run that is running, or else the newest.", true)
		}
	}
	for _, subscriber := range status.Subscribers {
		one := s.with("store", subscriber.Store).with("subscriber", subscriber.Name)
		one.gauge("subscriber_lag_seconds", "The age of the oldest change that the subscriber has not confirmed.", subscriber.Lag)
		one.gauge("subscriber_due_records", "About how many records the subscriber has not confirmed.", float64(subscriber.Due))
	}
}

func (s samples) ofSource(source daemon.SourceStatus) {
	s.counter("source_records_total", "The records that have been staged.", source.Records)
	s.counter("source_invalid_records_total", "The staged records that do not convert.", source.Invalid)
	s.flag("source_problem", "1 while freshet status names a problem of the source.", source.Problem != nil)
}

func (s samples) ofTransfer(transfer daemon.TransferStatus) {
	s.with("state", transfer.State).flag("transfer_state", "1, with the transfer's state.", true)
	s.flag("transfer_problem", "1 while freshet status names a problem of the transfer.", transfer.Problem != nil)
	s.gauge("transfer_lag_seconds", "The age of the oldest record that is due in real time.", transfer.Lag)
	s.gauge("transfer_due_records", "The records that the transfer has yet to take.", float64(transfer.Due))
	s.counter("transfer_records_total", "The records that the transfer has taken, with those of retries.", transfer.Records)
	for state, count := range map[string]int64{"failed": transfer.Failed, "held": transfer.Held} {
		s.with("state", state).gauge("transfer_stacked_records", "The records on the error stack.", float64(count))
	}
}
