package models

import (
	"fmt"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/ggufmodel"
)

// WithPrecision sets the factors of a model's large products: [oa.F32], or [oa.BF16], which halves the weights and is
// faster on processors with BF16 instructions. Sums stay in F32. It cannot be combined with [WithQuantization].
func WithPrecision(dtype oa.DType) Option { return func(s *settings) { s.precision = &dtype } }

// ParsePrecision returns [WithPrecision] for "f32" or "bf16", in either case, and nil for the empty name.
func ParsePrecision(name string) (Option, error) {
	switch strings.ToLower(name) {
	case "":
		return nil, nil
	case "f32":
		return WithPrecision(oa.F32), nil
	case "bf16":
		return WithPrecision(oa.BF16), nil
	}
	return nil, fmt.Errorf("models.ParsePrecision: %w: the precisions are f32 and bf16, got %q", oa.ErrArgument, name)
}

func (s *source) chooseMix() (err error) {
	kind := s.quantization
	switch {
	case s.precision == nil:
	case *s.precision != oa.F32 && *s.precision != oa.BF16:
		return fmt.Errorf("%w: the precision must be F32 or BF16, got %v", oa.ErrArgument, *s.precision)
	case kind != "":
		return fmt.Errorf("%w: the precision %v and the quantisation %q exclude each other", oa.ErrArgument, *s.precision, kind)
	default:
		kind = s.precision.String()
	}
	if kind != "" {
		s.mix, err = ggufmodel.ParseMix(kind)
	}
	return err
}

// fillEncoder loads an encoder's tensors, with its blocks' projections in the format that was asked for.
func (s *source) fillEncoder(bound *checkpoint.Bound) error {
	if s.mix == nil {
		return s.fillFrom(bound, bound)
	}
	projections, err := ggufmodel.NewProjections(s.ctx, s.mix, bound)
	if err != nil {
		return err
	}
	defer projections.Close()
	return s.fillFrom(projections, bound)
}
