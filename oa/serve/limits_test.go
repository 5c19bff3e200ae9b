package serve_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/serve"
)

const (
	clientLeft  = 499
	drawnTokens = `scoria_tokens_total{kind="output",model="mistral"}`
)

// endless asks for over half a million tokens.
func endless(stream bool) string {
	return fmt.Sprintf(`{"prompt": %s, "max_tokens": 280, "temperature": 0, "stream": %v}`, asJSON(slices.Repeat([]string{"Scoria is a "}, 2048)), stream)
}

func TestAFullQueueGives429UntilThereIsRoom(t *testing.T) {
	const body = `{"input": "a"}`
	s := startOnCPU(t, serve.Config{MaxQueue: 2})
	held := s.open(embeddings, len(body), "")
	s.open(embeddings, len(body), "")
	s.await(queued(embeddings), 2)
	a := s.post(embeddings, body)
	if a.expectError(t, http.StatusTooManyRequests, "queue is full"); a.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	others := []answer{s.get("/healthz"), s.post(completions, `{"prompt": "a"}`)}
	fmt.Fprint(held, body)
	for _, a := range append(others, answerOn(held), s.post(embeddings, body)) {
		if a.status != http.StatusOK {
			t.Error(a)
		}
	}
}

func TestALargeBodyGives413(t *testing.T) {
	const fits = `{"input": "a"}`
	s := startOnCPU(t, serve.Config{MaxBodyBytes: int64(len(fits))})
	s.expectVectors(fits, s.alone("a"))
	chunked := read(s.Client().Post(s.URL+embeddings, "", io.MultiReader(strings.NewReader(fits+" "))))
	for _, a := range []answer{s.post(embeddings, fits+" "), chunked, answerOn(s.open(completions, 1<<30, ""))} {
		a.expectError(t, http.StatusRequestEntityTooLarge, "14 bytes")
	}
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	s, long := startOnCPU(t, serve.Config{}), strings.Repeat("lava ", 14_000)
	want := s.alone(long)
	var clients sync.WaitGroup
	for range runtime.GOMAXPROCS(0) + 1 {
		clients.Go(func() { s.post(embeddings, `{"input": "`+long).expectError(t, http.StatusBadRequest, "not JSON") })
		clients.Go(func() { s.expectVectors(`{"input": "`+long+`"}`, want) })
	}
	clients.Wait()
}

func TestASlowSenderGives408(t *testing.T) {
	s := startOnCPU(t, serve.Config{ClientTimeout: 500 * time.Millisecond})
	answerOn(s.open(embeddings, 100, `{"input"`)).expectError(t, http.StatusRequestTimeout, "500ms")
}

func TestAClientThatDoesNotReadLosesItsPlace(t *testing.T) {
	s := startOnCPU(t, serve.Config{ClientTimeout: 500 * time.Millisecond}, func(server *httptest.Server) {
		server.Config.ConnState = func(connection net.Conn, _ http.ConnState) { _ = connection.(*net.TCPConn).SetWriteBuffer(1) }
	})
	for route, body := range map[string]string{embeddings: `{"input": ` + asJSON(make([]string, 2048)) + `}`, completions: endless(true)} {
		_ = s.open(route, len(body), body).(*net.TCPConn).SetReadBuffer(4096)
	}
	s.await(finished(embeddings, clientLeft), 1)
	s.await(finished(completions, clientLeft), 1)
}

func TestTheTimeoutLeavesOutTheWaitForTheModel(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP2=", http2), func(t *testing.T) {
			t.Parallel()
			const timeout = time.Second
			s := startOnCPU(t, serve.Config{ClientTimeout: timeout}, func(server *httptest.Server) { server.EnableHTTP2 = http2 })
			time.AfterFunc(3*timeout/2, func() { _ = s.decoder.Close() })
			s.post(completions, endless(false)).expectError(t, http.StatusServiceUnavailable, "closed")
		})
	}
}

func TestWorkStopsWhenTheClientLeaves(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s := start(t, e, serve.Config{})
		for i, stream := range []bool{false, true} {
			before, body := s.metric(drawnTokens), endless(stream)
			connection := s.open(completions, len(body), body)
			s.await(drawnTokens, before+2)
			connection.Close()
			s.await(finished(completions, clientLeft), float64(i+1))
		}
		if drawn := s.metric(drawnTokens); drawn > 2048*280/2 || s.metric(queued(completions)) != 0 {
			t.Errorf("drew %v tokens, or a request is still queued", drawn)
		}
	})
}

func TestAFailureInAStreamIsItsLastEvent(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	response := enginetest.Must(s.Client().Post(s.URL+completions, "", strings.NewReader(endless(true))))
	defer response.Body.Close()
	_ = s.decoder.Close()
	var last string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if event, found := strings.CutPrefix(lines.Text(), "data: "); found {
			last = event
		}
	}
	answer{status: response.StatusCode, body: last}.expectError(t, http.StatusOK, "closed")
}

// stalledWriter is a client that reads nothing until it may proceed.
type stalledWriter struct {
	*httptest.ResponseRecorder
	proceed chan struct{}
}

func (w stalledWriter) Write(data []byte) (int, error) {
	<-w.proceed
	return w.ResponseRecorder.Write(data)
}

func TestASlowClientHoldsUpNoOther(t *testing.T) {
	s := startOnCPU(t, serve.Config{MaxGenerations: 1})
	const body = `{` + greedy + `"max_tokens": 6, "stream": true}`
	slow := stalledWriter{httptest.NewRecorder(), make(chan struct{})}
	var serving sync.WaitGroup
	serving.Go(func() {
		s.handler.ServeHTTP(slow, httptest.NewRequest(http.MethodPost, completions, strings.NewReader(body)))
	})
	s.await(drawnTokens, 1)
	quick := s.post(completions, body)
	close(slow.proceed)
	if serving.Wait(); quick.status != http.StatusOK || slow.Body.Len() != len(quick.body) {
		t.Errorf("the slow client got %s, and the other %s", slow.Body, quick.body)
	}
}

func TestMaxGenerationsBoundsTheBatch(t *testing.T) {
	s, body := startOnCPU(t, serve.Config{MaxGenerations: 3}), endless(false)
	first, second := s.open(completions, len(body), body), s.open(completions, len(body), body)
	s.await(`scoria_generations_waiting{model="mistral"}`, 3)
	s.await(`scoria_generations_running{model="mistral"}`, 3)
	for range 20 {
		if running := s.decoder.Stats().Running; running > 3 {
			t.Errorf("%d texts run", running)
		}
		time.Sleep(time.Millisecond)
	}
	first.Close()
	second.Close()
	s.await(finished(completions, clientLeft), 2)
	if stats := s.decoder.Stats(); stats.Running+stats.Waiting != 0 || stats.CacheBytes != 0 {
		t.Errorf("after the clients left: %+v", stats)
	}
}
