package serve

import (
	"context"
	"net/http"
)

// Parsing and tokenizing take many times a body's size, so only a few bodies over this size go through them at once.
const largeBodyBytes = 64 << 10

// job is a request that has been checked and tokenized, and waits for a model.
type job interface {
	answer(*exchange) error
}

type jobReader func(context.Context, *parameters) (job, error)

// gate lets in as many as its capacity.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }

// addQueued adds a route with a queue of its own. A request takes its place before its body is read, so that the
// queue bounds the memory of bodies too.
func (h *handler) addQueued(path string, read jobReader) {
	places := make(gate, h.config.MaxQueue)
	h.metrics.watchQueue(path, func() int { return len(places) })
	h.add(http.MethodPost, path, func(x *exchange) error {
		select {
		case places <- struct{}{}:
			defer places.leave()
		default:
			x.Header().Set("Retry-After", "1")
			return refuse(http.StatusTooManyRequests, "queue_full", "the queue is full, with %d requests; try again shortly", cap(places))
		}
		job, err := h.readJob(x, read)
		if err != nil {
			return err
		}
		return job.answer(x)
	})
}

func (h *handler) readJob(x *exchange, read jobReader) (job, error) {
	body, err := x.readBody(h.config.MaxBodyBytes)
	if err != nil {
		return nil, err
	}
	if len(body) > largeBodyBytes {
		if err := h.largeBodies.enter(x.request.Context()); err != nil {
			return nil, err
		}
		defer h.largeBodies.leave()
	}
	p, err := parseParameters(body)
	if err != nil {
		return nil, err
	}
	return read(x.request.Context(), p)
}
