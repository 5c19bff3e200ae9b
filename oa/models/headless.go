package models

import (
	"cmp"
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/nn"
)

// describeHeadless makes an encoder of a language model, by taking off the head that scores the next token.
func describeHeadless(config checkpoint.Config) (packed.Description, *checkpoint.Blueprint, error) {
	d, blueprint, err := causal.Families.Build("decoders", config)
	if err != nil {
		return packed.Description{}, nil, err
	}
	model, _ := d.Model.(*nn.Transformer)
	if model == nil {
		return packed.Description{}, nil, fmt.Errorf("the hidden states of a family whose Model is no nn.Transformer are %w", oa.ErrUnsupported)
	}
	headless := packed.Description{Model: model, Vocabulary: d.Vocabulary, Context: d.Context}
	if head, is := model.Head.(*nn.Linear); is && blueprint.TensorOf(head.Weight) != nil {
		width := blueprint.TensorOf(head.Weight).Shape[1]
		headless.Classifier = func(labels int) nn.Layer {
			return &lastTokenHead{&nn.Linear{Weight: blueprint.Add(checkpoint.Tensor{Shape: []int{labels, width}}).StandIn}}
		}
	}
	model.Head, model.AfterHead = nil, nil
	blueprint.Skipped = append(blueprint.Skipped, "*lm_head.weight")

	var c struct {
		Causal *bool `json:"is_causal"`
	}
	err = blueprint.Config.Read(&c)
	for _, module := range nn.Modules(model) {
		switch module := module.(type) {
		case *nn.Attention:
			if !*cmp.Or(c.Causal, new(true)) && !module.Bidirectional {
				if module.Bidirectional = true; module.Window > 0 {
					module.Window++ // to either side, and the query itself
				}
			}
		case *nn.Rotary:
			if len(module.LongFrequencies) > 0 { // a longer text would turn its neighbours in a batch otherwise too
				headless.Context = min(headless.Context, module.ShortLength)
			}
		}
	}
	return headless, blueprint, err
}

// lastTokenHead is the head of a language model that classifies texts.
type lastTokenHead struct {
	Score nn.Layer `nn:"score"`
}

func (h *lastTokenHead) Forward(x *oa.Matrix) *oa.Matrix {
	return h.Score.Forward(x.Narrow(1, x.Size(1)-1, x.Size(1)).Squeeze(1))
}

func (h *lastTokenHead) State() map[string]*oa.Matrix { return nn.TaggedState(h) }
