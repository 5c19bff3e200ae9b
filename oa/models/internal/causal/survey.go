package causal

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// layer is what one attention layer stores for each token.
type layer struct {
	heads, width, valueWidth int
	window                   int // how many tokens it sees; 0 is all
}

func layerOf(k, v *oa.Matrix, options oa.AttentionOptions, context int) layer {
	if options.Window >= context {
		options.Window = 0
	}
	return layer{heads: k.Size(2), width: k.Size(3), valueWidth: v.Size(3), window: options.Window}
}

// stamp changes whenever the model may give other answers.
type stamp struct {
	trace  int32
	writes uint64 // to the matrices that it reads
}

// survey is what a model asks of its cache.
type survey struct {
	stamp
	layers []layer
	// A text that grows past one of these lengths is read again, because its earlier positions now turn otherwise.
	turningPoints []int
	sparse        bool // a token uses only some of the weights
}

// Sparse reports whether tokens go to different experts, so that each one more in a pass reads more weights.
func (n *Network) Sparse() bool { return n.sparse }

// surveyor traces the model for a survey. Its plan's guards then tell, at little cost, whether that still holds.
type surveyor struct {
	plan    *oa.Plan
	context int
	survey
	read []*tensor.Tensor
}

func (s *surveyor) look(ctx context.Context, n *Network) (survey, error) {
	fresh := s.plan == nil
	if fresh {
		s.context = n.Context
		s.plan = oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) { return s.record(n) })
	}
	var replayed []int32
	if _, err := oa.Scope(func() ([]*oa.Matrix, error) {
		results, err := inference(ctx, s.plan)
		if err == nil {
			replayed, err = oa.Read[int32](results[0])
		}
		return nil, err
	}); err != nil {
		return survey{}, err
	}
	if replayed[0] != s.trace && !fresh { // the model is back in the form of an earlier trace
		_, s.plan = s.plan.Close(), nil
		return s.look(ctx, n)
	}
	s.writes = 0
	for _, t := range s.read {
		details, open := t.Details()
		if s.writes += details.Version; !open {
			s.writes += 1 << 48
		}
	}
	return s.survey, nil
}

// record returns the trace's number as a constant. Nothing uses what the model computes, so the plan drops all that.
func (s *surveyor) record(n *Network) ([]*oa.Matrix, error) {
	s.survey = survey{stamp: stamp{trace: s.trace + 1}}
	tensor.Rehearse()
	guard(n.Model)
	zero := oa.Chain(oa.FullOf(n.engine, oa.I32, []int{1, 1}, 0))
	logits := n.Model.Forward(zero, nn.Pass{Positions: zero, Cache: s})
	if err := logits.Err(); err != nil {
		return nil, err
	}
	if want := []int{1, 1, n.Vocabulary}; !slices.Equal(logits.Shape(), want) {
		return nil, fmt.Errorf("the model's logits for one token have the %w: they are %v, not %v", oa.ErrShape, logits.Shape(), want)
	}
	for _, module := range nn.Modules(n.Model) {
		switch m := module.(type) {
		case *nn.Rotary:
			if len(m.LongFrequencies) > 0 && !slices.Equal(m.Frequencies, m.LongFrequencies) {
				s.turningPoints = append(s.turningPoints, m.ShortLength)
			}
		case *nn.Experts:
			s.sparse = true
		}
	}
	s.read = tensor.Touched()
	result, err := oa.FromSlice(n.engine, []int{1}, []int32{s.trace})
	return []*oa.Matrix{result}, err
}

// Attend only notes the layer.
func (s *surveyor) Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix {
	if !options.Causal || options.Mask != nil || options.Bias != nil {
		return oa.Chain(nil, fmt.Errorf("in a decoder, attention that is not causal, or has a mask or a bias, is %w", oa.ErrUnsupported))
	}
	s.layers = append(s.layers, layerOf(k, v, options, s.context))
	return q.Attention(k, v, options)
}

// guard has a trace follow changes to the model, since a family's own modules need not guard themselves.
func guard(model nn.Module) {
	tensor.GuardPointee(model)
	for _, module := range nn.Modules(model) {
		tensor.GuardPointee(module)
	}
}
