package serve

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// metrics have a registry of their own, so that they cannot clash with the host's or with another handler's. Their
// labels come from the routes and the configuration, never from a request.
type metrics struct {
	factory                                     promauto.Factory
	page                                        http.Handler
	requests, tokens, truncated                 *prometheus.CounterVec
	seconds, batchTexts, firstToken, laterToken *prometheus.HistogramVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string, least float64, buckets int) *prometheus.HistogramVec {
		options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, buckets)}
		return factory.NewHistogramVec(options, []string{label})
	}
	return &metrics{
		factory:    factory,
		page:       promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
		requests:   counter("scoria_requests_total", "Finished requests, by status; 499 is a client that left.", "route", "code"),
		tokens:     counter("scoria_tokens_total", "Tokens that a model has read (input) or drawn (output).", "model", "kind"),
		truncated:  counter("scoria_truncated_texts_total", "Texts that lost their end to an encoder's limit.", "model"),
		seconds:    histogram("scoria_request_duration_seconds", "Time to answer a successful request in full.", "route", 0.005, 15),
		batchTexts: histogram("scoria_batch_texts", "Texts in one pass through an encoder.", "model", 1, 11),
		firstToken: histogram("scoria_time_to_first_token_seconds", "Time from a request's arrival to a text's first token.", "model", 0.005, 16),
		laterToken: histogram("scoria_time_between_tokens_seconds", "Time from one token of a text to its next.", "model", 0.001, 14),
	}
}

func (m *metrics) watchQueue(route string, length func() int) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "scoria_queue_requests", Help: "Requests that are waiting or running.", ConstLabels: prometheus.Labels{"route": route},
	}, func() float64 { return float64(length()) })
}

func (m *metrics) watchDecoder(d *decoder) {
	labels := prometheus.Labels{"model": d.name}
	gauge := func(name, help string, value func(models.DecoderStats) int64) {
		m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(value(d.Stats())) })
	}
	counter := func(name, help string, value func(models.DecoderStats) int64) {
		m.factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(value(d.Stats())) })
	}
	type stats = models.DecoderStats
	gauge("scoria_generations_running", "Texts in the batch.", func(s stats) int64 { return int64(s.Running) })
	gauge("scoria_generations_waiting", "Texts that wait for a place in the batch or the cache.", func(s stats) int64 { return int64(s.Waiting) + d.waiting.Load() })
	gauge("scoria_kv_cache_used_bytes", "KV cache that running texts hold.", func(s stats) int64 { return s.CacheBytes })
	gauge("scoria_kv_cache_reusable_bytes", "KV cache that is kept for later prompts.", func(s stats) int64 { return s.CachedBytes })
	gauge("scoria_kv_cache_budget_bytes", "The most that the KV cache may take.", func(s stats) int64 { return s.CacheBudget })
	counter("scoria_reused_tokens_total", "Tokens of prompts that were found in the KV cache.", func(s stats) int64 { return s.ReusedTokens })
	counter("scoria_drafted_tokens_total", "Tokens that were guessed ahead.", func(s stats) int64 { return s.Drafted })
	counter("scoria_accepted_tokens_total", "Guessed tokens that were right.", func(s stats) int64 { return s.Accepted })
}

func (m *metrics) watch(engines []*oa.Engine) {
	total := func(name, help string, bytes func(oa.Stats) int64) {
		m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() (sum float64) {
			for _, engine := range engines {
				sum += float64(bytes(engine.Stats()))
			}
			return sum
		})
	}
	total("scoria_engine_live_bytes", "Memory held by tensors and plans.", func(s oa.Stats) int64 { return s.LiveBytes })
	total("scoria_engine_cached_bytes", "Memory that is freed and kept for reuse.", func(s oa.Stats) int64 { return s.CachedBytes })
}

func (m *metrics) report(x *exchange) error {
	m.page.ServeHTTP(x.ResponseWriter, x.request)
	return nil
}
