package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/oa"
)

type handler struct {
	config      Config
	mux         *http.ServeMux
	metrics     *metrics
	largeBodies gate
	*catalog
}

const (
	healthPath    = "/healthz"
	modelsPath    = "/v1/models"
	responsesPath = "/v1/responses"
	otherRoute    = "other" // no client may add a label to the metrics
)

// NewHandler returns the handler of the package's routes. To mount it below a path, wrap it in [http.StripPrefix].
// A configuration that cannot be served gives an error that matches [oa.ErrArgument].
func NewHandler(config Config) (http.Handler, error) {
	h := &handler{config: config.withDefaults(), mux: http.NewServeMux(), largeBodies: make(gate, runtime.GOMAXPROCS(0))}
	err := config.check()
	if err == nil {
		h.metrics = newMetrics()
		h.catalog, err = newCatalog(h.config, h.metrics)
	}
	if err != nil {
		return nil, fmt.Errorf("serve.NewHandler: %w: %w", oa.ErrArgument, err)
	}
	h.metrics.watch(h.engines)
	h.mux.Handle("/", h.serving(otherRoute, unknownRoute))
	h.add(http.MethodGet, modelsPath, h.listModels)
	h.add(http.MethodGet, modelsPath+"/{name...}", h.describeModel)
	h.add(http.MethodGet, healthPath, h.health)
	h.add(http.MethodGet, "/metrics", h.metrics.report)
	h.addQueued("/v1/embeddings", h.readEmbeddingRequest)
	h.addQueued("/v1/completions", h.readCompletionRequest)
	h.addQueued("/v1/chat/completions", h.readChatCompletionRequest)
	h.addQueued(responsesPath, h.readResponseRequest)
	h.mux.Handle(responsesPath+"/", h.serving(otherRoute, storedResponse))
	h.addQueued("/v1/classify", h.readClassifyRequest)
	h.addQueued("/v1/rerank", h.rerankReader(true))  // Jina returns the documents unless it is told not to
	h.addQueued("/v2/rerank", h.rerankReader(false)) // and this version of Cohere's never does
	return h, nil
}

// ServeHTTP keeps the mux from redirecting a path with dots or doubled slashes. It would lose the prefix that the handler
// is mounted below, and a model may be named by a folder such as ../gpt2.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if name, ok := strings.CutPrefix(r.URL.Path, modelsPath+"/"); ok {
		r = r.Clone(r.Context())
		r.URL.RawPath = modelsPath + "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
	} else if r.URL.Path != path.Clean("/"+r.URL.Path) {
		h.serving(otherRoute, unknownRoute)(w, r)
		return
	}
	h.mux.ServeHTTP(w, r)
}

// add answers other methods too, because the mux's own refusal is not JSON.
func (h *handler) add(method, pattern string, answer func(*exchange) error) {
	route, _, _ := strings.Cut(pattern, "/{")
	h.mux.Handle(method+" "+pattern, h.serving(route, answer))
	h.mux.Handle(pattern, h.serving(route, func(x *exchange) error {
		x.Header().Set("Allow", method)
		return refuse(http.StatusMethodNotAllowed, "method_not_allowed", "%s takes %s, not %.20s", route, method, x.request.Method)
	}))
}

func unknownRoute(x *exchange) error {
	return refuse(http.StatusNotFound, "unknown_url",
		"there is no route %.100q; the API has /v1/chat/completions, /v1/responses, /v1/completions, /v1/embeddings, "+
			"/v1/classify, /v1/rerank and /v1/models", x.request.URL.Path)
}

// serving adds what all routes share: the token, the deadlines, the form of errors and the metrics.
func (h *handler) serving(route string, answer func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		x := newExchange(w, r, h.config.ClientTimeout)
		if route != healthPath && !h.authorized(r) {
			x.Header().Set("WWW-Authenticate", "Bearer")
			status = h.fail(x, route, errUnauthorized)
		} else if err := answer(x); err != nil {
			status = h.fail(x, route, err)
		}
		x.limitWrites() // the server still has to send what it has buffered
		h.metrics.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
		if status == http.StatusOK {
			h.metrics.seconds.WithLabelValues(route).Observe(time.Since(x.arrived).Seconds())
		}
	}
}

// authorized compares digests, so that its time tells nothing of the token, not even its length.
func (h *handler) authorized(r *http.Request) bool {
	if h.config.Token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(h.config.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// fail answers with an error, and returns the status that the metrics count.
func (h *handler) fail(x *exchange, route string, err error) int {
	refusal := describe(x.request.Context(), err)
	if refusal.status >= http.StatusInternalServerError {
		h.config.Logger.ErrorContext(x.request.Context(), "a request failed", "route", route, "status", refusal.status, "error", err)
	}
	x.sendError(refusal)
	return refusal.status
}

func (h *handler) health(x *exchange) error {
	for _, engine := range h.engines {
		if err := engine.Sync(x.request.Context()); err != nil {
			return err
		}
	}
	return x.sendJSON(http.StatusOK, map[string]string{"status": "ok"})
}
