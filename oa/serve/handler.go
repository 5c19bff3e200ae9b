package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/oa"
)

type handler struct {
	config      Config
	routes      map[string]route
	metrics     *metrics
	largeBodies gate
	*catalog
}

type route struct {
	method string
	answer func(*exchange) error
}

const (
	healthPath = "/healthz"
	modelsPath = "/v1/models"
)

// NewHandler returns the handler of the package's routes. To mount it below a path, wrap it in [http.StripPrefix].
// A configuration that cannot be served gives an error that matches [oa.ErrArgument].
func NewHandler(config Config) (http.Handler, error) {
	h := &handler{config: config.withDefaults(), largeBodies: make(gate, runtime.GOMAXPROCS(0))}
	err := config.check()
	if err == nil {
		h.metrics = newMetrics()
		h.catalog, err = newCatalog(h.config, h.metrics)
	}
	if err != nil {
		return nil, fmt.Errorf("serve.NewHandler: %w: %w", oa.ErrArgument, err)
	}
	h.metrics.watch(h.engines)
	h.routes = map[string]route{
		modelsPath: {http.MethodGet, h.describeModels},
		healthPath: {http.MethodGet, h.health},
		"/metrics": {http.MethodGet, h.metrics.report},
	}
	h.addQueued("/v1/embeddings", h.readEmbeddingRequest)
	h.addQueued("/v1/completions", h.readCompletionRequest)
	return h, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start, path := time.Now(), r.URL.Path
	if strings.HasPrefix(path, modelsPath+"/") {
		path = modelsPath
	}
	if _, known := h.routes[path]; !known {
		path = "other" // no client may add a label to the metrics
	}
	x := newExchange(w, r, h.config.ClientTimeout)
	status := http.StatusOK
	if err := h.dispatch(x, path); err != nil {
		status = h.fail(x, path, err)
	}
	x.limitWrites() // the server still has to send what it has buffered
	h.metrics.requests.WithLabelValues(path, strconv.Itoa(status)).Inc()
	if status == http.StatusOK {
		h.metrics.seconds.WithLabelValues(path).Observe(time.Since(start).Seconds())
	}
}

func (h *handler) dispatch(x *exchange, path string) error {
	route, known := h.routes[path]
	switch method := x.request.Method; {
	case path != healthPath && !h.authorized(x.request):
		x.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "invalid_api_key", "the header Authorization: Bearer TOKEN is missing, or its token is wrong")
	case !known:
		return refuse(http.StatusNotFound, "unknown_url",
			"there is no route %.100q; the API has /v1/embeddings, /v1/completions and /v1/models", x.request.URL.Path)
	case method != route.method && (method != http.MethodHead || route.method != http.MethodGet):
		x.Header().Set("Allow", route.method)
		return refuse(http.StatusMethodNotAllowed, "method_not_allowed", "%s takes %s, not %.20s", path, route.method, method)
	}
	return route.answer(x)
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
func (h *handler) fail(x *exchange, path string, err error) int {
	refusal, ok := errors.AsType[*apiError](err)
	if !ok {
		refusal = describe(x.request.Context(), err)
	}
	if refusal.status >= http.StatusInternalServerError {
		h.config.Logger.ErrorContext(x.request.Context(), "a request failed", "route", path, "status", refusal.status, "error", err)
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
