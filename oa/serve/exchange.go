package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// exchange is one request and its answer, with a deadline on each wait for the client. A middleware's writer that
// hides the server's supports no deadline, and then the server's own timeouts hold.
type exchange struct {
	http.ResponseWriter
	request   *http.Request
	control   *http.ResponseController
	timeout   time.Duration
	arrived   time.Time
	started   bool // the status has been sent
	streaming bool
	padded    bool // events are, so that their sizes tell little of their text
}

func newExchange(w http.ResponseWriter, r *http.Request, timeout time.Duration) *exchange {
	x := &exchange{ResponseWriter: w, request: r, control: http.NewResponseController(w), timeout: timeout, arrived: time.Now()}
	if r.ContentLength != 0 { // the server reads even the body of a refused request
		_ = x.control.SetReadDeadline(time.Now().Add(timeout))
	}
	x.limitWrites()
	return x
}

func (x *exchange) limitWrites() { _ = x.control.SetWriteDeadline(time.Now().Add(x.timeout)) }

// awaitModel lifts the deadline on writes, which HTTP/2 enforces even while nothing is written.
func (x *exchange) awaitModel() { _ = x.control.SetWriteDeadline(time.Time{}) }

func (x *exchange) readBody(limit int64) ([]byte, error) {
	tooLarge := func(limit int64) error {
		return refuse(http.StatusRequestEntityTooLarge, "body_too_large", "the body is over the limit of %d bytes", limit)
	}
	if encoding := x.request.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, refuse(http.StatusUnsupportedMediaType, "unsupported_encoding", "Content-Encoding %.20q is not supported", encoding)
	}
	if x.request.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	x.awaitModel()
	body, err := io.ReadAll(http.MaxBytesReader(x.ResponseWriter, x.request.Body, limit))
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(over.Limit)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refuse(http.StatusRequestTimeout, "timeout", "the body did not arrive within %v", x.timeout)
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "invalid_body", "the body is cut short or wrongly chunked")
	}
	_ = x.control.SetReadDeadline(time.Time{})
	return body, nil
}

func (x *exchange) start(status int, contentType string) {
	x.limitWrites()
	x.Header().Set("Content-Type", contentType)
	x.Header().Set("X-Content-Type-Options", "nosniff")
	x.WriteHeader(status)
	x.started = true
}

// send writes a value as JSON, between two pieces of text.
func (x *exchange) send(before string, value any, after string) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(x, "%s%s%s", before, encoded, after); err != nil {
		return errClientLeft
	}
	return nil
}

func (x *exchange) sendJSON(status int, value any) error {
	x.start(status, "application/json")
	return x.send("", value, "\n")
}

// sendError ignores a failure to send, which leaves no one to tell.
func (x *exchange) sendError(e *apiError) {
	body := map[string]*apiError{"error": e}
	if x.streaming {
		_ = x.sendEvent("", body)
	} else if !x.started {
		_ = x.sendJSON(e.status, body)
	}
}
