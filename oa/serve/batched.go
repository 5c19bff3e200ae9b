package serve

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// meter counts the work of a model that reads batches.
type meter struct {
	tokens, truncated prometheus.Counter
	batchTexts        prometheus.Observer
}

func (m *metrics) meter(model string) meter {
	return meter{m.tokens.WithLabelValues(model, "input"), m.truncated.WithLabelValues(model), m.batchTexts.WithLabelValues(model)}
}

func (m meter) count(tokens, dropped int) {
	if m.tokens.Add(float64(tokens)); dropped > 0 {
		m.truncated.Inc()
	}
}

// newQueue lets concurrent requests share the calls of run.
func newQueue[T, R any](m meter, shape batching.Shape, length func(T) int, run batching.Func[T, R]) *batching.Queue[T, R] {
	return batching.NewQueue(shape, length, func(ctx context.Context, batch []T) ([]R, error) {
		results, err := run(ctx, batch)
		if err == nil {
			m.batchTexts.Observe(float64(len(batch)))
		}
		return results, err
	})
}

// textModel is a model that tokenizes its texts itself.
type textModel interface {
	Engine() *oa.Engine
	Tokenizer() *tokenizer.Tokenizer
	MaxTokens() int
}

// tokensIn returns how much of a batch a text takes. Tokenizing it twice costs far less than a batch that is not full.
func tokensIn(model textModel, text string) int {
	ids, _ := model.Tokenizer().EncodeTruncated(text, model.MaxTokens())
	return len(ids)
}

func newTextQueue[R any](m meter, model textModel, run batching.Func[string, R]) *batching.Queue[string, R] {
	return newQueue(m, batching.ShapeOf(model.Engine()), func(text string) int { return tokensIn(model, text) }, run)
}

func newPairQueue[R any](m meter, model textModel, run batching.Func[models.Pair, R]) *batching.Queue[models.Pair, R] {
	return newQueue(m, batching.ShapeOf(model.Engine()), func(pair models.Pair) int {
		return min(tokensIn(model, pair.First)+tokensIn(model, pair.Second), model.MaxTokens())
	}, run)
}

// newImageQueue runs one batch at a time: a call spreads over the threads itself, and each may decode a large image.
func newImageQueue[R any](m meter, run batching.Func[models.ImageSource, R]) *batching.Queue[models.ImageSource, R] {
	const imagesInBatch = 16
	return newQueue(m, batching.Shape{Tokens: imagesInBatch, Workers: 1}, func(models.ImageSource) int { return 1 }, run)
}

// share is those inputs of a request that go through one queue, with their places among all.
type share[T any] struct {
	inputs []T
	places []int
}

func (s *share[T]) add(place int, input T) {
	s.inputs, s.places = append(s.inputs, input), append(s.places, place)
}

// runShare puts each result at its input's place. An empty share needs no queue.
func runShare[T, R any](ctx context.Context, queue *batching.Queue[T, R], s share[T], all []R) error {
	if len(s.inputs) == 0 {
		return nil
	}
	results, err := queue.Do(ctx, s.inputs)
	for i, result := range results {
		all[s.places[i]] = result
	}
	return err
}
