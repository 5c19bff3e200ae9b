package models

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Classifier gives labels to texts, or to pairs of texts. It is safe for concurrent use.
type Classifier struct {
	backbone
	scoring scoring
	padding *int32 // a language model's head reads the last token that is not this one
}

// Classification is a classifier's answer for one text or pair.
type Classification struct {
	// Labels has every class, best first. As in transformers' pipeline, the scores are a softmax; or sigmoids, if there is
	// one label or the problem_type is multi_label_classification; or for a regression, the logits.
	Labels  []Label
	Logits  []float32 // in the order of [Classifier.Labels]
	Tokens  int       // how many the model read, its special tokens included
	Dropped int       // how many were cut from a text that is over [Classifier.MaxTokens]
}

// Pair is two texts that a model reads together, such as a premise and a hypothesis, or a query and a document.
type Pair struct{ First, Second string }

// LoadClassifier loads a model whose class ends in ForSequenceClassification, or a CrossEncoder of sentence-transformers.
// The name is as for [LoadDecoder].
func LoadClassifier(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*Classifier, error) {
	return loadAs(ctx, "models.LoadClassifier", e, model, opts, func(s *source) (*Classifier, error) {
		pipeline, err := s.expect(classifies)
		if err != nil {
			return nil, err
		}
		return s.classifierOf(pipeline)
	})
}

func (s *source) classifierOf(pipeline *sentence.Pipeline) (*Classifier, error) {
	b, err := s.loadBackbone(pipeline, classifies)
	if err != nil {
		return nil, err
	}
	m := &Classifier{backbone: b}
	if m.scoring, err = readScoring(b.bound.Config, len(b.labels)); err == nil {
		m.padding, err = paddingOf(b.head, b.bound.Config)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// paddingOf returns nil unless the head is a language model's.
func paddingOf(head nn.Layer, config checkpoint.Settings) (_ *int32, err error) {
	var c struct {
		Padding *int32 `json:"pad_token_id"`
	}
	if _, readsLast := head.(*lastTokenHead); readsLast {
		err = config.Read(&c)
	}
	return c.Padding, err
}

func (m *Classifier) core() *backbone {
	if m == nil {
		return &backbone{}
	}
	return &m.backbone
}

// Engine returns the engine that holds the weights.
func (m *Classifier) Engine() *oa.Engine { return m.core().engine() }

// Model returns the modules with their head, as [Decoder.Model] does a decoder's. Its Forward maps tokens [batch, time] of
// texts of one length to logits [batch, labels].
func (m *Classifier) Model() nn.SequenceLayer { return m.core().model }

// Tokenizer returns the model's tokenizer.
func (m *Classifier) Tokenizer() *tokenizer.Tokenizer { return m.core().tokenizer }

// MaxTokens returns how many tokens of a text or a pair are read, the special tokens included.
func (m *Classifier) MaxTokens() int { return m.core().maxTokens }

// Labels returns the names of the classes, by id.
func (m *Classifier) Labels() []string { return slices.Clone(m.core().labels) }

// Save is [Decoder.Save] for a folder that [LoadClassifier] and transformers open.
func (m *Classifier) Save(ctx context.Context, path string) error {
	return m.core().save(ctx, "models.Classifier.Save", path, nil)
}

// Close is [Encoder.Close] for a classifier.
func (m *Classifier) Close() error { return m.core().close() }

// Classify returns an answer for each text, in order. It batches them as [Encoder.Embed] does.
func (m *Classifier) Classify(ctx context.Context, texts []string) ([]Classification, error) {
	return m.classify(ctx, "models.Classifier.Classify", len(texts), func(i int) tokenizer.Pair { return m.encode(texts[i]) })
}

// ClassifyPairs is [Classifier.Classify] for pairs. One that is too long is cut as [tokenizer.Tokenizer.EncodePair] says.
func (m *Classifier) ClassifyPairs(ctx context.Context, pairs []Pair) ([]Classification, error) {
	return m.classify(ctx, "models.Classifier.ClassifyPairs", len(pairs), m.encodePairs("", pairs))
}

// Forward returns the logits of [Classifier.Classify] as a matrix [len(texts), labels] through which gradients flow, for
// training. The texts are one padded batch. The matrix carries any error.
func (m *Classifier) Forward(texts []string) *oa.Matrix {
	err := checkCall(context.Background(), m.core().network != nil)
	if err == nil && len(texts) == 0 {
		err = fmt.Errorf("%w: there is no text", oa.ErrArgument)
	}
	read := make([]packed.Text, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		if read[i], err = m.checked(m.encode(texts[i])); err != nil {
			err = fmt.Errorf("text %d: %w", i, err)
		}
	}
	if err != nil {
		return oa.Chain(nil, fmt.Errorf("models.Classifier.Forward: %w", err))
	}
	return oa.Chain(m.network.EncodePadded(read, m.head.Forward))
}

func (m *Classifier) encode(text string) (read tokenizer.Pair) {
	read.IDs, read.Dropped = m.tokenizer.EncodeTruncated(text, m.maxTokens)
	return read
}

// encodePairs reads each first text once, however many pairs in a row have it.
func (m *Classifier) encodePairs(prompt string, pairs []Pair) func(i int) tokenizer.Pair {
	encoders := make([]func() func(string) tokenizer.Pair, len(pairs))
	for i, pair := range pairs {
		if i > 0 && pair.First == pairs[i-1].First {
			encoders[i] = encoders[i-1]
			continue
		}
		encoders[i] = sync.OnceValue(func() func(string) tokenizer.Pair { return m.tokenizer.PairsWith(prompt+pair.First, m.maxTokens) })
	}
	return func(i int) tokenizer.Pair { return encoders[i]()(pairs[i].Second) }
}

func (m *Classifier) checked(read tokenizer.Pair) (packed.Text, error) {
	length := len(read.IDs)
	for m.padding != nil && length > 1 && read.IDs[length-1] == *m.padding {
		length-- // no earlier token depends on it
	}
	text := packed.Text{IDs: read.IDs[:length]}
	if read.Types != nil {
		text.Types = read.Types[:length]
	}
	return text, m.checkIDs(text.IDs)
}

// logits returns answers without Labels, whose Logits are what pool gives.
func (m *Classifier) logits(ctx context.Context, pool packed.Pool, count int, encode func(i int) tokenizer.Pair) ([]Classification, error) {
	answers := make([]Classification, count)
	rows, err := encodeAll(ctx, m.network, pool, count, func(i int) (packed.Text, error) {
		read := encode(i)
		answers[i] = Classification{Tokens: len(read.IDs), Dropped: read.Dropped}
		return m.checked(read)
	})
	for i, row := range rows {
		answers[i].Logits = row
	}
	return answers, err
}

func (m *Classifier) classify(ctx context.Context, call string, count int, encode func(i int) tokenizer.Pair) ([]Classification, error) {
	if err := checkCall(ctx, m.core().network != nil); err != nil {
		return nil, fmt.Errorf("%s: %w", call, err)
	}
	answers, err := m.logits(ctx, m.checkedHead(2), count, encode)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", call, err)
	}
	for i := range answers {
		answers[i].Labels = m.scoring.ranked(m.labels, answers[i].Logits)
	}
	return answers, nil
}
