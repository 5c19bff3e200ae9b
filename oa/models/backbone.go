package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// backbone is what the models that read whole texts share. The zero value is that of a model that was never loaded.
type backbone struct {
	tokenizer *tokenizer.Tokenizer
	pipeline  *sentence.Pipeline
	network   *packed.Network
	maxTokens int
	model     nn.SequenceLayer // with any head
	head      nn.Layer         // nil in an Encoder
	labels    []string

	// What Save needs.
	purpose purpose
	files   container
	bound   *checkpoint.Bound
}

// layout is a model's modules, before they have their weights.
type layout struct {
	packed.Description
	blueprint *checkpoint.Blueprint
	whole     nn.SequenceLayer
	head      nn.Layer
	labels    []string
}

// headed is a model with a task's head. It is held by value, so that neither half can be replaced behind the network.
type headed struct {
	Body  nn.SequenceLayer `nn:""`
	Head  nn.Layer         `nn:""`
	Names nn.Names
}

func (m headed) Forward(tokens *oa.Matrix, pass nn.Pass) *oa.Matrix {
	return m.Head.Forward(m.Body.Forward(tokens, pass))
}

func (m headed) State() map[string]*oa.Matrix { return nn.TaggedState(m) }

func describeLayout(config checkpoint.Config, use purpose) (l layout, err error) {
	if _, err = packed.Families.Find("encoders", config); err == nil {
		l.Description, l.blueprint, err = packed.Families.Build("encoders", config)
	} else {
		l.Description, l.blueprint, err = describeHeadless(config)
	}
	if err != nil {
		return l, err
	}
	if l.Model == nil || l.Vocabulary < 1 || l.Context < 1 {
		return l, errEmptyFamily
	}
	if l.whole = l.Model; use != embeds {
		err = l.addHead(use)
	}
	return l, cmp.Or(err, l.blueprint.Err, checkAnyModel(l.blueprint.Config))
}

func (l *layout) addHead(use purpose) (err error) {
	build := l.Classifier
	if use == tags {
		build = l.Tagger
	}
	if build == nil {
		return fmt.Errorf("%w: its family has no head for %s", l.blueprint.Config.Unsupported("architectures"), use)
	}
	if l.labels, err = readLabels(l.blueprint.Config); err != nil {
		return err
	}
	if l.head = build(len(l.labels)); l.head == nil {
		return errEmptyFamily
	}
	l.whole = headed{l.Model, l.head, nn.Names{"Body": l.Name}}
	if l.Name != "" {
		l.blueprint.Aliases = append(l.blueprint.Aliases, [2]string{l.Name + ".", ""})
	}
	return nil
}

func (s *source) loadBackbone(pipeline *sentence.Pipeline, use purpose) (b backbone, err error) {
	l, err := describeLayout(pipeline.Config, use)
	if err != nil {
		if !slices.Equal(pipeline.Config, s.config) {
			err = fmt.Errorf("with config_args or config_kwargs applied: %w", err)
		}
		return b, err
	}
	b = backbone{pipeline: pipeline, model: l.whole, head: l.head, labels: l.labels, purpose: use, files: s.files}
	if files, isFolder := s.files.(*folder); isFolder {
		b.tokenizer, err = files.tokenizerWith(s.ctx, pipeline.Tokenizer)
	} else {
		b.tokenizer, err = s.files.tokenizer(s.ctx)
	}
	if err != nil {
		return b, err
	}
	b.maxTokens = min(cmp.Or(pipeline.MaxTokens, b.tokenizer.MaxLength(), l.Context), l.Context)
	if b.bound, err = s.bind(l.whole, l.blueprint); err != nil {
		return b, err
	}
	if err = s.fillEncoder(b.bound); err == nil {
		b.network, err = packed.New(s.ctx, s.engine, l.Description)
	}
	if err != nil {
		closeState(l.whole)
		return b, errors.Join(err, b.bound.Close())
	}
	return b, nil
}

func (b *backbone) engine() *oa.Engine {
	if b.network == nil {
		return nil
	}
	return b.network.Engine()
}

func (b *backbone) close() error {
	if b.network == nil {
		return nil
	}
	b.network.Close()
	closeState(b.model)
	return b.bound.Close()
}

func (b *backbone) checkIDs(ids []int32) error {
	return checkIDs(ids, b.network.Context, b.network.Vocabulary)
}

// checkedHead returns the head as a pool. Its logits must have that rank, since its modules may have been replaced.
func (b *backbone) checkedHead(rank int) packed.Pool {
	return func(hidden *oa.Matrix) *oa.Matrix {
		logits := b.head.Forward(hidden)
		if err := cmp.Or(hidden.Err(), logits.Err()); err != nil {
			return oa.Chain(nil, err)
		}
		if want := append(hidden.Shape()[:rank-1], len(b.labels)); !slices.Equal(logits.Shape(), want) {
			return oa.Chain(nil, fmt.Errorf("the head's logits have the %w: they are %v, not %v", oa.ErrShape, logits.Shape(), want))
		}
		return logits.Reshape(logits.NumElements()/len(b.labels), len(b.labels))
	}
}
