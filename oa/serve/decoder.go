package serve

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/scoria-ml/scoria/oa/models"
)

type decoder struct {
	*models.Decoder
	name    string
	running gate
	waiting atomic.Int64 // for a place in running

	read, drawn            prometheus.Counter
	firstToken, laterToken prometheus.Observer
}

func newDecoder(name string, model *models.Decoder, generations int, m *metrics) *decoder {
	d := &decoder{
		Decoder: model, name: name, running: make(gate, cmp.Or(generations, model.Stats().MaxGenerations)),
		read: m.tokens.WithLabelValues(name, "input"), drawn: m.tokens.WithLabelValues(name, "output"),
		firstToken: m.firstToken.WithLabelValues(name), laterToken: m.laterToken.WithLabelValues(name),
	}
	m.watchDecoder(d)
	return d
}

// enter waits for a place among the texts that run.
func (d *decoder) enter(ctx context.Context) error {
	d.waiting.Add(1)
	defer d.waiting.Add(-1)
	return d.running.enter(ctx)
}

// sharedPrompt is what the texts that continue one prompt have in common.
type sharedPrompt struct {
	tokens  int
	arrived time.Time
	// The others wait until the first text has read the prompt, and then find it in the cache.
	read   chan struct{}
	isRead func()
}

func newSharedPrompt(tokens int, arrived time.Time) *sharedPrompt {
	read := make(chan struct{})
	return &sharedPrompt{tokens, arrived, read, sync.OnceFunc(func() { close(read) })}
}

// admitted runs the steps of one text, a token each, once it has a place, and measures them.
func admitted[S any](ctx context.Context, d *decoder, prompt *sharedPrompt, candidate int, steps iter.Seq2[S, error]) iter.Seq2[S, error] {
	return func(yield func(S, error) bool) {
		if candidate == 0 {
			defer prompt.isRead()
		} else {
			select {
			case <-prompt.read:
			case <-ctx.Done():
			}
		}
		if err := d.enter(ctx); err != nil {
			yield(*new(S), err)
			return
		}
		defer d.running.leave()
		d.read.Add(float64(prompt.tokens))
		last, waits := prompt.arrived, d.firstToken
		for step, err := range steps {
			if now := time.Now(); err == nil {
				prompt.isRead()
				d.drawn.Inc()
				waits.Observe(now.Sub(last).Seconds())
				last, waits = now, d.laterToken
			}
			if !yield(step, err) {
				return
			}
		}
	}
}
