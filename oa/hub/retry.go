package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	maxRetries = 5
	// The Hub's rate limits start afresh every five minutes. A server that asks for much more is reported.
	longestWait = time.Hour
	// Once the cache has turned out not to serve, a slow answer is better than none.
	leastPatienceWithoutCache = time.Minute
)

// second is the unit of every pause. Tests shorten it.
var second = time.Second

// passingError is a failure that another attempt may not meet.
type passingError struct {
	error
	wait time.Duration // as the server asked, or 0
}

func (e passingError) Unwrap() error { return e.error }

// attempt calls alive whenever the server answers, and reports whether it got further than any before it.
type attempt func(ctx context.Context, alive func()) (advanced bool, err error)

// once makes an attempt, and cancels it if the server stays silent.
func (r *repo) once(ctx context.Context, p patience, try attempt) (advanced bool, err error) {
	silence := fmt.Errorf("%s was silent for %v (%s sets the wait)", r.endpoint.Host, p.limit, p.variable)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(p.limit, func() { cancel(silence) })
	defer watchdog.Stop()
	advanced, err = try(ctx, func() { watchdog.Reset(p.limit) })
	if err != nil && errors.Is(context.Cause(ctx), silence) {
		err = passingError{error: silence}
	}
	return advanced, err
}

// retry repeats an attempt until it has failed maxRetries more times since it last advanced.
func (r *repo) retry(ctx context.Context, p patience, try attempt) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: second, Multiplier: 2, MaxInterval: 8 * second}
	failures := 0
	var last error
	_, err := backoff.Retry(ctx, func() (advanced bool, _ error) {
		if advanced, last = r.once(ctx, p, try); advanced {
			failures = 0
			pauses.Reset()
		}
		passing, passes := errors.AsType[passingError](last)
		failures++
		switch {
		case last == nil:
			return advanced, nil
		case !passes || failures > maxRetries || passing.wait > longestWait:
			return advanced, backoff.Permanent(last)
		case passing.wait > 0:
			return advanced, &backoff.RetryAfterError{Duration: passing.wait}
		}
		return advanced, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(_ error, wait time.Duration) {
		if r.waiting != nil {
			r.waiting(last, wait)
		}
	}))
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// ask puts a question to the Hub. If the cache can answer it too, the Hub gets one attempt.
func (r *repo) ask(ctx context.Context, cached bool, question func(context.Context) error) error {
	try := func(ctx context.Context, _ func()) (bool, error) {
		err := question(ctx)
		// Without a network or a server, nobody should wait long to be told.
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" && !failure.Timeout() {
			err = passingError{err, second / 4}
		}
		return false, err
	}
	if cached {
		_, err := r.once(ctx, r.describing, try)
		return err
	}
	return r.retry(ctx, patience{max(r.describing.limit, leastPatienceWithoutCache), r.describing.variable}, try)
}

var spentLimit = regexp.MustCompile(`;\s*r\s*=\s*0+\s*;\s*t\s*=\s*(\d+)`)

// requestedWait returns how long the server wants to be left alone, or 0. It adds a second, since the server rounds.
func requestedWait(response *http.Response) time.Duration {
	asked := response.Header.Get("Retry-After")
	if limit := spentLimit.FindStringSubmatch(response.Header.Get("Ratelimit")); limit != nil && response.StatusCode == http.StatusTooManyRequests {
		asked = limit[1]
	}
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		return time.Duration(seconds+1) * second
	}
	if date, err := http.ParseTime(asked); err == nil {
		return min(max(time.Until(date), 0), 2*longestWait) + second
	}
	return 0
}
