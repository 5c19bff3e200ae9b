package serve_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

const (
	embeddings  = "/v1/embeddings"
	completions = "/v1/completions"
)

// service serves the tiny models as "bert" and "mistral".
type service struct {
	*httptest.Server
	t       *testing.T
	handler http.Handler
	encoder *models.Encoder
	decoder *models.Decoder
}

// start lets each of adjust change the server before it starts.
func start(t *testing.T, e *oa.Engine, config serve.Config, adjust ...func(*httptest.Server)) *service {
	s := &service{
		t:       t,
		encoder: enginetest.Must(models.LoadEncoder(t.Context(), e, "../models/testdata/bert")),
		decoder: enginetest.Must(models.LoadDecoder(t.Context(), e, "../models/testdata/mistral")),
	}
	config.Encoders, config.Decoders = map[string]*models.Encoder{"bert": s.encoder}, map[string]*models.Decoder{"mistral": s.decoder}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s.handler = enginetest.Must(serve.NewHandler(config))
	s.Server = httptest.NewUnstartedServer(s.handler)
	for _, change := range adjust {
		change(s.Server)
	}
	if s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func startOnCPU(t *testing.T, config serve.Config, adjust ...func(*httptest.Server)) *service {
	return start(t, enginetest.Open(t, "cpu"), config, adjust...)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func read(response *http.Response, err error) answer {
	defer enginetest.Must(response, err).Body.Close()
	return answer{response.StatusCode, response.Header, string(enginetest.Must(io.ReadAll(response.Body)))}
}

func (s *service) get(path string) answer { return read(s.Client().Get(s.URL + path)) }

func (s *service) post(path, body string) answer {
	return read(s.Client().Post(s.URL+path, "application/json", strings.NewReader(body)))
}

// open sends the head of a request with a body of that length, and the start of the body.
func (s *service) open(path string, length int, body string) net.Conn {
	connection := enginetest.Must(net.Dial("tcp", s.Listener.Addr().String()))
	s.t.Cleanup(func() { connection.Close() })
	fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", path, length, body)
	return connection
}

func answerOn(connection net.Conn) answer {
	return read(http.ReadResponse(bufio.NewReader(connection), nil))
}

func parse[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in %q", err, text))
	}
	return value
}

func asJSON(value any) string { return string(enginetest.Must(json.Marshal(value))) }

// expectError returns the parameter that the error names.
func (a answer) expectError(t *testing.T, status int, cause string) string {
	t.Helper()
	e := parse[struct{ Error map[string]string }](a.body).Error
	if a.status != status || !strings.Contains(e["message"], cause) || e["type"] == "" || e["code"] == "" {
		t.Errorf("got %d %.300s, want %d and %q", a.status, a.body, status, cause)
	}
	return e["param"]
}

// metric reads a series without a connection, and gives 0 for an absent one.
func (s *service) metric(series string) float64 {
	page := httptest.NewRecorder()
	s.handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return enginetest.Must(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	return 0
}

// await returns once a series has reached that value.
func (s *service) await(series string, least float64) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); s.metric(series) < least; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s never reached %v", series, least)
		}
	}
}

func queued(route string) string { return fmt.Sprintf("scoria_queue_requests{route=%q}", route) }

func finished(route string, status int) string {
	return fmt.Sprintf(`scoria_requests_total{code="%d",route=%q}`, status, route)
}
