package models

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Tagger finds entities in texts, such as people and places, by classifying each token. It is safe for concurrent use.
type Tagger struct {
	backbone
	before, after []int32 // the special tokens around a window
}

// Tagging is a tagger's answer for one text.
type Tagging struct {
	Entities []Entity // in the order of the text, and never nil
	Tokens   int      // of the whole text, the special tokens included
}

// LoadTagger loads a model whose class ends in ForTokenClassification. The name is as for [LoadDecoder].
func LoadTagger(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*Tagger, error) {
	return loadAs(ctx, "models.LoadTagger", e, model, opts, func(s *source) (*Tagger, error) {
		pipeline, err := s.expect(tags)
		if err != nil {
			return nil, err
		}
		return s.taggerOf(pipeline)
	})
}

func (s *source) taggerOf(pipeline *sentence.Pipeline) (*Tagger, error) {
	b, err := s.loadBackbone(pipeline, tags)
	if err != nil {
		return nil, err
	}
	m := &Tagger{backbone: b}
	if m.before, m.after = b.tokenizer.Surrounding(); m.room() < 1 {
		return nil, errors.Join(fmt.Errorf("the model's limit of %d tokens leaves no room beside its special tokens", b.maxTokens), m.Close())
	}
	return m, nil
}

func (m *Tagger) room() int { return m.maxTokens - len(m.before) - len(m.after) }

func (m *Tagger) core() *backbone {
	if m == nil {
		return &backbone{}
	}
	return &m.backbone
}

// Engine returns the engine that holds the weights.
func (m *Tagger) Engine() *oa.Engine { return m.core().engine() }

// Model returns the modules with their head, as [Decoder.Model] does a decoder's. Its Forward maps tokens [batch, time] to
// logits [batch, time, labels].
func (m *Tagger) Model() nn.SequenceLayer { return m.core().model }

// Tokenizer returns the model's tokenizer.
func (m *Tagger) Tokenizer() *tokenizer.Tokenizer { return m.core().tokenizer }

// MaxTokens returns how many tokens the model reads at once, the special tokens included.
func (m *Tagger) MaxTokens() int { return m.core().maxTokens }

// Labels returns the names of the tokens' classes, by id, such as "O", "B-PER" and "I-PER".
func (m *Tagger) Labels() []string { return slices.Clone(m.core().labels) }

// Save is [Decoder.Save] for a folder that [LoadTagger] and transformers open.
func (m *Tagger) Save(ctx context.Context, path string) error {
	return m.core().save(ctx, "models.Tagger.Save", path, nil)
}

// Close is [Encoder.Close] for a tagger.
func (m *Tagger) Close() error { return m.core().close() }

// Tag returns the entities of each text, in order, as transformers' pipeline gives them with the aggregation strategy
// "simple". It batches the texts as [Encoder.Embed] does.
//
// No text is cut. One over [Tagger.MaxTokens] is read in windows that overlap by a quarter, and each token takes its label
// from the window in which it lies furthest from an edge.
func (m *Tagger) Tag(ctx context.Context, texts []string) ([]Tagging, error) {
	answers, err := m.tag(ctx, texts)
	if err != nil {
		return nil, fmt.Errorf("models.Tagger.Tag: %w", err)
	}
	return answers, nil
}

func (m *Tagger) tag(ctx context.Context, texts []string) ([]Tagging, error) {
	if err := checkCall(ctx, m.core().network != nil); err != nil {
		return nil, err
	}
	ids, offsets := make([][]int32, len(texts)), make([][]tokenizer.Span, len(texts))
	if err := inParallel(ctx, m.Engine().Threads(), len(texts), func(_ context.Context, i int) error {
		if ids[i], offsets[i] = m.tokenizer.EncodeOffsets(texts[i]); len(ids[i]) == 0 {
			return nil
		}
		if err := checkIDs(ids[i], len(ids[i]), m.network.Vocabulary); err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	var windows []window
	for i := range texts {
		windows = appendWindows(windows, i, len(ids[i]), m.room())
	}
	logits, err := encodeAll(ctx, m.network, m.checkedHead(3), len(windows), func(i int) (packed.Text, error) {
		w := windows[i]
		read := slices.Concat(m.before, ids[w.text][w.start:w.end], m.after)
		return packed.Text{IDs: read}, m.checkIDs(read)
	})
	if err != nil {
		return nil, err
	}
	labels := make([][]Label, len(texts))
	for i, w := range windows {
		rows := slices.Collect(slices.Chunk(logits[i], len(m.labels)))[len(m.before):]
		for _, row := range rows[len(labels[w.text])-w.start : w.decides-w.start] {
			best := slices.Index(row, slices.Max(row))
			labels[w.text] = append(labels[w.text], Label{m.labels[best], softmaxOf(row)[best]})
		}
	}
	answers := make([]Tagging, len(texts))
	for i := range answers {
		answers[i] = Tagging{entitiesOf(labels[i], offsets[i]), len(m.before) + len(ids[i]) + len(m.after)}
	}
	return answers, nil
}

// window is the tokens of a text from start up to end. It labels those up to decides that no earlier window has labelled.
type window struct{ text, start, end, decides int }

func appendWindows(windows []window, text, tokens, room int) []window {
	for start := 0; tokens > 0; {
		end := min(start+room, tokens)
		if end == tokens {
			return append(windows, window{text, start, end, end})
		}
		next := min(end-room/4, tokens-room)
		windows, start = append(windows, window{text, start, end, (next + end + 1) / 2}), next
	}
	return windows
}
