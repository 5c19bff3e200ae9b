package models

import (
	"fmt"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/ggufmodel"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
)

// WithPrecision sets the factors of a model's large products: [oa.F32], or [oa.BF16], which halves the weights and is
// faster on processors with BF16 instructions. Sums stay in F32. It cannot be combined with [WithQuantization].
//
// [oa.I8] is for encoders, and is the fastest with AVX-512 VNNI. Each row of either factor is rounded to 8 bits with one
// scale. Such a model only infers: its projections are no longer nn.Linear, and it cannot be trained or saved.
func WithPrecision(dtype oa.DType) Option { return func(s *settings) { s.precision = &dtype } }

// ParsePrecision returns [WithPrecision] for "f32", "bf16" or "int8", in either case, and nil for the empty name.
func ParsePrecision(name string) (Option, error) {
	switch strings.ToLower(name) {
	case "":
		return nil, nil
	case "f32":
		return WithPrecision(oa.F32), nil
	case "bf16":
		return WithPrecision(oa.BF16), nil
	case "int8":
		return WithPrecision(oa.I8), nil
	}
	return nil, fmt.Errorf("models.ParsePrecision: %w: the precisions are f32, bf16 and int8, got %q", oa.ErrArgument, name)
}

func (s *source) inBytes() bool { return s.precision != nil && *s.precision == oa.I8 }

func (s *source) chooseMix() (err error) {
	kind := s.quantization
	switch {
	case s.precision == nil:
	case *s.precision != oa.F32 && *s.precision != oa.BF16 && !s.inBytes():
		return fmt.Errorf("%w: the precision must be F32, BF16 or I8, got %v", oa.ErrArgument, *s.precision)
	case kind != "":
		return fmt.Errorf("%w: the precision %v and the quantisation %q exclude each other", oa.ErrArgument, *s.precision, kind)
	case !s.inBytes():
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
		if err := s.fillFrom(bound, bound); err != nil || !s.inBytes() {
			return err
		}
		return packed.UseBytes(bound.Model())
	}
	projections, err := ggufmodel.NewProjections(s.ctx, s.mix, bound)
	if err != nil {
		return err
	}
	defer projections.Close()
	return s.fillFrom(projections, bound)
}
